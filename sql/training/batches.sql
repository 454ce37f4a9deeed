-- Applies batches of manual training, and streams a cursor's rows in batches.

-- Any role can call a definer function, so it validates what the public functions always get right.
CREATE OR REPLACE FUNCTION bayes._is_valid_batch(
    action text, actions text[], docs text[], labels text[], weights float8[]
)
RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT (action = ANY (actions) AND cardinality(docs) < bayes._get_record_id_gap()
        AND (cardinality(docs) = 0 OR array_ndims(docs) = 1 AND array_lower(docs, 1) = 1
             AND array_dims(labels) = array_dims(docs) AND array_dims(weights) = array_dims(docs))) IS TRUE
$$;

CREATE OR REPLACE FUNCTION bayes._raise_invalid_batch() RETURNS void
LANGUAGE sql STABLE AS $$
    SELECT bayes._raise_error(
        '22023', 'the action is unknown, or the arrays do not make a batch', 'Call the public functions.')
$$;

-- The definer function for manual training. The action is train, untrain or retrain.
CREATE OR REPLACE FUNCTION bayes._apply_training_batch(
    model text, caller bayes._caller, action text,
    doc_type regtype, label_type regtype, docs text[], labels text[], weights float8[]
) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._lock_model_for_write(model, caller, 'train');
    is_done boolean := bayes._check_types(model_row, doc_type, label_type);
    removal pg_catalog.record;
    error_info pg_catalog.text[];
BEGIN
    IF NOT bayes._is_valid_batch(action, '{train,untrain,retrain}', docs, labels, weights) THEN
        PERFORM bayes._raise_invalid_batch();
    ELSIF cardinality(docs) = 0 THEN
        RETURN;
    ELSIF array_position(docs, NULL) IS NOT NULL THEN
        PERFORM bayes._raise_error('22023', 'the document is NULL', 'Leave it out, or pass an empty one.');
    END IF;
    doc_type := bayes._get_engine_doc_type(doc_type);
    IF model_row.multilabel THEN
        labels := bayes._validate_label_sets(model_row, labels, label_type, weights);
    ELSE
        is_done := bayes._check_examples(labels, weights);
    END IF;
    IF action = 'retrain' THEN
        LOOP
            removal := bayes._remove_training(model_row, doc_type, docs[:1], '{NULL}');
            EXIT WHEN removal.missing_indices <> '{}' OR removal.error_info IS NOT NULL;
        END LOOP;
    END IF;
    IF action IN ('train', 'retrain') THEN
        error_info := bayes._add_training(
            model_row, bayes._get_compaction_state(model_row), doc_type, docs, labels, weights);
    ELSE
        removal := bayes._remove_training(model_row, doc_type, docs, labels);
        error_info := CASE WHEN removal.missing_indices <> '{}' THEN ARRAY[
            'P0002',
            format('model "%s" has no training of this document as "%s"', model, labels[removal.missing_indices[1]]),
            'It was never trained with that label, is withdrawn already, or belongs to an attached table. '
                || 'It begins: ' || left(docs[removal.missing_indices[1]], 60)
        ] ELSE removal.error_info END;
    END IF;
    IF error_info IS NOT NULL THEN
        PERFORM bayes._raise_if_error(error_info);
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION bayes._apply_document(
    model text, action text, doc anycompatible, label anyelement, weight float8
) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM bayes._apply_training_batch(
        model, current_user, action, pg_catalog.pg_typeof(doc), pg_catalog.pg_typeof(label),
        ARRAY[bayes._format_doc(doc)], ARRAY[label::text], ARRAY[weight]);
END
$$;

-- Passes a batch to the definer function for an attached table or, if source is NULL, for manual training.
CREATE OR REPLACE FUNCTION bayes._dispatch_batch(
    model text, action text, source regclass, doc_type regtype, label_type regtype,
    docs text[], labels text[], weights float8[], then_compact boolean
) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF source IS NOT NULL THEN
        PERFORM bayes._apply_table_batch(model, current_user, action, source, docs, labels, weights, then_compact);
        RETURN;
    END IF;
    PERFORM bayes._apply_training_batch(model, current_user, action, doc_type, label_type, docs, labels, weights);
    IF then_compact AND bayes._is_compaction_allowed() THEN
        PERFORM bayes.compact(model);
    END IF;
END
$$;

-- Applies the action to the cursor's rows of doc, label and weight, and returns their number.
CREATE OR REPLACE FUNCTION bayes._stream_batches(
    model text, action text, rows refcursor, source regclass, doc_type regtype, label_type regtype
) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    batch bayes._batch;
    document_count bigint := 0;
BEGIN
    -- An empty batch validates the model and the types before the query runs.
    PERFORM bayes._dispatch_batch(model, action, source, doc_type, label_type, '{}', '{}', '{}', false);
    WHILE batch.is_last IS NOT TRUE LOOP
        batch := bayes._read_batch(rows, bayes._get_batch_byte_limit());
        document_count := document_count + pg_catalog.cardinality(batch.docs);
        PERFORM bayes._dispatch_batch(
            model, action, source, doc_type, label_type, batch.docs, batch.labels, batch.weights,
            batch.is_last AND document_count >= 128);
    END LOOP;
    RETURN document_count;
END
$$;

CREATE OR REPLACE FUNCTION bayes._apply_query(model text, action text, query text) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    plan pg_catalog.record := bayes._plan_examples(query);
    rows pg_catalog.refcursor := bayes._open_cursor(plan.examples);
    document_count bigint := bayes._stream_batches(model, action, rows, NULL, plan.doc_type, plan.label_type);
BEGIN
    CLOSE rows;
    RETURN document_count;
END
$$;
