-- Training appends deltas to _pending. A delta's writer_key is normally its transaction's id.

CREATE OR REPLACE FUNCTION bayes._get_xid() RETURNS bigint
LANGUAGE sql AS $$
    SELECT pg_current_xact_id()::text::bigint
$$;

CREATE OR REPLACE FUNCTION bayes._get_statement_key() RETURNS text
LANGUAGE sql AS $$
    SELECT concat(bayes._get_xid(), ' ', date_part('epoch', statement_timestamp()))
$$;

CREATE OR REPLACE FUNCTION bayes._get_compaction_state(model bayes._models) RETURNS bayes._compaction_state
LANGUAGE plpgsql STABLE AS $$
DECLARE
    state bayes._compaction_state;
BEGIN
    SELECT * INTO STRICT state FROM bayes._compaction_state AS f WHERE f.model_id = model.id;
    RETURN state;
END
$$;

-- Returns whether this transaction made the latest compaction. The time guards against a restored row
-- whose transaction id happens to be the same.
CREATE OR REPLACE FUNCTION bayes._is_compactor(state bayes._compaction_state) RETURNS boolean
LANGUAGE sql AS $$
    SELECT state.compactor_xid = bayes._get_xid() AND state.compacted_at = now()
$$;

-- Finds the pending deltas without visiting the dead rows that earlier compactions left. The ids of those
-- that the compactor's transaction wrote afterwards are negated, and start at min_compactor_delta_id.
CREATE OR REPLACE FUNCTION bayes._list_pending_deltas(state bayes._compaction_state, min_compactor_delta_id bigint)
RETURNS TABLE (id bigint, row_ctid tid, bytes integer, writer_key bigint, is_erasure boolean)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT p.id, p.ctid, length(p.delta), p.writer_key, p.is_erasure FROM bayes._pending AS p
    WHERE p.model_id = state.model_id AND p.writer_key >= state.snapshot_xmax
    UNION ALL
    SELECT p.id, p.ctid, length(p.delta), p.writer_key, p.is_erasure FROM bayes._pending AS p
    WHERE p.model_id = state.model_id AND p.writer_key = ANY (state.in_progress_xids)
    UNION ALL (
        SELECT -p.id, p.ctid, length(p.delta), p.writer_key, p.is_erasure FROM bayes._pending AS p
        WHERE p.model_id = state.model_id AND p.writer_key = -state.generation AND p.id >= min_compactor_delta_id
        ORDER BY p.id
    )
$$;

-- The only write path for counts. Occasionally it compacts.
CREATE OR REPLACE FUNCTION bayes._append_delta(state bayes._compaction_state, delta bytea, document_count integer)
RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    delta_id bigint := nextval('bayes._ids');
    xid bigint := bayes._get_xid();
    is_compactor boolean := bayes._is_compactor(state);
    -- Each compaction leaves dead rows that its transaction must keep visiting, so a long transaction
    -- merges fewer and larger slices.
    slice_scale pg_catalog.float8 := CASE WHEN is_compactor THEN 1 + state.xact_compaction_count / 8 ELSE 1 END;
    compaction_probability pg_catalog.float8 := CASE
        -- A bulk writer compacts after its last batch.
        WHEN document_count >= 128 THEN length(delta) / 67108864.0::float8
        WHEN state.overdue_bytes > 0 THEN 1
        ELSE greatest(1 / 256.0::float8, length(delta) / bayes._get_slice_bytes()::float8)
    END / slice_scale;
BEGIN
    INSERT INTO bayes._pending (model_id, writer_key, id, delta) VALUES (
        state.model_id,
        CASE
            WHEN is_compactor THEN -state.generation
            WHEN xid >= state.snapshot_xmax OR xid = ANY (state.in_progress_xids) THEN xid
            ELSE 0  -- The state's transaction ids came from another cluster, in a dump.
        END,
        delta_id, delta);
    -- Multiples of the golden ratio spread evenly, however the ids are interleaved among models.
    IF (delta_id % 2147483648 * 2654435769 % 4294967296) >= compaction_probability * 4294967296
       OR NOT bayes._is_compaction_allowed() THEN
        RETURN true;
    ELSIF document_count >= 128 THEN
        PERFORM bayes._compact_deltas(m) FROM bayes._models AS m WHERE m.id = state.model_id;
    ELSE
        -- A large write merges in proportion. A single document does so only if slices have fallen behind.
        PERFORM bayes._compact_slice(state, slice_scale * CASE WHEN document_count > 1 OR state.overdue_bytes > 2000000
            THEN 1 + length(delta) / 8192 ELSE 1 END);
    END IF;
    RETURN true;
END
$$;

-- Appends the delta that untrains the documents with these digests. Their tokens are erased at the commit.
CREATE OR REPLACE FUNCTION bayes._append_negative_delta(model bayes._models, delta bytea, digests bigint[])
RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    is_done boolean := bayes._track_erasure(model.id, digests, 1)
        AND set_config('bayes._erasing_model_id', model.id::text, true) IS NOT NULL;
BEGIN
    is_done := bayes._append_delta(bayes._get_compaction_state(model), delta, cardinality(digests));
    -- A replica's deferred triggers do not fire.
    IF current_setting('session_replication_role') = 'replica' THEN
        is_done := bayes._drain_deltas(model.id);
    END IF;
    RETURN set_config('bayes._erasing_model_id', '', true) IS NOT NULL;
END
$$;

-- Appends one of many deltas. The caller compacts after the last.
CREATE OR REPLACE FUNCTION bayes._append_bulk_delta(model bayes._models, delta bytea) RETURNS boolean
LANGUAGE sql AS $$
    SELECT bayes._append_delta(bayes._get_compaction_state(model), delta, 128)
$$;

CREATE OR REPLACE FUNCTION bayes._erase_counts(model bayes._models) RETURNS void
LANGUAGE sql AS $$
    DELETE FROM bayes._counts AS c WHERE c.model_id = model.id;
    DELETE FROM bayes._pending AS p WHERE p.model_id = model.id;
    UPDATE bayes._compaction_state AS f
    SET generation = nextval('bayes._ids'), peak_label_count = 0, overdue_bytes = 0, remainder_key = NULL
    WHERE f.model_id = model.id;
$$;
