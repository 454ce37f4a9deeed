-- A rewrite gives a model a new id. Nothing reads the training records under the old one, and deleting
-- them all could keep writers waiting, so they are deleted in slices.

-- Deletes up to max_count records of one retired id or, if that is NULL, those of all. Returns whether any may remain.
CREATE OR REPLACE FUNCTION bayes._delete_retired_records(model_id integer, max_count integer) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    retired bayes._retired_ids;
    deleted_count bigint;
    max_digest bigint;
BEGIN
    IF max_count IS NOT NULL AND current_setting('transaction_isolation') <> 'read committed' THEN
        RETURN false;
    END IF;
    FOR retired IN SELECT * FROM bayes._retired_ids AS r WHERE r.model_id = $1 FOR UPDATE SKIP LOCKED LOOP
        WITH deleted AS (
            DELETE FROM bayes._ledger AS target WHERE target.ctid = ANY (ARRAY(
                SELECT l.ctid FROM bayes._ledger AS l
                WHERE l.model_id = retired.retired_id AND l.digest >= retired.min_digest
                ORDER BY l.digest LIMIT max_count))
            RETURNING target.digest
        )
        SELECT count(*), max(d.digest) INTO deleted_count, max_digest FROM deleted AS d;
        IF deleted_count = max_count THEN
            UPDATE bayes._retired_ids AS r SET min_digest = max_digest
            WHERE (r.model_id, r.retired_id) = (retired.model_id, retired.retired_id);
            RETURN true;
        END IF;
        DELETE FROM bayes._retired_ids AS r WHERE (r.model_id, r.retired_id) = (retired.model_id, retired.retired_id);
    END LOOP;
    RETURN false;
END
$$;

-- Deletes the records of retired_id until another session waits for this one. Compactions delete the rest.
CREATE OR REPLACE FUNCTION bayes._retire_training_records(model_id integer, retired_id integer) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO bayes._retired_ids (model_id, retired_id) VALUES ($1, $2);
    WHILE bayes._delete_retired_records(model_id, 2000) LOOP
        EXIT WHEN EXISTS (
            SELECT FROM pg_catalog.pg_locks AS l
            WHERE CASE WHEN NOT l.granted THEN pg_backend_pid() = ANY (pg_blocking_pids(l.pid)) END);
    END LOOP;
END
$$;
