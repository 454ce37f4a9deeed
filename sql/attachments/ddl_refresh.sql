-- Brings one attachment up to date after DDL, and plans what the command's role must then run.

-- A command renames one column, so a name that no longer exists has become new_name. Without new_name,
-- the column was dropped, and the same command may have added another with its name.
CREATE OR REPLACE FUNCTION bayes._resolve_column_name(source regclass, name name, new_name name, dropped name[])
RETURNS name
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN name IS NULL OR name = ANY (dropped) THEN NULL
                WHEN (bayes._get_column(source, name)).attnum IS NULL THEN new_name ELSE name END
$$;

CREATE OR REPLACE FUNCTION bayes._resolve_column_names(attachment bayes._attachments, new_name name, dropped name[])
RETURNS bayes._attachments
LANGUAGE plpgsql STABLE AS $$
BEGIN
    attachment.fields := CASE WHEN attachment.fields IS NOT NULL THEN ARRAY(
        SELECT bayes._resolve_column_name(attachment.source, f, new_name, dropped)
        FROM unnest(attachment.fields) AS f) END;
    attachment.doc_column := bayes._resolve_column_name(attachment.source, attachment.doc_column, new_name, dropped);
    attachment.label_column := bayes._resolve_column_name(
        attachment.source, attachment.label_column, new_name, dropped);
    attachment.only_if := bayes._resolve_column_name(attachment.source, attachment.only_if, new_name, dropped);
    attachment.weight_column := bayes._resolve_column_name(
        attachment.source, attachment.weight_column, new_name, dropped);
    attachment.predict_into := bayes._resolve_column_name(
        attachment.source, attachment.predict_into, new_name, dropped);
    attachment.probability_into := bayes._resolve_column_name(
        attachment.source, attachment.probability_into, new_name, dropped);
    attachment.min_probability := CASE WHEN attachment.predict_into IS NOT NULL THEN attachment.min_probability END;
    RETURN attachment;
END
$$;

-- Returns a list that an earlier event of the same command has put in the setting.
CREATE OR REPLACE FUNCTION bayes._read_oid_setting(setting text) RETURNS oid[]
LANGUAGE sql STABLE AS $$
    SELECT coalesce(nullif(current_setting(setting, true), ''), '{}')::oid[]
$$;

-- Returns whether the command may have changed the examples in the table's rows.
CREATE OR REPLACE FUNCTION bayes._has_changed_values(stored bayes._attachments, attachment bayes._attachments)
RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT (stored.doc_type, stored.label_type) <> (attachment.doc_type, attachment.label_type)
        OR NOT coalesce(stored.enum_values, '{}') <@ coalesce(attachment.enum_values, '{}')
        OR (bayes._read_oid_setting('bayes._rewritten_tables') && (attachment.source || attachment.leaves)::oid[]
            -- A field's text depends on its type, which can change without a rewrite.
            OR attachment.fields IS NOT NULL
               AND attachment.source = ANY (bayes._read_oid_setting('bayes._retyped_tables')))
           -- A catalog row that this transaction has written has an age of at most 0.
           AND EXISTS (
               SELECT FROM pg_catalog.pg_attribute AS a
               LEFT JOIN pg_catalog.pg_attrdef AS d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
               WHERE a.attrelid = ANY (attachment.source || attachment.leaves)
                 AND a.attname = ANY (bayes._list_example_columns(attachment)) AND least(age(a.xmin), age(d.xmin)) <= 0)
$$;

-- Returns the statements that train and untrain the rows that the command has changed, added or removed.
CREATE OR REPLACE FUNCTION bayes._plan_row_changes(stored bayes._attachments, attachment bayes._attachments)
RETURNS text[]
LANGUAGE plpgsql AS $$
DECLARE
    model CONSTANT pg_catalog.text := (SELECT m.name FROM bayes._models AS m WHERE m.id = stored.model_id);
    old_leaves CONSTANT pg_catalog.regclass[] := array_remove(stored.leaves, stored.source);
    new_leaves CONSTANT pg_catalog.regclass[] := array_remove(attachment.leaves, stored.source);
    statements pg_catalog.text[];
BEGIN
    IF attachment.label_column IS NULL OR NOT bayes._has_triggers(attachment) THEN
        RETURN '{}';
    ELSIF bayes._has_changed_values(stored, attachment) THEN
        statements := ARRAY[format(
            'SELECT bayes._reconcile_table(%L, %L, true, %L)', model, stored.source,
            'Call bayes.detach with forget => true, make the change, and attach the table again.')];
    ELSIF EXISTS (
        SELECT FROM unnest(old_leaves) AS leaf
        WHERE NOT EXISTS (SELECT FROM pg_catalog.pg_class AS c WHERE c.oid = leaf)
    ) THEN
        statements := ARRAY[format('SELECT bayes._check_dropped_partitions(%L, %L)', model, stored.source)];
    ELSE
        statements := ARRAY(
            SELECT format('SELECT bayes._scan_attached_table(%L, %L, %L, %L)', model, p.action, stored.source, p.leaf)
            FROM (
                (SELECT 'untrain', unnest(old_leaves) EXCEPT SELECT 'untrain', unnest(new_leaves))
                UNION ALL
                SELECT CASE WHEN attachment.backfill THEN 'reconcile' ELSE 'train' END, added.leaf
                FROM (SELECT unnest(new_leaves) EXCEPT SELECT unnest(old_leaves)) AS added (leaf)
            ) AS p (action, leaf)
            WHERE pg_relation_size(p.leaf) > 0);
    END IF;
    IF statements <> '{}' THEN
        PERFORM bayes._require_read_committed(format('this change to attached table %s', stored.source));
    END IF;
    RETURN statements;
END
$$;

-- A restore adds constraints before it creates the triggers, so there are no statements unless the
-- table has really changed.
CREATE OR REPLACE FUNCTION bayes._refresh_attachment(stored bayes._attachments, new_name name, dropped name[])
RETURNS text[]
LANGUAGE plpgsql AS $$
DECLARE
    attachment bayes._attachments := bayes._resolve_column_names(stored, new_name, dropped);
    lost_target boolean :=
        cardinality(bayes._list_target_columns(attachment)) < cardinality(bayes._list_target_columns(stored));
BEGIN
    IF cardinality(bayes._list_example_columns(attachment)) < cardinality(bayes._list_example_columns(stored))
       OR attachment.label_column IS NULL AND bayes._list_target_columns(attachment) = '{}' THEN
        PERFORM bayes._deactivate_attachment(stored);
        RAISE WARNING 'table % has lost a column that its model needs, and is now detached', stored.source
        USING HINT = 'The model keeps what it has learnt.';
        RETURN '{}';
    ELSIF attachment.fields <> stored.fields THEN
        PERFORM bayes._raise_error(
            '55000', format('the column is a field of a model that is attached to table %s', stored.source),
            'Detach the model, rename the column, and make the model again with the new name in its fields.');
    ELSIF EXISTS (
        SELECT FROM bayes._list_partition_tree(stored.source) AS t
        JOIN pg_catalog.pg_foreign_table AS f ON f.ftrelid = t.relid, pg_catalog.pg_inherits AS i
        WHERE i.inhrelid IN (SELECT pg_partition_ancestors(t.relid)) AND age(i.xmin) <= 0
    ) THEN
        PERFORM bayes._raise_error(
            '22023', format('table %s is attached to a model, so it cannot have a foreign partition', stored.source),
            'Detach the model, and attach each local partition.');
    END IF;
    attachment := bayes._validate_attachment(attachment);
    -- A restore gives tables new oids, and so another order.
    IF attachment.leaves @> stored.leaves AND attachment.leaves <@ stored.leaves THEN
        attachment.leaves := stored.leaves;
    END IF;
    IF attachment IS DISTINCT FROM stored THEN
        PERFORM bayes._save_attachment(attachment);
    END IF;
    RETURN CASE WHEN lost_target OR attachment.leaves IS DISTINCT FROM stored.leaves AND bayes._has_triggers(stored)
                     OR stored.source = ANY (bayes._read_oid_setting('bayes._retyped_tables'))
                THEN bayes._plan_trigger_changes(attachment, stored.leaves, recreate => lost_target) END
        || bayes._plan_row_changes(stored, attachment);
END
$$;
