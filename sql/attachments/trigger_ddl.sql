-- Determines the triggers that an attachment needs. The table's owner creates them, because DDL on a
-- table can run that owner's code.

-- UPDATE OF would miss a change by another trigger, and IS DISTINCT FROM a change of case in citext.
CREATE OR REPLACE FUNCTION bayes._format_change_condition(columns name[]) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format('FOR EACH ROW WHEN (pg_catalog.record_image_ne(ROW(%s), ROW(%s)))',
                  bayes._format_column_list('old.%I', ', ', columns),
                  bayes._format_column_list('new.%I', ', ', columns))
$$;

-- Triggers fire in name order, and the BEFORE triggers here should see the application's changes. `mode` is
-- as in pg_trigger.tgenabled. Logical replication fires no statement trigger for INSERT or DELETE, so a row
-- trigger stands in. It has a condition too, because ENABLE TRIGGER ALL resets every mode to O.
CREATE OR REPLACE FUNCTION bayes._list_required_triggers(attachment bayes._attachments)
RETURNS TABLE (relation regclass, name name, routine regproc, mode "char", definition text)
LANGUAGE sql STABLE AS $$
    WITH training (name, routine, mode, event, clause) AS (
        SELECT format('bayes_%%s_%s', w.event), CASE WHEN by_row THEN '_on_row' ELSE '_on_statement' END,
               CASE WHEN by_row THEN 'A' ELSE 'O' END, 'AFTER ' || w.event,
               CASE WHEN by_row THEN 'FOR EACH ROW' ELSE
                   format('REFERENCING %s TABLE AS _bayes_rows FOR EACH STATEMENT', w.version) END
        FROM (VALUES ('insert', 'NEW'), ('delete', 'OLD')) AS w (event, version),
             (SELECT attachment.leaves IS NOT NULL) AS t (by_row)
        UNION ALL
        SELECT 'bayes_%s_replica', '_on_row', 'R', 'AFTER INSERT OR DELETE',
               'FOR EACH ROW WHEN (pg_catalog.current_setting(''session_replication_role'') = ''replica'')'
        WHERE attachment.leaves IS NULL
        UNION ALL VALUES
        ('bayes_%s_update', '_on_row', 'A', 'AFTER UPDATE',
         bayes._format_change_condition(bayes._list_example_columns(attachment))),
        ('zz_bayes_%s_truncate', '_on_truncate', 'A', 'BEFORE TRUNCATE', '')
    ), prediction (name, routine, mode, event, clause) AS (
        VALUES
        ('zz_bayes_%s_insert', '_on_prediction', 'O', 'BEFORE INSERT', 'FOR EACH ROW'),
        ('zz_bayes_%s_new_doc', '_on_prediction', 'O', 'BEFORE UPDATE',
         bayes._format_change_condition(bayes._list_doc_columns(attachment))),
        ('zz_bayes_%s_set_null', '_on_prediction', 'O',
         'BEFORE UPDATE OF ' || bayes._format_column_list('%I', ', ', bayes._list_target_columns(attachment)),
         format('FOR EACH ROW WHEN ((%s) AND pg_catalog.current_setting(%L, true) IS DISTINCT FROM %L)',
             bayes._format_column_list('new.%I IS NULL', ' OR ', bayes._list_target_columns(attachment)),
             'bayes._filling_trigger_key', attachment.trigger_key)),
        ('zz_bayes_%s_verify', '_on_verification', 'O', 'BEFORE INSERT OR UPDATE',
         'FOR EACH ROW WHEN (pg_catalog.length(pg_catalog.current_setting(''bayes._unverified_columns'', true)) > 0)')
    )
    SELECT r.relation, format(k.name, attachment.trigger_key)::name, ('bayes.' || k.routine)::regproc, k.mode::"char",
           format('CREATE OR REPLACE TRIGGER %I %s ON %s %s EXECUTE FUNCTION bayes.%I(%L, %L)',
                  format(k.name, attachment.trigger_key), k.event, r.relation, k.clause, k.routine,
                  attachment.trigger_key, m.name)
    FROM (
        SELECT * FROM training WHERE attachment.label_column IS NOT NULL
        UNION ALL SELECT * FROM prediction WHERE bayes._list_target_columns(attachment) <> '{}'
    ) AS k, bayes._models AS m, unnest(coalesce(
        CASE WHEN k.routine = '_on_truncate' THEN attachment.leaves END, ARRAY[attachment.source])) AS r (relation)
    WHERE m.id = attachment.model_id AND attachment.active AND attachment.trigger_key > 0
$$;

-- Returns pg_bayes's triggers on the relations, without the clones that PostgreSQL makes for partitions.
CREATE OR REPLACE FUNCTION bayes._list_existing_triggers(relations regclass[])
RETURNS TABLE (relation regclass, name name, routine regproc, mode "char", trigger_key text)
LANGUAGE sql STABLE AS $$
    SELECT t.tgrelid::regclass, t.tgname, t.tgfoid::regproc, t.tgenabled,
           split_part(encode(t.tgargs, 'escape'), E'\\000', 1)
    FROM pg_catalog.pg_trigger AS t JOIN pg_catalog.pg_proc AS p ON p.oid = t.tgfoid
    WHERE t.tgrelid = ANY (relations) AND t.tgparentid = 0 AND p.pronamespace = 'bayes'::regnamespace
$$;

-- Returns false while a restore has yet to create the attachment's triggers, or has dropped them.
CREATE OR REPLACE FUNCTION bayes._has_triggers(attachment bayes._attachments) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT EXISTS (
        SELECT FROM bayes._list_existing_triggers(ARRAY[attachment.source]) AS t
        WHERE t.trigger_key = attachment.trigger_key::text)
$$;

-- ALTER TABLE fails while the transaction has deferred events on the table. Unless the table is subscribed,
-- that is ignored: its next ALTER TABLE, or the subscription's DDL, sets the modes.
CREATE OR REPLACE FUNCTION bayes._format_mode_change(relation regclass, names name[], modes "char"[]) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN EXISTS (SELECT FROM pg_catalog.pg_subscription_rel AS s WHERE s.srrelid = relation) THEN c.command
                ELSE format('DO %L', format('BEGIN %s; EXCEPTION WHEN object_in_use THEN NULL; END', c.command)) END
    FROM (
        SELECT format('ALTER TABLE %s %s', relation, string_agg(
            format('ENABLE %s TRIGGER %I', CASE t.mode WHEN 'A' THEN 'ALWAYS' ELSE 'REPLICA' END, t.name), ', '))
        FROM unnest(names, modes) AS t (name, mode)
    ) AS c (command)
$$;

-- Returns the statements that restore the modes that ENABLE TRIGGER has reset on the relations.
CREATE OR REPLACE FUNCTION bayes._plan_mode_changes(attachment bayes._attachments, relations regclass[])
RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT ARRAY(
        SELECT bayes._format_mode_change(t.tgrelid, array_agg(n.name), array_agg(n.mode))
        FROM (SELECT DISTINCT r.name, r.mode FROM bayes._list_required_triggers(attachment) AS r) AS n
        JOIN pg_catalog.pg_trigger AS t ON t.tgname = n.name
        WHERE t.tgrelid = ANY (relations) AND t.tgrelid = ANY (attachment.source || attachment.leaves)
          AND t.tgenabled = 'O' AND n.mode <> 'O'
        GROUP BY t.tgrelid)
$$;

-- Returns the statements that turn the existing triggers into those that the attachment requires.
-- Replacing a trigger, unlike dropping it, does not block the table's readers.
CREATE OR REPLACE FUNCTION bayes._plan_trigger_changes(
    attachment bayes._attachments, old_leaves regclass[], recreate boolean
)
RETURNS text[]
LANGUAGE sql STABLE AS $$
    WITH present AS (
        SELECT t.* FROM bayes._list_existing_triggers(attachment.source || attachment.leaves || old_leaves) AS t
        WHERE t.trigger_key = attachment.trigger_key::text
    ), required AS (
        SELECT n.*, p.mode AS present_mode, recreate OR p.name IS NULL AS is_created
        FROM bayes._list_required_triggers(attachment) AS n LEFT JOIN present AS p USING (relation, name, routine)
    )
    SELECT ARRAY(SELECT format('DROP TRIGGER %I ON %s', p.name, p.relation) FROM present AS p
                 WHERE (p.relation, p.name, p.routine) NOT IN (SELECT n.relation, n.name, n.routine FROM required AS n))
        || ARRAY(SELECT n.definition FROM required AS n WHERE n.is_created)
        || ARRAY(SELECT bayes._format_mode_change(n.relation, array_agg(n.name), array_agg(n.mode)) FROM required AS n
                 WHERE n.mode <> 'O' AND (n.is_created OR n.present_mode = 'O') GROUP BY n.relation)
$$;

-- Dropping a trigger runs no user's code, so the model's manager need not own the table.
CREATE OR REPLACE FUNCTION bayes._deactivate_attachment(attachment bayes._attachments) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    attachment.active := false;
    UPDATE bayes._attachments AS a SET is_enabled = false, leaf_names = NULL
    WHERE (a.model_id, a.id) = (attachment.model_id, attachment.id);
    PERFORM bayes._execute_statements(bayes._plan_trigger_changes(attachment, NULL, true));
END
$$;

-- A trigger's argument has the model's name for the warning that it is missing. Only the table's owner can
-- change that, so after a rename the trigger's comment, which a dump of the schema includes, overrides it.
CREATE OR REPLACE FUNCTION bayes._on_model_rename() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM bayes._execute_statements(ARRAY(
        SELECT format('COMMENT ON TRIGGER %I ON %s IS %L', t.name, t.relation, new.name)
        FROM bayes._attachments AS a, bayes._list_existing_triggers(a.source || a.leaves) AS t
        WHERE a.model_id = new.id AND a.active AND t.trigger_key = a.trigger_key::text));
    RETURN NULL;
END
$$;

CREATE OR REPLACE TRIGGER comment_triggers AFTER UPDATE OF name ON bayes._models
FOR EACH ROW EXECUTE FUNCTION bayes._on_model_rename();
