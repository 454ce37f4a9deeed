-- Applies a table's inserted and deleted rows to a model. No row can make this fail.

CREATE OR REPLACE FUNCTION bayes._warn_skipped_rows(attachment bayes._attachments, skipped_count bigint, reason text)
RETURNS void
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RAISE WARNING 'pg_bayes did not learn % of table %: %',
        CASE WHEN skipped_count = 1 THEN 'a row' ELSE skipped_count || ' rows' END, attachment.source, reason;
END
$$;

-- The action is train, untrain, or untrain_manual_duplicates, which removes equal manual training.
CREATE OR REPLACE FUNCTION bayes._apply_valid_rows(
    model bayes._models, attachment bayes._attachments, action text, is_pseudo_label boolean,
    docs text[], labels text[], weights float8[]
) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    error_info pg_catalog.text[];
    removal pg_catalog.record;
BEGIN
    IF docs IS NULL THEN
        RETURN true;
    ELSIF action = 'train' THEN
        error_info := bayes._add_training(
            model, bayes._get_compaction_state(model), attachment.doc_type, docs, labels, weights, attachment.id,
            is_pseudo_label);
    ELSIF action = 'untrain_manual_duplicates' THEN
        error_info := (bayes._remove_training(model, attachment.doc_type, docs, labels)).error_info;
    ELSE
        removal := bayes._remove_training(
            model, attachment.doc_type, docs, labels, weights, attachment.id, is_pseudo_label);
        error_info := removal.error_info;
        IF removal.missing_indices <> '{}' AND bayes._get_statement_depth() > 0 THEN
            PERFORM bayes._insert_tombstones(model, attachment, docs, labels, weights, removal.missing_indices);
        END IF;
    END IF;
    IF error_info IS NOT NULL AND cardinality(docs) > 1 THEN
        RETURN bayes._bisect_failed_batch(
            model, attachment, action, is_pseudo_label, docs, labels, weights, error_info);
    ELSIF error_info IS NOT NULL AND action = 'train' THEN
        PERFORM bayes._warn_skipped_rows(attachment, 1, error_info[2]);
    END IF;
    RETURN true;
END
$$;

-- One invalid row must not exclude the others. Bisection finds a few such rows quickly, but a wrong
-- label column gives very many with a label past the limit, so those are excluded at once.
CREATE OR REPLACE FUNCTION bayes._bisect_failed_batch(
    model bayes._models, attachment bayes._attachments, action text, is_pseudo_label boolean,
    docs text[], labels text[], weights float8[], error_info text[]
) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    half CONSTANT integer := cardinality(docs) / 2;
    retained pg_catalog.record;
BEGIN
    IF error_info = bayes._describe_label_limit(model) AND NOT model.multilabel
       AND NOT bayes._has_tenants(model) THEN
        SELECT array_agg(e.doc) AS docs, array_agg(e.label) AS labels, array_agg(e.weight) AS weights INTO retained
        FROM unnest(docs, labels, weights) AS e (doc, label, weight)
        WHERE e.label IN (
            SELECT l.label FROM (
                SELECT t.label, 0 FROM bayes._list_label_totals(model) AS t UNION ALL SELECT *
                FROM unnest(labels) WITH ORDINALITY
            ) AS l (label, index) GROUP BY l.label ORDER BY min(l.index) LIMIT bayes._get_label_limit());
        IF coalesce(cardinality(retained.docs), 0) < cardinality(docs) THEN
            PERFORM bayes._warn_skipped_rows(
                attachment, cardinality(docs) - coalesce(cardinality(retained.docs), 0), error_info[2]);
            RETURN bayes._apply_valid_rows(
                model, attachment, action, is_pseudo_label, retained.docs, retained.labels, retained.weights);
        END IF;
    END IF;
    RETURN bayes._apply_valid_rows(model, attachment, action, is_pseudo_label, docs[:half], labels[:half],
        weights[:half])
       AND bayes._apply_valid_rows(
           model, attachment, action, is_pseudo_label, docs[half + 1:], labels[half + 1:], weights[half + 1:]);
END
$$;

-- Takes a batch as rows_query selects it. Unlabelled rows are self-trained only if allows_pseudo_labels.
-- The action is train, untrain, reconcile, or replace_manual, which trains rows instead of equal manual training.
-- The table's lock excludes whatever would rewrite the model, so the model's lock is not needed.
CREATE OR REPLACE FUNCTION bayes._apply_row_changes(
    attachment bayes._attachments, action text, allows_pseudo_labels boolean,
    docs text[], labels text[], weights float8[]
) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    needs_unlabelled CONSTANT boolean := attachment.self_train IS NOT NULL OR action = 'reconcile';
    unlabelled pg_catalog.text[];
    skipped_count bigint;
    reason pg_catalog.text;
    model bayes._models;
    remaining pg_catalog.record;
    is_done boolean;
BEGIN
    IF cardinality(array_remove(labels, NULL)) = 0 AND (NOT needs_unlabelled OR docs = '{}') THEN
        RETURN true;
    END IF;
    model := bayes._get_model_for_write(attachment.model_id);
    SELECT array_agg(bayes._prepare_row_doc(attachment, e.doc)) FILTER (WHERE e.is_valid),
           array_agg(bayes._prepare_row_label(model, attachment, e.label)) FILTER (WHERE e.is_valid),
           array_agg(e.weight) FILTER (WHERE e.is_valid),
           array_agg(bayes._prepare_row_doc(attachment, e.doc))
               FILTER (WHERE needs_unlabelled AND e.label IS NULL AND e.error IS NULL),
           count(e.error), min(e.error)
    INTO docs, labels, weights, unlabelled, skipped_count, reason
    FROM (
        SELECT u.*, u.label IS NOT NULL AND u.error IS NULL AS is_valid
        FROM (SELECT g.*, bayes._get_row_error(model, g.doc, g.label, g.weight) AS error
              FROM (SELECT unnest(docs), unnest(labels), unnest(weights)) AS g (doc, label, weight)
              OFFSET 0) AS u
    ) AS e;
    IF skipped_count > 0 AND action <> 'untrain' THEN
        PERFORM bayes._warn_skipped_rows(attachment, skipped_count, reason);
    END IF;
    IF action = 'reconcile' THEN
        RETURN bayes._reconcile_rows(model, attachment, docs || unlabelled, labels, weights);
    ELSIF action = 'replace_manual' THEN
        is_done := bayes._apply_valid_rows(
            model, attachment, 'untrain_manual_duplicates', false, docs, labels, weights);
        action := 'train';
    END IF;
    IF docs IS NOT NULL AND action = 'train' AND current_setting('bayes._has_tombstones', true) = 'on'
       AND pg_trigger_depth() > 0 THEN
        remaining := bayes._consume_tombstones(model, attachment, docs, labels, weights);
        is_done := bayes._apply_valid_rows(
            model, attachment, action, false, remaining.docs, remaining.labels, remaining.weights);
    ELSE
        is_done := bayes._apply_valid_rows(model, attachment, action, false, docs, labels, weights);
    END IF;
    IF unlabelled IS NOT NULL AND action = 'untrain' THEN
        is_done := bayes._apply_valid_rows(model, attachment, action, true, unlabelled, '{}', '{}');
    ELSIF unlabelled IS NOT NULL AND allows_pseudo_labels THEN
        IF current_setting('bayes._has_tombstones', true) = 'on' THEN
            unlabelled := (bayes._consume_tombstones(model, attachment, unlabelled, '{}', '{}')).docs;
        END IF;
        is_done := bayes._train_pseudo_labels(model, attachment, unlabelled);
    END IF;
    RETURN is_done;
END
$$;

CREATE OR REPLACE FUNCTION bayes._apply_cursor_changes(attachment bayes._attachments, action text, rows refcursor)
RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    batch bayes._batch;
    is_bulk boolean := false;
BEGIN
    WHILE batch.is_last IS NOT TRUE LOOP
        batch := bayes._read_batch(rows, bayes._get_batch_byte_limit());
        is_bulk := bayes._apply_row_changes(attachment, action, true, batch.docs, batch.labels, batch.weights)
            AND (is_bulk OR NOT batch.is_last OR cardinality(batch.docs) >= 128);
    END LOOP;
    IF is_bulk THEN
        PERFORM bayes._compact_after_bulk_write(attachment.model_id);
    END IF;
END
$$;

-- The fast path for the usual write, one short and valid row, where each query is a measurable cost.
-- It untrains the row if `sign` is -1. Returns false if it did nothing, and the row needs _apply_row_changes.
CREATE OR REPLACE FUNCTION bayes._apply_single_row(
    attachment bayes._attachments, sign integer, doc text, label text, weight float8
) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    stored pg_catalog.record;
BEGIN
    -- Above READ COMMITTED, a model that may have changed since the snapshot needs the general path's check.
    SELECT m AS model, s AS state INTO stored
    FROM bayes._models AS m, bayes._compaction_state AS s
    WHERE m.id = attachment.model_id AND s.model_id = attachment.model_id AND NOT m.multilabel
      AND (m.xmax = '0' OR current_setting('transaction_isolation') = 'read committed');
    RETURN CASE
        WHEN FOUND AND attachment.doc_type = 25 AND octet_length(doc) < 1000000
            AND octet_length(label) BETWEEN 1 AND 200
             AND weight BETWEEN 0.001::float8 AND 1000000::float8 AND getdatabaseencoding() = 'UTF8'
             AND current_setting('bayes._has_tombstones', true) IS DISTINCT FROM 'on'
        THEN bayes._apply_single_training(stored.model, stored.state, doc, label, weight * sign, attachment.id)
        ELSE false
    END;
END
$$;
