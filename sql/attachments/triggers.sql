-- The trigger functions. Their arguments are the attachment's trigger_key and, for warnings, the model's
-- name. Any role can put one on a table, so they act only for a table that really is attached.

CREATE OR REPLACE FUNCTION bayes._report_unattached(relation regclass, trigger name, model text) RETURNS void
LANGUAGE plpgsql STABLE AS $$
BEGIN
    model := coalesce((
        SELECT max(obj_description(t.oid, 'pg_trigger')) FROM pg_catalog.pg_trigger AS t
        WHERE t.tgname = trigger AND t.tgrelid = ANY (relation || ARRAY(SELECT pg_partition_ancestors(relation)))
    ), model);
    IF current_setting('transaction_isolation') <> 'read committed' AND NOT EXISTS (
        SELECT FROM pg_catalog.pg_trigger AS t WHERE t.tgrelid = relation AND t.tgname = trigger AND t.xmax = '0'
    ) THEN
        PERFORM bayes._raise_error(
            '40001', format('model "%s" was attached to table %s after this transaction began', model, relation),
            'Retry the transaction.');
    END IF;
    RAISE WARNING 'model "%" is missing or not attached, so table % is written without it', model, relation
    USING HINT = 'A restore of the schema alone has no models. Create the model and attach it again.';
END
$$;

CREATE OR REPLACE FUNCTION bayes._has_transition_table(relation regclass, trigger name) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM pg_catalog.pg_trigger AS t
        WHERE t.tgrelid = relation AND t.tgname = trigger AND t.xmax = '0'
            AND '_bayes_rows' IN (t.tgnewtable, t.tgoldtable));
END
$$;

-- Fires after INSERT or DELETE on a table outside any hierarchy, for all the statement's rows at once.
CREATE OR REPLACE FUNCTION bayes._on_statement() RETURNS trigger
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 AS $$
DECLARE
    attachment bayes._attachments := bayes._find_attachment(NULL, tg_relid, tg_argv[0]::integer);
    doc pg_catalog.text;
    label pg_catalog.text;
    weight pg_catalog.float8;
    changed_count bigint;
    rows pg_catalog.refcursor;
BEGIN
    IF current_setting('session_replication_role') = 'replica' OR bayes._is_restoring(attachment) THEN
        RETURN NULL;
    -- With no transition table of that name, the query would read a user's temporary view.
    ELSIF attachment.label_column IS NULL
       OR to_regclass('_bayes_rows') IS NOT NULL AND NOT bayes._has_transition_table(tg_relid, tg_name) THEN
        PERFORM bayes._report_unattached(tg_relid, tg_name, tg_argv[1]);
        RETURN NULL;
    ELSIF current_setting('bayes._has_tombstones', true) = 'on' THEN
        PERFORM bayes._expire_tombstones();
    END IF;
    EXECUTE attachment.rows_query || ' LIMIT 2' INTO doc, label, weight;
    GET DIAGNOSTICS changed_count = ROW_COUNT;
    IF changed_count = 0 OR changed_count = 1 AND (
        label IS NULL AND attachment.self_train IS NULL
        OR bayes._apply_single_row(attachment, CASE tg_op WHEN 'INSERT' THEN 1 ELSE -1 END, doc, label, weight))
    THEN
        RETURN NULL;
    END IF;
    OPEN rows NO SCROLL FOR EXECUTE attachment.rows_query;
    PERFORM bayes._apply_cursor_changes(attachment, CASE tg_op WHEN 'INSERT' THEN 'train' ELSE 'untrain' END, rows);
    CLOSE rows;
    RETURN NULL;
END
$$;

-- Fires after an UPDATE that changes an example, and after every write to a table in a hierarchy or by
-- logical replication.
CREATE OR REPLACE FUNCTION bayes._on_row() RETURNS trigger
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 AS $$
DECLARE
    attachment bayes._attachments := bayes._find_attachment(NULL, tg_relid, tg_argv[0]::integer);
    query pg_catalog.text;
    old_doc pg_catalog.text;
    doc pg_catalog.text;
    label pg_catalog.text;
    weight pg_catalog.float8;
    is_done boolean;
BEGIN
    IF bayes._is_replayed_write(attachment) THEN
        RETURN NULL;
    ELSIF attachment.label_column IS NULL THEN
        PERFORM bayes._report_unattached(tg_relid, tg_name, tg_argv[1]);
        RETURN NULL;
    ELSIF current_setting('bayes._has_tombstones', true) = 'on' THEN
        PERFORM bayes._expire_tombstones();
    END IF;
    query := bayes._bind_rows_query(attachment, 'SELECT ($1).*');
    IF tg_op <> 'INSERT' THEN
        EXECUTE query INTO old_doc, label, weight USING old;
        IF old_doc IS NOT NULL AND NOT bayes._apply_single_row(attachment, -1, old_doc, label, weight) THEN
            is_done := bayes._apply_row_changes(
                attachment, 'untrain', false, ARRAY[old_doc], ARRAY[label], ARRAY[weight]);
        END IF;
    END IF;
    IF tg_op <> 'DELETE' THEN
        EXECUTE query INTO doc, label, weight USING new;
        IF doc IS NOT NULL AND NOT bayes._apply_single_row(attachment, 1, doc, label, weight) THEN
            -- A pseudo-label that a label has replaced is not trained again when that label is cleared.
            is_done := bayes._apply_row_changes(
                attachment, 'train', doc IS DISTINCT FROM old_doc, ARRAY[doc], ARRAY[label], ARRAY[weight]);
        END IF;
    END IF;
    RETURN NULL;
END
$$;

-- Fires before a write whose prediction columns need filling.
CREATE OR REPLACE FUNCTION bayes._on_prediction() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 AS $$
DECLARE
    attachment bayes._attachments := bayes._find_attachment(NULL, tg_relid, tg_argv[0]::integer);
    target CONSTANT pg_catalog.name := coalesce(attachment.predict_into, attachment.probability_into);
    model bayes._models;
    doc pg_catalog.text;
    label_type pg_catalog.regtype;
    probability_type pg_catalog.regtype;
    best pg_catalog.record;
    old_doc pg_catalog.text;
    old_label pg_catalog.text;
    old_weight pg_catalog.float8;
    filled pg_catalog.name;
BEGIN
    IF bayes._is_replayed_write(attachment) THEN
        RETURN new;
    ELSIF target IS NULL THEN
        PERFORM bayes._report_unattached(tg_relid, tg_name, tg_argv[1]);
        RETURN new;
    END IF;
    SELECT * INTO model FROM bayes._models AS m WHERE m.id = attachment.model_id;
    EXECUTE format(
        'SELECT %s, pg_typeof(%I), pg_typeof(%I) FROM (SELECT ($1).*) AS _bayes_rows',
        bayes._format_doc_expression(attachment), target, coalesce(attachment.probability_into, target))
    INTO doc, label_type, probability_type USING new;
    -- The old row is untrained only at the end of the statement.
    IF tg_op = 'UPDATE' AND attachment.label_column IS NOT NULL THEN
        EXECUTE bayes._bind_rows_query(attachment, 'SELECT ($1).*') INTO old_doc, old_label, old_weight USING old;
    END IF;
    best := bayes._predict_row(
        model, attachment, CASE WHEN doc IS NOT NULL THEN bayes._prepare_row_doc(attachment, doc) END,
        CASE WHEN old_doc IS NOT NULL
            THEN bayes._encode_row_training(model, attachment, old_doc, old_label, old_weight) END);
    new := bayes._set_column_value(
        new, attachment.predict_into, label_type,
        CASE WHEN (best.probability < attachment.min_probability) IS NOT TRUE THEN best.label END);
    new := bayes._set_column_value(new, attachment.probability_into, probability_type, best.probability::text);
    IF attachment.verifies_predictions THEN
        FOREACH filled IN ARRAY bayes._list_target_columns(attachment) LOOP
            new := bayes._verify_prediction(new, tg_relid, filled, true);
        END LOOP;
        PERFORM set_config('bayes._unverified_columns', bayes._list_target_columns(attachment)::text, true);
    END IF;
    RETURN new;
END
$$;
