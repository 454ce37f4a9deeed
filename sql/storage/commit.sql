-- The compactions that wait for a commit: erasure, and the last of a long transaction.
--
-- Untraining leaves a document's tokens in a negative delta, and in the pages or deltas that it cancels.
-- Erasure compacts them away. At the commit it holds the compaction lock briefly, and outside statement_timeout.

-- Adds the digests of untrained documents to a sum for the transaction, or subtracts those of trained ones.
-- A relabelled document cancels out, so that it causes no erasure.
CREATE OR REPLACE FUNCTION bayes._track_erasure(model_id integer, digests bigint[], sign integer) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    digest_sum numeric := coalesce(nullif(current_setting('bayes._erased_digest_sum', true), '')::numeric, 0);
    digest bigint;
BEGIN
    FOREACH digest IN ARRAY digests LOOP
        digest_sum := digest_sum + digest::numeric * sign * model_id;
    END LOOP;
    RETURN set_config('bayes._erased_digest_sum', coalesce(nullif(digest_sum, 0)::text, ''), true) IS NOT NULL;
END
$$;

CREATE OR REPLACE FUNCTION bayes._has_erasure() RETURNS boolean
LANGUAGE sql AS $$ SELECT coalesce(current_setting('bayes._erased_digest_sum', true), '') <> '' $$;

-- Only committing transactions hold this lock, so it is worth a short wait, unlike the compaction lock.
CREATE OR REPLACE FUNCTION bayes._wait_for_committing_compactor(model_id integer) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    lock_class CONSTANT integer := 1650555249;
    user_timeout CONSTANT pg_catalog.text := current_setting('lock_timeout');
BEGIN
    IF pg_try_advisory_xact_lock(lock_class, model_id % 1024) THEN
        RETURN true;
    END IF;
    BEGIN
        PERFORM set_config('lock_timeout', '100ms', true), pg_advisory_xact_lock(lock_class, model_id % 1024);
        RETURN set_config('lock_timeout', user_timeout, true) IS NOT NULL;
    EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
        RETURN false;
    END;
END
$$;

-- Merges the whole backlog, unless other transactions have left too much for one commit, in which case
-- it merges a slice and the next writers continue. Returns false if it could not get the lock.
CREATE OR REPLACE FUNCTION bayes._drain_deltas(model_id integer) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    model bayes._models;
    state bayes._compaction_state;
    is_done boolean;
BEGIN
    SELECT * INTO model FROM bayes._models AS m WHERE m.id = model_id;
    state := CASE WHEN bayes._is_compaction_allowed() THEN bayes._try_lock_compaction(model) END;
    IF state.model_id IS NULL THEN
        RETURN false;
    END IF;
    -- The compaction's own update must not queue another.
    is_done := bayes._record_write() AND set_config('bayes._is_draining', 'on', true) IS NOT NULL;
    is_done := bayes._merge_deltas(model, state, max_foreign_bytes => 512 * 1024, slice_scale => 1) IS NOT NULL;
    RETURN set_config('bayes._is_draining', '', true) IS NOT NULL;
END
$$;

-- If another transaction is compacting, the delta is marked, and that transaction erases at its commit.
CREATE OR REPLACE FUNCTION bayes._erase_delta(model_id integer, writer_key bigint, id bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    IF NOT (bayes._wait_for_committing_compactor(model_id) AND bayes._drain_deltas(model_id)) THEN
        UPDATE bayes._pending AS p SET is_erasure = true WHERE (p.model_id, p.writer_key, p.id) = ($1, $2, $3);
    END IF;
    RETURN true;
END
$$;

CREATE OR REPLACE FUNCTION bayes._erase_at_commit() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    is_done boolean;
BEGIN
    -- One erasure serves all the deltas that the transaction has written to the model so far.
    IF bayes._has_erasure() AND current_setting('bayes._last_erasure', true)
       IS DISTINCT FROM concat(new.model_id, ' ', current_setting('bayes._write_sequence', true)) THEN
        is_done := bayes._erase_delta(new.model_id, new.writer_key, new.id);
        is_done := set_config(
            'bayes._last_erasure', concat(new.model_id, ' ', current_setting('bayes._write_sequence', true)), true
        ) IS NOT NULL;
    END IF;
    RETURN NULL;
END
$$;

DROP TRIGGER IF EXISTS erase_at_commit ON bayes._pending;
CREATE CONSTRAINT TRIGGER erase_at_commit AFTER INSERT ON bayes._pending
DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW WHEN (pg_catalog.current_setting('bayes._erasing_model_id', true) = new.model_id::text)
EXECUTE FUNCTION bayes._erase_at_commit();

-- A compactor finishes the erasures that its lock has held up. One that has compacted four times is a long
-- transaction, which would otherwise leave a large backlog for every reader to sum.
CREATE OR REPLACE FUNCTION bayes._compact_at_commit() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM bayes._wait_for_committing_compactor(new.model_id);
    IF new.xact_compaction_count > 1 OR EXISTS (
        SELECT FROM bayes._compaction_state AS s, bayes._list_pending_deltas(s, 0) AS d
        WHERE s.model_id = new.model_id AND d.is_erasure
    ) THEN
        PERFORM bayes._drain_deltas(new.model_id);
    END IF;
    RETURN NULL;
END
$$;

DROP TRIGGER IF EXISTS compact_at_commit ON bayes._compaction_state;
CREATE CONSTRAINT TRIGGER compact_at_commit AFTER UPDATE OF compacted_at ON bayes._compaction_state
DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW WHEN (
    new.xact_compaction_count IN (1, 4) AND pg_catalog.current_setting('bayes._is_draining', true) IS DISTINCT FROM 'on'
) EXECUTE FUNCTION bayes._compact_at_commit();
