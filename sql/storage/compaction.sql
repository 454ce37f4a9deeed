-- Compaction merges the deltas in _pending into the pages in _counts.
--
-- A writer merges one slice, which is bounded in bytes read and in pages rewritten. A slice that would exceed
-- either splits its deltas into remainders instead, and the next writers merge one each.

CREATE OR REPLACE FUNCTION bayes._engine_begin_compaction(settings text[], max_bytes bigint, max_cost float8)
RETURNS boolean
LANGUAGE plpython3u AS $$
api = GD["@engine@"]
return api.compaction.begin(api.session, settings, max_bytes, max_cost)
$$;

-- Returns whether the merge batch is full.
CREATE OR REPLACE FUNCTION bayes._engine_add_compaction_delta(delta bytea) RETURNS boolean
LANGUAGE plpython3u AS $$
return GD["@engine@"].session.compaction.add_delta(delta)
$$;

CREATE OR REPLACE FUNCTION bayes._engine_merge_pages(
    is_last boolean, OUT scopes text[], OUT buckets integer[], OUT pages bytea[], OUT max_label_count integer,
    OUT remainders bytea[], OUT page_request bayes._page_request
)
LANGUAGE plpython3u AS $$
api = GD["@engine@"]
return api.compaction.merge_pages(api.session, is_last)
$$;

-- Writes the engine's merge batch. Returns the largest label count of its scopes, and any remainders.
CREATE OR REPLACE FUNCTION bayes._write_pages(
    model bayes._models, is_last boolean, OUT max_label_count integer, OUT remainders bytea[]
)
LANGUAGE plpgsql AS $$
DECLARE
    merged pg_catalog.record;
BEGIN
    LOOP
        merged := bayes._engine_merge_pages(is_last);
        IF merged.pages <> '{}' THEN
            INSERT INTO bayes._counts (model_id, scope, bucket, page)
            SELECT model.id, n.scope, n.bucket, n.page
            FROM (SELECT unnest(merged.scopes), unnest(merged.buckets), unnest(merged.pages)) AS n (scope, bucket, page)
            WHERE n.page <> ''
            ON CONFLICT (model_id, scope, bucket) DO UPDATE SET page = excluded.page;
        END IF;
        IF ''::bytea = ANY (merged.pages) THEN
            DELETE FROM bayes._counts AS c WHERE c.ctid = ANY (ARRAY(
                SELECT (SELECT o.ctid FROM bayes._counts AS o
                        WHERE (o.model_id, o.scope, o.bucket) = (model.id, n.scope, n.bucket))
                FROM (SELECT unnest(merged.scopes), unnest(merged.buckets), unnest(merged.pages))
                    AS n (scope, bucket, page)
                WHERE n.page = ''));
        END IF;
        max_label_count := greatest(max_label_count, merged.max_label_count);
        EXIT WHEN NOT bayes._fetch_missing_pages(model, merged.page_request);
    END LOOP;
    remainders := merged.remainders;
END
$$;

-- Under SERIALIZABLE a compaction would conflict with every other trainer, so only bayes.compact does one.
CREATE OR REPLACE FUNCTION bayes._is_compaction_allowed() RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT current_setting('transaction_isolation') <> 'serializable'
$$;

-- Waiting for the lock would queue one writer behind another, so this returns NULL if it is taken.
CREATE OR REPLACE FUNCTION bayes._try_lock_compaction(model bayes._models) RETURNS bayes._compaction_state
LANGUAGE plpgsql AS $$
DECLARE
    state bayes._compaction_state;
BEGIN
    IF current_setting('transaction_isolation') = 'read committed' THEN
        SELECT * INTO state FROM bayes._compaction_state AS f WHERE f.model_id = model.id FOR UPDATE SKIP LOCKED;
        RETURN state;
    END IF;
    BEGIN
        SELECT * INTO state FROM bayes._compaction_state AS f WHERE f.model_id = model.id FOR UPDATE SKIP LOCKED;
    EXCEPTION WHEN serialization_failure THEN
        -- Another transaction has compacted since the snapshot.
        RETURN NULL;
    END;
    RETURN state;
END
$$;

-- About this many bytes of deltas accumulate before a compaction is due.
CREATE OR REPLACE FUNCTION bayes._get_slice_bytes() RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$ SELECT 98304::bigint $$;

-- Merges the deltas at row_ctids, which are in merge order, and deletes them. Small ones are concatenated.
CREATE OR REPLACE FUNCTION bayes._merge_rows(
    model bayes._models, row_ctids tid[], sizes integer[], is_slice boolean,
    OUT max_label_count integer, OUT remainders bytea[]
)
LANGUAGE plpgsql AS $$
DECLARE
    first_index integer := 1;
    chunk_bytes bigint := 0;
    is_full boolean;
    written pg_catalog.record;
BEGIN
    FOR index IN 1 .. cardinality(sizes) LOOP
        chunk_bytes := chunk_bytes + sizes[index];
        CONTINUE WHEN index < cardinality(sizes) AND (is_slice OR chunk_bytes < 1000000);
        WITH deleted AS (
            DELETE FROM bayes._pending AS p WHERE p.ctid = ANY (row_ctids[first_index:index]) RETURNING p.delta
        )
        SELECT bayes._engine_add_compaction_delta(string_agg(deleted.delta, '')) INTO is_full FROM deleted;
        IF is_full OR index = cardinality(sizes) THEN
            written := bayes._write_pages(model, is_last => NOT is_slice AND index = cardinality(sizes));
            max_label_count := greatest(max_label_count, written.max_label_count);
        END IF;
        first_index := index + 1;
        chunk_bytes := 0;
    END LOOP;
    remainders := written.remainders;
END
$$;

-- Merges all pending deltas if other transactions wrote at most max_foreign_bytes of them, and otherwise a slice
-- of slice_scale times the usual size. Returns the number merged. The caller has locked `state`.
CREATE OR REPLACE FUNCTION bayes._merge_deltas(
    model bayes._models, state bayes._compaction_state, max_foreign_bytes bigint, slice_scale float8
) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    -- All deltas that have committed by now are listed. Transactions in progress may add more.
    snapshot CONSTANT pg_catalog.pg_snapshot := pg_current_snapshot();
    xid CONSTANT bigint := bayes._get_xid();
    is_compactor CONSTANT boolean := coalesce(bayes._is_compactor(state), false);
    backlog pg_catalog.record;
    merged pg_catalog.record;
    delta_count integer;
    max_bytes bigint;
    max_cost pg_catalog.float8;
    merged_bytes bigint;
    remaining_keys bigint[];
    is_done boolean;
BEGIN
    -- Remainders are a stack. The rest follow in id order, so that nothing is subtracted before it is added.
    SELECT array_agg(d.row_ctid) AS row_ctids, array_agg(d.bytes) AS sizes, array_agg(d.writer_key) AS writer_keys,
           sum(d.bytes) AS bytes, bool_or(d.is_erasure) AS has_erasure,
           coalesce(sum(d.bytes) FILTER (WHERE d.writer_key <> xid AND NOT (is_compactor AND d.writer_key < 0)), 0)
               AS foreign_bytes
    INTO backlog
    FROM (SELECT * FROM bayes._list_pending_deltas(state, 0) AS p
          ORDER BY CASE p.writer_key WHEN state.remainder_key THEN -p.id ELSE abs(p.id) END) AS d;
    delta_count := cardinality(backlog.sizes);
    merged_bytes := backlog.bytes;
    IF delta_count IS NULL THEN
        RETURN 0;
    ELSIF backlog.foreign_bytes > max_foreign_bytes THEN
        -- Slices grow with the backlog, up to a limit, so that they keep up with long documents.
        max_bytes := slice_scale * least(greatest(backlog.bytes / 2, bayes._get_slice_bytes()), 400000);
        max_cost := slice_scale * least(greatest(backlog.bytes / 500, 220), 1500);
        delta_count := 1;
        merged_bytes := backlog.sizes[1];
        WHILE merged_bytes + backlog.sizes[delta_count + 1] <= max_bytes
              AND backlog.writer_keys[1] IS DISTINCT FROM state.remainder_key LOOP
            delta_count := delta_count + 1;
            merged_bytes := merged_bytes + backlog.sizes[delta_count];
        END LOOP;
    END IF;
    is_done := bayes._engine_begin_compaction(bayes._get_engine_settings(model), max_bytes, max_cost);
    merged := bayes._merge_rows(
        model, backlog.row_ctids[:delta_count], backlog.sizes[:delta_count], is_slice => max_bytes IS NOT NULL);
    remaining_keys := backlog.writer_keys[delta_count + 1:];
    state.overdue_bytes := backlog.bytes - merged_bytes;
    IF merged.remainders <> '{}' THEN
        state.remainder_key := coalesce(state.remainder_key, -nextval('bayes._ids'));
        INSERT INTO bayes._pending (model_id, writer_key, id, delta, is_erasure)
        SELECT model.id, state.remainder_key, nextval('bayes._ids'), r.delta, backlog.has_erasure
        FROM unnest(merged.remainders) AS r (delta);
        remaining_keys := remaining_keys || state.remainder_key;
        state.overdue_bytes := backlog.bytes;
    ELSIF (state.remainder_key = ANY (remaining_keys)) IS NOT TRUE THEN
        state.remainder_key := NULL;
        IF state.overdue_bytes < bayes._get_slice_bytes() / 2 AND NOT backlog.has_erasure THEN
            state.overdue_bytes := 0;
        END IF;
    END IF;
    state.peak_label_count := greatest(state.peak_label_count, merged.max_label_count);
    state.xact_compaction_count := CASE WHEN is_compactor THEN state.xact_compaction_count + 1 ELSE 1 END;
    RETURN CASE WHEN bayes._save_compaction_state(state, snapshot, remaining_keys) THEN delta_count END;
END
$$;

-- Starts a generation, whose deltas have remaining_keys or a writer that `snapshot` does not see.
CREATE OR REPLACE FUNCTION bayes._save_compaction_state(
    state bayes._compaction_state, snapshot pg_snapshot, remaining_keys bigint[]
) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    min_key bigint := pg_snapshot_xmax(snapshot)::text::bigint;
BEGIN
    IF remaining_keys <> '{}' THEN
        min_key := least(min_key, (SELECT min(k) FROM unnest(remaining_keys) AS k WHERE k > 0));
    END IF;
    PERFORM bayes._delete_retired_records(state.model_id, 500);
    DELETE FROM bayes._tombstones AS d WHERE d.model_id = state.model_id AND d.statement <> bayes._get_statement_key();
    UPDATE bayes._compaction_state AS s SET
        generation = nextval('bayes._ids'),
        snapshot_xmax = min_key,
        in_progress_xids = ARRAY(
            SELECT DISTINCT k FROM unnest(
                0::bigint || remaining_keys || ARRAY(SELECT pg_snapshot_xip(snapshot)::text::bigint)) AS k
            WHERE k < min_key),
        compactor_xid = bayes._get_xid(),
        compacted_at = now(),
        xact_compaction_count = state.xact_compaction_count,
        peak_label_count = state.peak_label_count,
        overdue_bytes = state.overdue_bytes,
        remainder_key = state.remainder_key
    WHERE s.model_id = state.model_id;
    RETURN true;
END
$$;

-- Merges the whole backlog, unless another transaction is compacting. Returns the number of deltas merged.
CREATE OR REPLACE FUNCTION bayes._compact_deltas(model bayes._models) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    state bayes._compaction_state := bayes._try_lock_compaction(model);
BEGIN
    -- Most holders of the lock are writers that merge one slice and then commit.
    FOR attempt IN 1 .. 10 LOOP
        EXIT WHEN state.model_id IS NOT NULL OR current_setting('transaction_isolation') <> 'read committed';
        PERFORM pg_sleep(0.001 * attempt);
        state := bayes._try_lock_compaction(model);
    END LOOP;
    RETURN CASE WHEN state.model_id IS NULL THEN 0 ELSE bayes._merge_deltas(model, state, NULL, NULL) END;
END
$$;

-- `seen_state` is the state that the writer read without a lock.
CREATE OR REPLACE FUNCTION bayes._compact_slice(seen_state bayes._compaction_state, slice_scale float8) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    model bayes._models;
    state bayes._compaction_state;
BEGIN
    SELECT * INTO model FROM bayes._models AS m WHERE m.id = seen_state.model_id;
    state := bayes._try_lock_compaction(model);
    IF state.model_id IS NULL THEN
        -- Backpressure: one compactor at a time cannot keep up with any number of writers.
        IF seen_state.overdue_bytes > 500000 AND seen_state.compacted_at > clock_timestamp() - interval '1 s' THEN
            PERFORM pg_sleep(least(seen_state.overdue_bytes / 1e8, 0.05));
        END IF;
    ELSIF state.generation = seen_state.generation OR state.overdue_bytes > 0 THEN
        PERFORM bayes._merge_deltas(model, state, -1, slice_scale);
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION bayes._compact_after_bulk_write(model_id integer) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF bayes._is_compaction_allowed() THEN
        PERFORM bayes._compact_deltas(bayes._get_model_for_write(model_id));
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION bayes._compact_model(model text, caller bayes._caller) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._lock_model_for_write(model, caller, 'train');
BEGIN
    PERFORM bayes._delete_retired_records(model_row.id, NULL);
    RETURN bayes._compact_deltas(model_row);
END
$$;
