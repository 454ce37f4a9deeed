-- Adds training. The table _ledger has a training record for each trained document.

CREATE OR REPLACE FUNCTION bayes._engine_encode_batch(
    settings text[], doc_type oid, docs text[], labels text[], weights float8[], weight_scales text[]
) RETURNS bayes._encoded_batch
LANGUAGE plpython3u STABLE PARALLEL SAFE AS $$
api = GD["@engine@"]
return api.training.encode_batch(api.session, settings, doc_type, docs, labels, weights, weight_scales)
$$;

CREATE OR REPLACE FUNCTION bayes._engine_compute_digests(settings text[], doc_type oid, docs text[])
RETURNS bayes._encoded_batch
LANGUAGE plpython3u STABLE PARALLEL SAFE AS $$
api = GD["@engine@"]
return api.training.compute_digests(api.session, settings, doc_type, docs)
$$;

CREATE OR REPLACE FUNCTION bayes._get_record_id_gap() RETURNS integer
LANGUAGE sql IMMUTABLE AS $$ SELECT 131072 $$;

-- Returns the start of a range of ids. One range serves a batch, which is always shorter than the gap.
CREATE OR REPLACE FUNCTION bayes._allocate_record_ids() RETURNS bigint
LANGUAGE sql AS $$
    SELECT nextval('bayes._ids') * bayes._get_record_id_gap()
$$;

-- No training record that this transaction has added for a table's row has a lower id.
CREATE OR REPLACE FUNCTION bayes._get_first_own_record_id() RETURNS bigint
LANGUAGE sql STABLE AS $$
    SELECT nullif(current_setting('bayes._first_id', true), '')::bigint
$$;

CREATE OR REPLACE FUNCTION bayes._register_own_record_id(id bigint) RETURNS boolean
LANGUAGE sql AS $$
    SELECT set_config('bayes._first_id', coalesce(bayes._get_first_own_record_id(), id)::text, true) IS NOT NULL
$$;

-- Identifies one training of a table's row. Sums of fingerprints compare a table with its training records.
CREATE OR REPLACE FUNCTION bayes._compute_fingerprint(digest bigint, label text, weight float8) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$
    SELECT hashfloat8extended(weight, hashtextextended(label COLLATE "C", digest))
$$;

-- Inserts a batch of training records. A missing weight scale is the first, and a missing prune count is 0.
-- The subscripts take constant time under the generic plans of definer functions, which keep arrays expanded.
CREATE OR REPLACE FUNCTION bayes._insert_training_records(
    model_id integer, digests bigint[], labels text[], weights float8[], weight_scales numeric[],
    prune_counts integer[], attachment_id integer, is_pseudo_label boolean
) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    first_id bigint := bayes._allocate_record_ids();
BEGIN
    INSERT INTO bayes._ledger (
        model_id, id, digest, label, weight, weight_scale, prune_count, attachment_id, is_pseudo_label)
    SELECT model_id, first_id + r.index, digests[r.index], labels[r.index], weights[r.index],
           coalesce(weight_scales[r.index], weight_scales[1]), coalesce(prune_counts[r.index], 0), attachment_id,
           is_pseudo_label
    FROM (SELECT generate_subscripts(labels, 1)) AS r (index);
    RETURN attachment_id IS NULL OR bayes._register_own_record_id(first_id);
END
$$;

-- Trains a batch. If it is invalid, this trains nothing and returns the error_info.
CREATE OR REPLACE FUNCTION bayes._add_training(
    model bayes._models, state bayes._compaction_state, doc_type regtype, docs text[], labels text[],
    weights float8[], attachment_id integer DEFAULT NULL, is_pseudo_label boolean DEFAULT false
) RETURNS text[]
LANGUAGE plpgsql AS $$
DECLARE
    encoded bayes._encoded_batch := bayes._engine_encode_batch(
        bayes._get_engine_settings(model), doc_type, docs, labels, weights, ARRAY[model.weight_scale::text]);
    error_info pg_catalog.text[] := coalesce(
        encoded.error_info, bayes._get_label_limit_error(model, state, labels, encoded.delta));
    is_done boolean;
BEGIN
    IF error_info IS NULL THEN
        is_done := bayes._insert_training_records(
            model.id, encoded.digests, labels, weights, ARRAY[model.weight_scale], NULL, attachment_id,
            is_pseudo_label);
        is_done := bayes._append_delta(state, encoded.delta, cardinality(docs))
            AND (NOT bayes._has_erasure() OR bayes._track_erasure(model.id, encoded.digests, -1));
    END IF;
    RETURN error_info;
END
$$;

-- Returns the records of manual training, which include those of inactive attachments. Unless the model has
-- such an attachment, this reads only the index _ledger_manual.
CREATE OR REPLACE FUNCTION bayes._list_manual_records(model_id integer) RETURNS SETOF bayes._ledger
LANGUAGE sql STABLE AS $$
    SELECT * FROM bayes._ledger AS l WHERE l.model_id = $1 AND l.attachment_id IS NULL
    UNION ALL
    SELECT * FROM bayes._ledger AS l
    WHERE l.model_id = $1 AND l.attachment_id <> ALL ((SELECT bayes._list_training_attachment_ids($1))::integer[])
      AND l.attachment_id IS NOT NULL AND EXISTS (
          SELECT FROM bayes._attachments AS a WHERE a.model_id = $1 AND (NOT a.active OR a.label_column IS NULL))
$$;

CREATE OR REPLACE FUNCTION bayes._sum_manual_record_ids(model_id integer) RETURNS numeric
LANGUAGE sql STABLE AS $$
    SELECT coalesce(sum(hashint8extended(l.id, 0)), 0) FROM bayes._list_manual_records(model_id) AS l
$$;
