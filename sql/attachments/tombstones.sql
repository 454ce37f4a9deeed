-- Tombstones record rows that were deleted before the insert trigger had trained them.

CREATE OR REPLACE FUNCTION bayes._list_fingerprints(
    model bayes._models, attachment bayes._attachments, docs text[], labels text[], weights float8[]
) RETURNS TABLE (index bigint, fingerprint bigint)
LANGUAGE sql STABLE AS $$
    SELECT e.index, bayes._compute_fingerprint(e.digest, concat(attachment.source::oid, ' ', e.label),
        coalesce(e.weight, 0))
    FROM unnest((bayes._engine_compute_digests(bayes._get_engine_settings(model), attachment.doc_type, docs)).digests,
                labels, weights) WITH ORDINALITY AS e (digest, label, weight, index)
    WHERE e.digest IS NOT NULL
$$;

-- Returns 0 outside the triggers, and for a write that the client made. A write by another trigger or a
-- function has a larger depth than the statement that encloses it.
CREATE OR REPLACE FUNCTION bayes._get_statement_depth() RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
    callers pg_catalog.text;
BEGIN
    GET DIAGNOSTICS callers = PG_CONTEXT;
    RETURN coalesce(
        length(substring(callers FROM E'bayes[.]_on_(?:row|statement)[(][^\n]*(.*)')) + pg_trigger_depth() - 1, 0);
END
$$;

-- A tombstone from before a statement began cannot cancel that statement's rows. The training triggers
-- are STABLE, so that this has the snapshot of the statement that fired them.
CREATE OR REPLACE FUNCTION bayes._expire_tombstones() RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    statement_key CONSTANT pg_catalog.text := bayes._get_statement_key();
BEGIN
    PERFORM set_config('bayes._max_expired_tombstone', coalesce(max(d.id), 0)::text, true)
    FROM bayes._tombstones AS d WHERE d.statement = statement_key;
END
$$;

-- A nested write may change or delete a new row before the insert trigger has fired. The tombstone
-- cancels that insert later in the same statement.
CREATE OR REPLACE FUNCTION bayes._insert_tombstones(
    model bayes._models, attachment bayes._attachments, docs text[], labels text[], weights float8[],
    missing_indices integer[]
) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO bayes._tombstones (model_id, fingerprint, id, statement, depth)
    SELECT model.id, f.fingerprint, nextval('bayes._ids'), bayes._get_statement_key(),
           (SELECT bayes._get_statement_depth())
    FROM bayes._list_fingerprints(model, attachment, docs, labels, weights) AS f
    WHERE f.index IN (SELECT unnest(missing_indices));
    PERFORM set_config('bayes._has_tombstones', 'on', true);
END
$$;

-- Removes the rows that match a tombstone from the batch, and deletes those tombstones.
CREATE OR REPLACE FUNCTION bayes._consume_tombstones(
    model bayes._models, attachment bayes._attachments,
    INOUT docs text[], INOUT labels text[], INOUT weights float8[]
)
LANGUAGE plpgsql AS $$
DECLARE
    duplicates pg_catalog.record;
    consumed_count bigint;
    statement_depth CONSTANT integer := bayes._get_statement_depth();
    max_expired_id CONSTANT bigint := coalesce(nullif(current_setting('bayes._max_expired_tombstone', true), ''), '0');
    retained boolean[] := array_fill(true, ARRAY[cardinality(docs)]);
BEGIN
    FOR duplicates IN
        SELECT f.fingerprint, array_agg(f.index) AS indices
        FROM bayes._list_fingerprints(model, attachment, docs, labels, weights) AS f GROUP BY f.fingerprint
    LOOP
        DELETE FROM bayes._tombstones AS target WHERE target.ctid = ANY (ARRAY(
            SELECT d.ctid FROM bayes._tombstones AS d
            WHERE d.model_id = model.id AND d.fingerprint = duplicates.fingerprint
                AND d.id > max_expired_id AND d.depth > statement_depth
                AND (d.statement = bayes._get_statement_key()) IS TRUE
            LIMIT cardinality(duplicates.indices)));
        GET DIAGNOSTICS consumed_count = ROW_COUNT;
        FOR index IN 1 .. consumed_count LOOP
            retained[duplicates.indices[index]] := false;
        END LOOP;
    END LOOP;
    SELECT array_agg(e.doc), array_agg(e.label), array_agg(e.weight) INTO docs, labels, weights
    FROM unnest(docs, labels, weights, retained) AS e (doc, label, weight, is_retained) WHERE e.is_retained;
END
$$;
