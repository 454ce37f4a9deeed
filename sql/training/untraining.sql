-- Removes training. Only what a deleted training record describes is subtracted, so it is subtracted once.

-- Removes the latest training of each document, and returns the indices of those that have none.
CREATE OR REPLACE FUNCTION bayes._remove_training(
    model bayes._models, doc_type regtype, docs text[], labels text[], weights float8[] DEFAULT NULL,
    attachment_id integer DEFAULT NULL, is_pseudo_label boolean DEFAULT false,
    OUT missing_indices integer[], OUT error_info text[]
)
LANGUAGE plpgsql AS $$
DECLARE
    encoded bayes._encoded_batch := bayes._engine_compute_digests(bayes._get_engine_settings(model), doc_type, docs);
    digests bigint[] := encoded.digests;
    record_filter bayes._ledger;
    exhausted_filter pg_catalog.text;
    deleted bayes._ledger;
    found_docs pg_catalog.text[] := '{}';
    found_labels pg_catalog.text[] := '{}';
    found_weights pg_catalog.float8[] := '{}';
    found_weight_scales pg_catalog.text[] := '{}';
    found_prune_counts integer[] := '{}';
    doc pg_catalog.text;
    index integer := 0;
BEGIN
    missing_indices := '{}';
    error_info := encoded.error_info;
    IF error_info IS NOT NULL THEN
        RETURN;
    END IF;
    -- Appending makes an expanded array, whose subscripts take constant time.
    labels := array_append(labels, NULL);
    record_filter.model_id := model.id;
    record_filter.attachment_id := attachment_id;
    record_filter.is_pseudo_label := is_pseudo_label;
    FOREACH doc IN ARRAY docs LOOP
        index := index + 1;
        record_filter.digest := digests[index];
        record_filter.label := labels[index];
        record_filter.weight := weights[index];
        deleted := CASE WHEN record_filter::text IS DISTINCT FROM exhausted_filter
            THEN bayes._delete_latest_record(record_filter) END;
        IF deleted.id IS NULL AND num_nulls(attachment_id, record_filter.weight) = 0
            AND record_filter::text IS DISTINCT FROM exhausted_filter THEN
            deleted := bayes._delete_record_with_retry(record_filter);
        END IF;
        IF deleted.id IS NULL THEN
            missing_indices := array_append(missing_indices, index);
            exhausted_filter := record_filter::text;
        -- A weight_scale of 0 marks training that has decayed to nothing.
        ELSIF deleted.weight_scale > 0 THEN
            found_docs := array_append(found_docs, doc);
            found_labels := array_append(found_labels, deleted.label);
            found_weights := array_append(found_weights, -deleted.weight);
            found_weight_scales := array_append(found_weight_scales, deleted.weight_scale::text);
            found_prune_counts := array_append(found_prune_counts, deleted.prune_count);
        END IF;
    END LOOP;
    IF 0 < ANY (found_prune_counts) THEN
        PERFORM bayes._subtract_counts(model, doc_type, g.docs, g.labels, g.weights, g.weight_scales, g.prune_count)
        FROM (
            SELECT array_agg(f.doc), array_agg(f.label), array_agg(f.weight), array_agg(f.weight_scale), f.prune_count
            FROM unnest(found_docs, found_labels, found_weights, found_weight_scales, found_prune_counts)
                AS f (doc, label, weight, weight_scale, prune_count)
            GROUP BY f.prune_count
        ) AS g (docs, labels, weights, weight_scales, prune_count);
    ELSIF cardinality(found_docs) > 0 THEN
        PERFORM bayes._subtract_counts(
            model, doc_type, found_docs, found_labels, found_weights, found_weight_scales, 0);
    END IF;
END
$$;

-- Subtracts documents that all have the same prune_count from the counts.
CREATE OR REPLACE FUNCTION bayes._subtract_counts(
    model bayes._models, doc_type regtype, docs text[], labels text[], weights float8[], weight_scales text[],
    prune_count integer
) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    encoded bayes._encoded_batch := bayes._engine_encode_batch(
        bayes._get_engine_settings(model), doc_type, docs, labels, weights, weight_scales);
BEGIN
    -- The training records are already deleted, so an invalid document cannot be skipped.
    IF encoded.error_info IS NOT NULL THEN
        PERFORM bayes._raise_if_error(encoded.error_info);
    END IF;
    RETURN bayes._append_negative_delta(
        model,
        CASE prune_count WHEN 0 THEN encoded.delta
            ELSE bayes._filter_pruned_tokens(model, encoded.delta, prune_count) END,
        encoded.digests);
END
$$;

-- With keeps_records, the training records are left to the caller.
CREATE OR REPLACE FUNCTION bayes._erase_training(model bayes._models, keeps_records boolean DEFAULT false) RETURNS void
LANGUAGE sql AS $$
    SELECT bayes._erase_counts(model), bayes._delete_retired_records(model.id, NULL);
    DELETE FROM bayes._ledger AS l WHERE l.model_id = model.id AND NOT keeps_records;
    DELETE FROM bayes._retained_tokens AS s WHERE s.model_id = model.id;
    DELETE FROM bayes._tombstones AS d WHERE d.model_id = model.id;
    DELETE FROM bayes._attachments AS a WHERE a.model_id = model.id AND NOT a.active;
$$;
