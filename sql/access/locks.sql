-- The locks and checks that precede a write to a model.

-- Returns the new write sequence, or NULL if the engine is not loaded.
CREATE OR REPLACE FUNCTION bayes._engine_record_write(xid text, statement_time float8, write_sequence text)
RETURNS text
LANGUAGE plpython3u AS $$
api = GD.get("@engine@")
return api and api.cache.record_write(api.session, xid, statement_time, write_sequence)
$$;

-- A snapshot does not reflect its own transaction's writes, so the cache is told of each.
CREATE OR REPLACE FUNCTION bayes._record_write() RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    write_sequence pg_catalog.text := bayes._engine_record_write(
        pg_current_xact_id()::text, date_part('epoch', statement_timestamp()),
        current_setting('bayes._write_sequence', true));
BEGIN
    IF write_sequence IS NULL THEN
        RETURN CASE WHEN bayes._load_engine() THEN bayes._record_write() END;
    END IF;
    RETURN set_config('bayes._write_sequence', write_sequence, true) IS NOT NULL;
END
$$;

-- Returns the current row of the model, or NULL if it was dropped. The caller holds a lock that keeps it current.
CREATE OR REPLACE FUNCTION bayes._get_model_for_write(model_id integer) RETURNS bayes._models
LANGUAGE plpgsql AS $$
DECLARE
    model bayes._models;
BEGIN
    SELECT * INTO model FROM bayes._models AS m WHERE m.id = model_id;
    IF bayes._record_write() AND current_setting('transaction_isolation') <> 'read committed' THEN
        -- Raises 40001 if the model has been changed or dropped since the snapshot.
        PERFORM FROM bayes._models AS m WHERE m.id = model_id AND m.xmax <> '0' FOR SHARE;
    END IF;
    RETURN model;
END
$$;

-- Takes the advisory lock of lock_class on a model. So that thousands of models cannot fill the lock
-- table, a transaction has a key for each of its first 64, and then locks groups of models. A group has
-- two keys: one that exclusive group lockers use against sharers, and one for the opposite case.
CREATE OR REPLACE FUNCTION bayes._acquire_advisory_lock(lock_class integer, model_id integer, is_exclusive boolean)
RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    locked_ids integer[] := coalesce(nullif(current_setting('bayes._locked_models', true), ''), '{}');
    has_own_key boolean := CASE WHEN model_id = ANY (locked_ids) THEN true WHEN cardinality(locked_ids) >= 64 THEN false
        ELSE set_config('bayes._locked_models', (locked_ids || model_id)::text, true) IS NOT NULL END;
    group_id integer := model_id % 1024;
BEGIN
    -- An expression, as PERFORM would start a query.
    RETURN CASE
        WHEN is_exclusive AND has_own_key THEN num_nulls(
            pg_advisory_xact_lock(lock_class + 2, group_id), pg_advisory_xact_lock(lock_class, model_id))
        WHEN is_exclusive THEN num_nulls(
            pg_advisory_xact_lock(lock_class + 2, group_id), pg_advisory_xact_lock(lock_class + 1, group_id))
        WHEN has_own_key THEN num_nulls(
            pg_advisory_xact_lock_shared(lock_class + 1, group_id), pg_advisory_xact_lock_shared(lock_class, model_id))
        ELSE num_nulls(pg_advisory_xact_lock_shared(lock_class + 2, group_id))
    END = 0;
END
$$;

-- Trainers share the model lock, and a change to all of the model holds it exclusively. It is advisory
-- because shared row locks write to the row.
CREATE OR REPLACE FUNCTION bayes._lock_model(model_id integer, is_exclusive boolean) RETURNS bayes._models
LANGUAGE sql AS $$
    SELECT CASE WHEN bayes._acquire_advisory_lock(1650555237, model_id, is_exclusive)
                THEN bayes._get_model_for_write(model_id) END
$$;

-- An online call holds the maintenance lock exclusively, and the other calls that need `manage` share it.
-- Trainers do not take it.
CREATE OR REPLACE FUNCTION bayes._lock_model_for_maintenance(model text, caller name, is_exclusive boolean)
RETURNS bayes._models
LANGUAGE plpgsql AS $$
DECLARE
    model_row bayes._models;
BEGIN
    -- During the wait, the name may pass to another id, or to none.
    LOOP
        model_row := bayes._get_authorized_model(model, caller, 'manage');
        PERFORM bayes._acquire_advisory_lock(1650555240, model_row.id, is_exclusive);
        model_row := bayes._get_model_for_write(model_row.id);
        EXIT WHEN model_row.name = model;
    END LOOP;
    RETURN model_row;
END
$$;

CREATE OR REPLACE FUNCTION bayes._lock_model_for_write(
    model text, caller name, privilege_name text, is_exclusive boolean DEFAULT NULL
) RETURNS bayes._models
LANGUAGE plpgsql AS $$
DECLARE
    model_row bayes._models;
BEGIN
    LOOP
        model_row := CASE privilege_name WHEN 'manage' THEN bayes._lock_model_for_maintenance(model, caller, false)
                     ELSE bayes._get_authorized_model(model, caller, privilege_name) END;
        model_row := bayes._lock_model(model_row.id, coalesce(is_exclusive, privilege_name = 'manage'));
        EXIT WHEN model_row.name = model;
    END LOOP;
    RETURN model_row;
END
$$;

-- A snapshot from before a lock was granted would miss the rows that its holders wrote.
CREATE OR REPLACE FUNCTION bayes._require_read_committed(action text) RETURNS void
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF current_setting('transaction_isolation') NOT IN ('read committed', 'read uncommitted') THEN
        PERFORM bayes._raise_error(
            '55000', format('%s needs the isolation level READ COMMITTED', action),
            'Run it after BEGIN ISOLATION LEVEL READ COMMITTED.');
    END IF;
END
$$;

-- Returns the transactions that have committed since the snapshot.
CREATE OR REPLACE FUNCTION bayes._list_unseen_commits() RETURNS SETOF bigint
LANGUAGE plpgsql AS $$
DECLARE
    snapshot pg_catalog.pg_snapshot := pg_current_snapshot();
    next_xid bigint := pg_snapshot_xmax(snapshot)::text::bigint;
BEGIN
    RETURN QUERY SELECT x::text::bigint FROM pg_snapshot_xip(snapshot) AS x WHERE pg_xact_status(x) = 'committed';
    LOOP
        IF pg_xact_status(next_xid::text::xid8) = 'committed' THEN
            RETURN NEXT next_xid;
        END IF;
        next_xid := next_xid + 1;
    END LOOP;
EXCEPTION WHEN invalid_parameter_value THEN
    -- That transaction id has not been assigned yet.
    RETURN;
END
$$;

-- Returns false if none of the transactions, which the snapshot does not see, has trained the model. Their
-- deltas are invisible, but the statistics of an index scan count its entries before any visibility check.
CREATE OR REPLACE FUNCTION bayes._may_have_trained(model_id integer, xids bigint[]) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    entry_count CONSTANT bigint := pg_stat_get_xact_tuples_returned('bayes._pending_pkey'::regclass);
    state bayes._compaction_state;
BEGIN
    -- Raises 40001 after a compaction, whose transaction has other keys for its deltas.
    SELECT * INTO state FROM bayes._compaction_state AS s WHERE s.model_id = $1 FOR SHARE SKIP LOCKED;
    PERFORM FROM bayes._pending AS p WHERE p.model_id = $1 AND p.writer_key = ANY (xids);
    RETURN pg_stat_get_xact_tuples_returned('bayes._pending_pkey'::regclass) > entry_count
        OR current_setting('track_counts') = 'off'
        -- A state from another cluster gives deltas the key 0.
        OR (state.snapshot_xmax <= pg_snapshot_xmax(pg_current_snapshot())::text::bigint) IS NOT TRUE;
END
$$;

-- Raises 40001 above READ COMMITTED if a transaction has committed since the snapshot, because there is no
-- way to see what it changed. With trained_model_id, only one that may have trained that model counts.
CREATE OR REPLACE FUNCTION bayes._require_fresh_snapshot(action text, trained_model_id integer DEFAULT NULL)
RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    xids bigint[];
BEGIN
    IF current_setting('transaction_isolation') IN ('read committed', 'read uncommitted') THEN
        RETURN;
    END IF;
    xids := ARRAY(SELECT bayes._list_unseen_commits());
    IF xids <> '{}' AND (trained_model_id IS NULL OR bayes._may_have_trained(trained_model_id, xids)) THEN
        PERFORM bayes._raise_error(
            '40001', format('%s cannot see what has been committed since this transaction began', action),
            'Retry the transaction, or run it under READ COMMITTED.');
    END IF;
END
$$;
