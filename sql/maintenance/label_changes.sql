-- Renames, merges and drops labels. Below, a NULL new_name means that the label is dropped.
-- Manual trainers wait, and writers to attached tables do not: none of their training is changed.

CREATE OR REPLACE FUNCTION bayes._has_label(model bayes._models, training bayes._ledger, label text) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN model.multilabel THEN label = ANY (training.label::text[]) ELSE training.label = label END
$$;

CREATE OR REPLACE FUNCTION bayes._check_label_change(model bayes._models, label text, new_name text) RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    records pg_catalog.record;
BEGIN
    SELECT bool_or(model.multilabel AND bayes._has_label(model, l, new_name)) AS has_both_labels,
           bool_or(l.weight_scale > model.base_weight_scale) AS is_after_decay,
           array_agg(DISTINCT l.attachment_id) && bayes._list_training_attachment_ids(model.id) AS is_attached
    INTO records FROM bayes._ledger AS l WHERE l.model_id = model.id AND bayes._has_label(model, l, $2);
    IF records.is_attached IS NULL THEN
        PERFORM bayes._raise_error(
            '42704', format('model "%s" has no label "%s"', model.name, label), 'The view bayes.labels lists them.');
    ELSIF records.is_attached THEN
        PERFORM bayes._raise_error(
            '55000', format('an attached table supplies the label "%s" of model "%s"', label, model.name),
            'Update the table: the model follows its rows.');
    ELSIF records.has_both_labels AND label <> new_name THEN
        PERFORM bayes._raise_error(
            '55000', format('some documents have both "%s" and "%s", and would count twice', label, new_name),
            'Retrain those documents with one of the two labels first.');
    ELSIF new_name IS NOT NULL OR model.multilabel THEN
        RETURN;
    ELSIF (model.settings -> 'tfidf')::boolean THEN
        PERFORM bayes._raise_error(
            '55000', format('the document frequencies of model "%s" cannot be updated without the texts', model.name),
            'Remove the documents with bayes.untrain_from, or turn tfidf off with bayes.alter_model first.');
    ELSIF records.is_after_decay AND model.fields @? '$.* ? (@ == "tenant" || @ == "scope")' THEN
        PERFORM bayes._raise_error(
            '55000', format('the decay of each scope of model "%s" cannot be updated without the texts', model.name),
            'Remove the documents with bayes.untrain_from.');
    END IF;
END
$$;

-- STABLE, so that the check and the counts have one snapshot. Totals come last, as compaction needs them to.
CREATE OR REPLACE FUNCTION bayes._list_label_change_deltas(model bayes._models, label text, new_name text)
RETURNS SETOF bytea
LANGUAGE sql STABLE SET extra_float_digits = 1 AS $$
    SELECT bayes._check_label_change(model, label, new_name);
    SELECT decode(d.delta #>> '{}', 'hex') FROM (
        SELECT r.range_index, bayes._run_operation(model, 'encode_label_change', json_build_object(
            'scope', r.scope, 'range_index', r.range_index, 'label', $2, 'new_name', new_name))
        FROM bayes._list_page_ranges(model, true) AS r
        UNION ALL
        SELECT 0, bayes._run_operation(model, 'encode_dropped_weights', json_build_object('groups', ARRAY(
            SELECT json_build_array(l.weight, count(*), l.weight_scale) FROM bayes._ledger AS l
            WHERE l.model_id = model.id AND l.label = $2 GROUP BY l.weight, l.weight_scale)))
        WHERE new_name IS NULL AND NOT model.multilabel
    ) AS d (range_index, delta)
    WHERE d.delta::text <> '""' ORDER BY d.range_index DESC
$$;

CREATE OR REPLACE FUNCTION bayes._update_label_records(model bayes._models, label text, new_name text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    training_ids CONSTANT integer[] := bayes._list_training_attachment_ids(model.id);
BEGIN
    -- A table's row with the label has been written since the counts were read, and keeps it.
    IF new_name IS NULL AND NOT model.multilabel THEN
        DELETE FROM bayes._ledger AS l
        WHERE l.model_id = model.id AND l.label = $2 AND (l.attachment_id = ANY (training_ids)) IS NOT TRUE;
    ELSE
        UPDATE bayes._ledger AS l SET label = CASE WHEN NOT model.multilabel THEN new_name
            ELSE bayes._canonicalize_label(model, array_replace(l.label::text[], $2, new_name)::text) END
        WHERE l.model_id = model.id AND bayes._has_label(model, l, $2)
          AND (l.attachment_id = ANY (training_ids)) IS NOT TRUE;
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION bayes._change_label(
    model text, caller bayes._caller, label text, new_name text, is_drop boolean
) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._lock_model_for_maintenance(model, caller, true);
    delta pg_catalog.bytea;
    is_merge boolean;
BEGIN
    PERFORM bayes._require_read_committed('changing a label'),
            bayes._raise_if_error(bayes._get_name_error('label', label)),
            bayes._raise_if_error(CASE WHEN is_drop IS NOT TRUE THEN bayes._get_name_error('label', new_name) END);
    new_name := CASE WHEN is_drop IS NOT TRUE THEN new_name END;
    model_row := bayes._lock_model_for_write(model, caller, 'manage');
    is_merge := label <> new_name AND new_name IN (SELECT t.label FROM bayes._list_label_totals(model_row) AS t);
    IF (is_drop OR is_merge) AND bayes._is_refined(model_row) THEN
        PERFORM bayes._check_label_change(model_row, label, new_name), bayes._drop_refinement(model, caller);
        RAISE NOTICE 'the refinement of model "%" was fitted to its old labels, and has been dropped', model;
        model_row := bayes._get_model_for_write(model_row.id);
    END IF;
    FOR delta IN SELECT * FROM bayes._list_label_change_deltas(model_row, label, new_name) LOOP
        PERFORM bayes._append_bulk_delta(model_row, delta);
    END LOOP;
    PERFORM bayes._update_label_records(model_row, label, new_name);
    UPDATE bayes._models AS m SET
        settings = CASE WHEN is_drop AND NOT m.multilabel
            AND m.settings ->> 'algorithm' IN ('multinomial', 'complement')
            THEN m.settings || '{"has_frequencies": false}' ELSE m.settings END,
        calibration = CASE
            WHEN NOT (m.multilabel AND m.calibration ? label) THEN m.calibration
            WHEN is_drop THEN m.calibration - label
            ELSE jsonb_build_object(new_name, m.calibration -> label) || (m.calibration - label) END
    WHERE m.id = model_row.id;
    -- If another transaction is compacting, this has the label's tokens erased after it.
    PERFORM bayes._append_negative_delta(model_row, '', '{1}');
    PERFORM bayes._compact_deltas(model_row), bayes._record_write();
END
$$;
