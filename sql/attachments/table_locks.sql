-- Locks attached tables without making their writers queue behind a lock request.

-- Excludes DDL, TRUNCATE and vacuum. Neither this lock nor the wait for it blocks reads or writes.
CREATE OR REPLACE FUNCTION bayes._lock_table_definitions(tables regclass[]) RETURNS void
LANGUAGE sql AS $$
    SELECT bayes._execute_statements(ARRAY(
        SELECT format('LOCK TABLE %s IN SHARE UPDATE EXCLUSIVE MODE', t) FROM unnest(tables) AS t))
$$;

-- Lock attempts end before PostgreSQL would detect a deadlock. This detects it, and is the victim.
CREATE OR REPLACE FUNCTION bayes._check_no_deadlock(relations regclass[]) RETURNS void
LANGUAGE sql AS $$
    SELECT bayes._raise_error(
        '40P01', format('a transaction that has written to table %s is waiting for this one', l.relation::regclass),
        'Repeat the call when that transaction has ended.')
    FROM pg_catalog.pg_locks AS l
    WHERE CASE WHEN l.relation = ANY (relations) AND l.granted AND l.mode = 'RowExclusiveLock'
               THEN pg_backend_pid() = ANY (pg_blocking_pids(l.pid)) END
$$;

-- Tries for at most 120 ms to lock the tables in `mode`, and then the model exclusively unless model_id is
-- NULL. On failure it holds none of those locks, sleeps, and returns false. lock_timeout counts from started_at.
CREATE OR REPLACE FUNCTION bayes._try_lock_tables(
    tables regclass[], mode text, model_id integer, started_at timestamptz
) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    user_timeout CONSTANT pg_catalog.text := current_setting('lock_timeout');
    relations CONSTANT pg_catalog.regclass[] := ARRAY(
        SELECT p.relid FROM unnest(tables) AS t, bayes._list_partition_tree(t) AS p);
    deadline CONSTANT pg_catalog.timestamptz := clock_timestamp()
        + least(interval '40 ms' + (clock_timestamp() - started_at) / 20, interval '120 ms');
    relation pg_catalog.regclass;
BEGIN
    FOREACH relation IN ARRAY array_append(relations, NULL) LOOP
        PERFORM set_config(
            'lock_timeout', greatest(ceil(date_part('epoch', deadline - clock_timestamp()) * 1000), 1)::text, true);
        IF relation IS NOT NULL THEN
            EXECUTE format('LOCK TABLE ONLY %s IN %s MODE', relation, mode);
        ELSIF model_id IS NOT NULL THEN
            PERFORM bayes._lock_model(model_id, true);
        END IF;
    END LOOP;
    PERFORM set_config('lock_timeout', user_timeout, true);
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    IF user_timeout <> '0' AND clock_timestamp() - started_at >= user_timeout::interval THEN
        RAISE;
    END IF;
    PERFORM bayes._check_no_deadlock(relations);
    PERFORM pg_sleep(least(0.05 + date_part('epoch', clock_timestamp() - started_at) / 5, 1));
    RETURN false;
END
$$;

CREATE OR REPLACE FUNCTION bayes._lock_tables(tables regclass[], mode text, model_id integer) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    started_at CONSTANT pg_catalog.timestamptz := clock_timestamp();
BEGIN
    -- Autovacuum yields only to a request that has waited for deadlock_timeout.
    PERFORM bayes._lock_table_definitions(tables);
    LOOP
        EXIT WHEN bayes._try_lock_tables(tables, mode, model_id, started_at);
    END LOOP;
END
$$;

-- Locks the attached tables and then the model, in the order that writers do. With only_table, it locks
-- that table and shares the model with trainers.
CREATE OR REPLACE FUNCTION bayes._lock_model_and_tables(
    model text, caller name, mode text, only_table regclass DEFAULT NULL
)
RETURNS bayes._models
LANGUAGE plpgsql AS $$
DECLARE
    model_row bayes._models := bayes._lock_model_for_maintenance(model, caller, false);
BEGIN
    IF only_table IS NULL THEN
        PERFORM bayes._lock_tables(bayes._list_attached_tables(model_row.id), mode, model_row.id);
    ELSE
        PERFORM bayes._lock_tables(ARRAY[only_table], mode, NULL);
    END IF;
    RETURN bayes._lock_model_for_write(model, caller, 'manage', is_exclusive => only_table IS NULL);
END
$$;

-- For calls that change all of a model in place: nobody trains it from now until the commit.
CREATE OR REPLACE FUNCTION bayes._lock_model_for_rewrite(model text, caller name, action text) RETURNS bayes._models
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM bayes._get_authorized_model(model, caller, 'manage'), bayes._require_read_committed(action);
    RETURN bayes._lock_model_and_tables(model, caller, 'SHARE ROW EXCLUSIVE');
END
$$;

-- One attempt to exclude the writers of only_table, or else all of the model's writers.
CREATE OR REPLACE FUNCTION bayes._try_lock_writers(
    model text, caller bayes._caller, only_table regclass, started_at timestamptz
) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._get_authorized_model(model, caller, 'manage');
BEGIN
    RETURN bayes._try_lock_tables(
        ARRAY(SELECT t FROM unnest(bayes._list_attached_tables(model_row.id)) AS t WHERE t = coalesce(only_table, t)),
        'SHARE ROW EXCLUSIVE', CASE WHEN only_table IS NULL THEN model_row.id END, started_at);
END
$$;
