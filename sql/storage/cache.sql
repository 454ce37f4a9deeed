-- Supplies the engine with what the current snapshot sees of a model.

CREATE OR REPLACE FUNCTION bayes._get_replay_key() RETURNS bytea
LANGUAGE plpgsql PARALLEL SAFE AS $$
BEGIN
    RETURN pg_catalog.timestamptz_send(pg_catalog.now()) OPERATOR(pg_catalog.||) pg_catalog.timestamptz_send(
        coalesce(pg_catalog.pg_last_xact_replay_timestamp(), '-infinity'));
END
$$;

-- While the key is unchanged, so is all that a call can see, apart from writes that the engine is told of.
-- A standby's snapshots can repeat, and a snapshot does not reflect its own transaction. In those two cases
-- a key lasts for one statement, or until a rollback to a savepoint. A statement may take many snapshots,
-- so on a standby it also ends with the transaction, and when a commit is replayed.
CREATE OR REPLACE FUNCTION bayes._get_snapshot_key() RETURNS bytea
LANGUAGE sql PARALLEL SAFE AS $$
    SELECT CASE
        WHEN pg_catalog.pg_current_xact_id_if_assigned() IS NULL AND NOT pg_catalog.pg_is_in_recovery()
        THEN pg_catalog.pg_snapshot_send(pg_catalog.pg_current_snapshot())
        ELSE pg_catalog.pg_snapshot_send(pg_catalog.pg_current_snapshot())
            OPERATOR(pg_catalog.||) pg_catalog.timestamptz_send(pg_catalog.statement_timestamp())
            OPERATOR(pg_catalog.||) pg_catalog.textsend(
                coalesce(pg_catalog.current_setting('bayes._write_sequence', true), ''))
            OPERATOR(pg_catalog.||) CASE WHEN pg_catalog.pg_is_in_recovery() THEN bayes._get_replay_key() ELSE '' END
    END
$$;

CREATE OR REPLACE FUNCTION bayes._engine_get_last_write_time(xid text) RETURNS float8
LANGUAGE plpython3u STABLE PARALLEL SAFE AS $$
return GD["@engine@"].session.writes.get_last_write_time(xid)
$$;

-- After a write, queries with the same key may or may not see it, until the writing statement has ended
-- and every older cursor is closed.
CREATE OR REPLACE FUNCTION bayes._is_snapshot_key_cacheable() RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    write_time pg_catalog.float8 := bayes._engine_get_last_write_time(pg_current_xact_id_if_assigned()::text);
BEGIN
    IF write_time IS NULL THEN
        RETURN true;
    ELSIF date_part('epoch', statement_timestamp()) <= write_time
          OR coalesce(current_setting('bayes._write_sequence', true), '') = '' THEN
        RETURN false;
    END IF;
    RETURN NOT EXISTS (
        SELECT FROM pg_catalog.pg_cursors AS c WHERE date_part('epoch', c.creation_time) <= write_time);
END
$$;

CREATE OR REPLACE FUNCTION bayes._get_cache_limit() RETURNS bigint
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    setting pg_catalog.text := coalesce(current_setting('bayes.cache_size', true), '');
BEGIN
    IF setting = '' THEN
        RETURN 64 * 1024 * 1024;
    ELSIF setting !~* '^\s*\d{1,12}(\.\d+)?\s*(bytes|[kmg]b)?\s*$' THEN
        PERFORM bayes._raise_error(
            '22023', format('bayes.cache_size cannot be "%s"', setting),
            'Give a size such as ''64MB''. The units are bytes, kB, MB and GB.');
    END IF;
    RETURN pg_size_bytes(setting);
END
$$;

CREATE OR REPLACE FUNCTION bayes._engine_get_compactor_max_delta_id(model_id integer, version text) RETURNS bigint
LANGUAGE plpython3u STABLE PARALLEL SAFE AS $$
return GD["@engine@"].session.get_compactor_max_delta_id(model_id, version)
$$;

CREATE OR REPLACE FUNCTION bayes._engine_sync_model(
    model_id integer, version text, settings text[], delta_ids bigint[], limit_bytes bigint
) RETURNS integer[]
LANGUAGE plpython3u STABLE PARALLEL SAFE AS $$
return GD["@engine@"].session.sync_model(model_id, version, settings, delta_ids, limit_bytes)
$$;

CREATE OR REPLACE FUNCTION bayes._engine_add_delta(model_id integer, delta_id bigint, delta bytea) RETURNS void
LANGUAGE plpython3u STABLE PARALLEL SAFE AS $$
GD["@engine@"].session.add_delta(model_id, delta_id, delta)
$$;

-- Makes the engine's copy of the model have exactly the pending deltas that the snapshot sees.
CREATE OR REPLACE FUNCTION bayes._sync_model_cache(model bayes._models) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    settings CONSTANT pg_catalog.text[] := bayes._get_engine_settings(model);
    stored pg_catalog.record;
    state bayes._compaction_state;
    min_delta_id bigint;
    delta_ids bigint[];
    row_ctids pg_catalog.tid[];
    new_indices integer[];
    index integer;
BEGIN
    -- The row's xmin distinguishes generations even after a restore or a new install.
    SELECT s AS state, concat(s.xmin, ' ', s.generation, settings) AS version INTO STRICT stored
    FROM bayes._compaction_state AS s WHERE s.model_id = model.id;
    state := stored.state;
    WHILE new_indices IS NULL LOOP
        min_delta_id := bayes._engine_get_compactor_max_delta_id(model.id, stored.version);
        SELECT coalesce(array_agg(d.id), '{}'), array_agg(d.row_ctid) INTO delta_ids, row_ctids
        FROM bayes._list_pending_deltas(state, min_delta_id) AS d;
        new_indices := bayes._engine_sync_model(
            model.id, stored.version, settings, delta_ids, bayes._get_cache_limit());
    END LOOP;
    FOREACH index IN ARRAY new_indices LOOP
        PERFORM bayes._engine_add_delta(model.id, delta_ids[index], p.delta) FROM bayes._pending AS p
        WHERE p.ctid = row_ctids[index];
    END LOOP;
    RETURN true;
END
$$;

CREATE OR REPLACE FUNCTION bayes._engine_add_pages(
    model_id integer, request bayes._page_request, scopes text[], buckets integer[], pages bytea[]
) RETURNS void
LANGUAGE plpython3u STABLE PARALLEL SAFE AS $$
api = GD["@engine@"]
api.cache.add_pages(api.session, model_id, request, scopes, buckets, pages)
$$;

-- A rewrite that is not MVCC-safe, such as REPACK (CONCURRENTLY), empties the table for older snapshots.
-- Their missing pages would be scored and cached as empty ones.
CREATE OR REPLACE FUNCTION bayes._check_counts_visible() RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF (SELECT c.relfilenode <> pg_relation_filenode(c.oid) AND pg_relation_size(c.oid) > 0
        FROM pg_catalog.pg_class AS c WHERE c.oid = 'bayes._counts'::regclass)
       AND NOT EXISTS (SELECT FROM bayes._counts) THEN
        PERFORM bayes._raise_error(
            '40001', 'the table bayes._counts was rewritten after this snapshot', 'Retry the transaction.');
    END IF;
    RETURN true;
END
$$;

-- Gives the engine the pages that a result requested. Returns false if it requested none. Each call
-- that may need pages is repeated until then: EXIT WHEN NOT bayes._fetch_missing_pages(...).
CREATE OR REPLACE FUNCTION bayes._fetch_missing_pages(model bayes._models, request bayes._page_request)
RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF request.buckets IS NULL THEN
        RETURN false;
    END IF;
    -- OFFSET 0 forces a lookup by the whole key. With ANY, the planner may scan a whole scope or model.
    PERFORM bayes._engine_add_pages(model.id, request, array_agg(s), array_agg(b), array_agg(stored.page))
    FROM unnest(request.scopes) AS s, unnest(request.buckets) AS b, LATERAL (
        SELECT c.page FROM bayes._counts AS c WHERE (c.model_id, c.scope, c.bucket) = (model.id, s, b) OFFSET 0
    ) AS stored
    HAVING CASE WHEN count(*) > 0 THEN true ELSE bayes._check_counts_visible() END;
    RETURN true;
END
$$;
