-- Predictions for the rows of an attached table: to fill columns, and for self-training.

-- Returns the delta that one row has added to the counts, or NULL if it has no training record.
CREATE OR REPLACE FUNCTION bayes._encode_row_training(
    model bayes._models, attachment bayes._attachments, doc text, label text, weight float8
) RETURNS bytea
LANGUAGE plpgsql STABLE AS $$
DECLARE
    record_filter bayes._ledger;
    trained bayes._ledger;
    delta pg_catalog.bytea;
BEGIN
    IF label IS NULL AND attachment.self_train IS NULL OR NOT bayes._load_engine()
       OR bayes._get_row_error(model, doc, label, weight) IS NOT NULL THEN
        RETURN NULL;
    END IF;
    doc := bayes._prepare_row_doc(attachment, doc);
    record_filter.model_id := model.id;
    record_filter.attachment_id := attachment.id;
    record_filter.is_pseudo_label := label IS NULL;
    record_filter.digest :=
        (bayes._engine_compute_digests(bayes._get_engine_settings(model), attachment.doc_type, ARRAY[doc])).digests[1];
    IF label IS NULL THEN
        SELECT * INTO trained FROM bayes._ledger AS l
        WHERE bayes._matches_filter(l, record_filter) ORDER BY l.id DESC LIMIT 1;
    ELSE
        record_filter.label := bayes._prepare_row_label(model, attachment, label);
        record_filter.weight := weight;
        SELECT * INTO trained FROM bayes._ledger AS l
        WHERE bayes._matches_row_filter(l, record_filter) ORDER BY l.id DESC LIMIT 1;
    END IF;
    IF (trained.weight_scale > 0) IS NOT TRUE THEN
        RETURN NULL;
    END IF;
    delta := (bayes._engine_encode_batch(
        bayes._get_engine_settings(model), attachment.doc_type, ARRAY[doc], ARRAY[trained.label], ARRAY[trained.weight],
        ARRAY[trained.weight_scale::text])).delta;
    RETURN CASE trained.prune_count WHEN 0 THEN delta
        ELSE bayes._filter_pruned_tokens(model, delta, trained.prune_count) END;
END
$$;

-- Returns the best label and its probability, both NULL for an abstention; or a multi-label model's tags
-- as an array literal. The training in left_out_delta does not count. An invalid document gives a warning.
CREATE OR REPLACE FUNCTION bayes._predict_row(
    model bayes._models, attachment bayes._attachments, doc text, left_out_delta bytea DEFAULT NULL,
    OUT label text, OUT probability float8
)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    tag_threshold CONSTANT pg_catalog.float8 :=
        CASE WHEN model.multilabel THEN coalesce(attachment.min_probability, 0.5) END;
    top CONSTANT integer := CASE WHEN NOT model.multilabel THEN 1 END;
    ranking bayes._ranking;
BEGIN
    IF left_out_delta IS NULL OR doc IS NULL THEN
        ranking := coalesce(
            bayes._rank_labels_cached(
                model.name, doc, attachment.doc_type, current_user, bayes._get_snapshot_key(), NULL, NULL, top,
                tag_threshold, 0),
            CASE WHEN bayes._load_engine() THEN bayes._rank_model_labels(
                model, doc, attachment.doc_type, current_user, NULL, NULL, top, tag_threshold, 0) END);
    ELSE
        ranking := json_populate_record(ranking, bayes._run_operation(model, 'rank_leave_one_out', json_build_object(
            'doc', doc, 'doc_type', attachment.doc_type::oid::bigint, 'delta', encode(left_out_delta, 'hex'),
            'tag_threshold', tag_threshold, 'available_bytes', bayes._get_cache_limit() / 2)));
    END IF;
    IF model.multilabel THEN
        label := ranking.labels;
    ELSIF ranking.is_decided THEN
        label := ranking.labels[1];
        probability := ranking.probabilities[1];
    END IF;
EXCEPTION WHEN data_exception OR program_limit_exceeded THEN
    RAISE WARNING 'pg_bayes made no prediction for a row of table %: %', attachment.source, SQLERRM;
END
$$;

-- Returns true if two labels have 50 documents each. Below that, predictions are overconfident, and
-- self-training reinforces errors.
CREATE OR REPLACE FUNCTION bayes._has_min_training(model bayes._models, doc_type regtype, doc text) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN bayes._run_operation(model, 'count_trained_labels', json_build_object(
        'min_document_count', 50, 'doc', doc, 'doc_type', doc_type::oid::bigint))::text::integer >= 2;
END
$$;

-- A labelled text never gets a pseudo-label. So its record is newer than its pseudo-labels, of which
-- there may be very many, apart from a few concurrent ones.
CREATE OR REPLACE FUNCTION bayes._is_labelled(model bayes._models, doc_type regtype, doc text) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
    doc_digest bigint := (bayes._engine_compute_digests(bayes._get_engine_settings(model), doc_type,
        ARRAY[doc])).digests[1];
BEGIN
    RETURN false IN (
        SELECT l.is_pseudo_label FROM bayes._ledger AS l WHERE l.model_id = model.id AND l.digest = doc_digest
        ORDER BY l.id DESC LIMIT 100);
END
$$;

CREATE OR REPLACE FUNCTION bayes._train_pseudo_labels(
    model bayes._models, attachment bayes._attachments, unlabelled text[]
)
RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    confident pg_catalog.record;
BEGIN
    -- Each text is scored once, however often the batch repeats it.
    SELECT array_agg(d.doc) AS docs, array_agg(p.label) AS labels,
           array_agg((attachment.self_train -> p.label -> 'weight')::float8) AS weights
    INTO confident
    FROM (SELECT doc COLLATE "C", count(*) FROM unnest(unlabelled) AS doc GROUP BY 1) AS d (doc, copy_count)
    CROSS JOIN LATERAL (
        SELECT * FROM bayes._predict_row(model, attachment, d.doc COLLATE "default") AS best
        WHERE CASE WHEN best.probability > (attachment.self_train -> best.label -> 'above')::float8
                   THEN NOT bayes._is_labelled(model, attachment.doc_type, d.doc COLLATE "default")
                        AND bayes._has_min_training(model, attachment.doc_type, d.doc COLLATE "default") END
        OFFSET 0
    ) AS p
    CROSS JOIN LATERAL generate_series(1, d.copy_count);
    RETURN bayes._apply_valid_rows(
        model, attachment, 'train', true, confident.docs, confident.labels, confident.weights);
END
$$;

-- Writing to a domain, or to a type that may contain one, would run its owner's checks.
CREATE OR REPLACE FUNCTION bayes._is_plain_type(type regtype) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF type::oid < 10000 THEN
        RETURN true;
    END IF;
    RETURN EXISTS (
        SELECT FROM pg_catalog.pg_type AS t WHERE t.oid = type AND t.typtype IN ('b', 'e')
          AND CASE WHEN t.typelem = 0 THEN true ELSE bayes._is_plain_type(t.typelem) END);
END
$$;

-- Sets a column of the row from text, or to NULL if the text is invalid for its type.
CREATE OR REPLACE FUNCTION bayes._set_column_value(table_row anyelement, target name, type regtype, value text)
RETURNS anyelement
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF target IS NULL OR NOT bayes._is_plain_type(type) THEN
        RETURN table_row;
    END IF;
    RETURN jsonb_populate_record(table_row, jsonb_build_object(target, value));
EXCEPTION WHEN data_exception THEN
    RETURN jsonb_populate_record(table_row, jsonb_build_object(target, NULL));
END
$$;
