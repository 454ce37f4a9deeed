-- The definer functions of attach and detach.

-- Stores the attachment, but does not lock out the table's writers. `statements` create its triggers, and are
-- NULL if there is nothing to do. `action` is to be applied to the table's rows, unless it is NULL.
CREATE OR REPLACE FUNCTION bayes._create_attachment(
    model text, caller bayes._caller, given bayes._attachments, if_not_exists boolean,
    OUT statements text[], OUT action text
)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM bayes._get_authorized_model(model, caller, 'manage'), bayes._check_source(given.source, caller),
            bayes._require_read_committed('attach');
    given.model_id := (bayes._lock_model_for_maintenance(model, caller, true)).id;
    IF given.source = ANY (bayes._list_attached_tables(given.model_id)) THEN
        IF if_not_exists THEN
            RETURN;
        END IF;
        PERFORM bayes._raise_error(
            '42710', format('model "%s" is already attached to table %s', model, given.source),
            'To change how, detach it first. Or pass if_not_exists => true.');
    END IF;
    PERFORM bayes._lock_table_definitions(ARRAY[given.source]);
    -- After a swap, the renamed table has the same rows.
    PERFORM bayes._raise_error(
        '55000', format('model "%s" still learns from table %s, which %s replaces', model, a.source, given.source),
        'Detach or drop that table first. To learn from both, attach it again afterwards.')
    FROM bayes._attachments AS a
    WHERE a.model_id = given.model_id AND a.active AND num_nulls(a.label_column, given.label_column) = 0
      AND given.source::text = ANY (a.former_names)
      AND EXISTS (SELECT FROM bayes._list_partition_tree(given.source) AS t WHERE pg_relation_size(t.relid) > 0);
    SELECT nextval('bayes._attachment_ids'), given.model_id, true, ARRAY[given.source::text]
    INTO given.id, given.trigger_key, given.active, given.former_names;
    given := bayes._validate_attachment(given);
    PERFORM bayes._save_attachment(given);
    action := CASE
        WHEN given.label_column IS NULL THEN NULL
        WHEN bayes._list_previous_attachment_ids(given) <> '{}' THEN 'reconcile'
        WHEN EXISTS (SELECT FROM bayes._list_manual_records(given.model_id)) THEN 'reconcile'
        WHEN given.backfill THEN 'train'
    END;
    -- A restore of the schema alone leaves triggers whose model is gone.
    statements := ARRAY(
        SELECT format('DROP TRIGGER %I ON %s', t.name, t.relation)
        FROM bayes._list_existing_triggers(given.source || given.leaves) AS t
        WHERE t.trigger_key <> given.trigger_key::text AND NOT EXISTS (
            SELECT FROM bayes._attachments AS a
            WHERE a.trigger_key::text = t.trigger_key AND a.active AND a.source IN (
                SELECT t.relation UNION SELECT pg_partition_ancestors(t.relation)))
    ) || bayes._plan_trigger_changes(given, NULL, true);
END
$$;

-- Locks the table, and returns whether the model learns from it. With `deactivate`, also detaches it.
CREATE OR REPLACE FUNCTION bayes._remove_attachment(
    model text, caller bayes._caller, source regclass, deactivate boolean
)
RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._get_authorized_model(model, caller, 'manage');
    attachment bayes._attachments;
BEGIN
    PERFORM bayes._require_read_committed('detach');
    IF source = ANY (bayes._list_attached_tables(model_row.id)) THEN
        model_row := bayes._lock_model_and_tables(model, caller, 'ACCESS EXCLUSIVE', source);
        attachment := bayes._find_attachment(model_row.id, source);
    END IF;
    IF attachment.source IS NULL THEN
        PERFORM bayes._raise_error(
            '55000', format('model "%s" is not attached to table %s', model, source),
            'The view bayes.attachments lists the tables that it follows.');
    ELSIF deactivate THEN
        PERFORM bayes._deactivate_attachment(attachment);
    END IF;
    RETURN attachment.label_column IS NOT NULL;
END
$$;

-- Runs on every install. Refreshes what a release derives from an attachment, and adds the triggers that it
-- lacks.
CREATE OR REPLACE FUNCTION bayes._upgrade_attachments() RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    stored bayes._attachments;
    attachment bayes._attachments;
BEGIN
    FOR stored IN SELECT * FROM bayes._attachments AS a WHERE a.active LOOP
        attachment := bayes._derive_attachment_columns(stored);
        attachment.leaves := stored.leaves;
        PERFORM bayes._save_attachment(attachment) WHERE attachment IS DISTINCT FROM stored;
        -- The predicting triggers of 0.1, which had no verifying one, have other conditions.
        PERFORM bayes._execute_statements(bayes._plan_trigger_changes(
            attachment, NULL, recreate => bayes._list_target_columns(attachment) <> '{}' AND NOT EXISTS (
                SELECT FROM bayes._list_existing_triggers(ARRAY[attachment.source]) AS t
                WHERE t.trigger_key = attachment.trigger_key::text AND t.routine = 'bayes._on_verification'::regproc)))
        WHERE bayes._has_triggers(attachment);
    END LOOP;
END
$$;
