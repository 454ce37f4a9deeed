-- The event triggers, which keep attachments valid while their tables are altered, partitioned and dropped.
--
-- A definer function handles each event. DDL and table scans must run as the command's role, so it leaves
-- them in bayes._planned_statements, for the trigger that follows. Other DDL needs no privilege in this schema.

-- PostgreSQL rejects a type change of a column that a trigger names, and at this event it does not tell the
-- command's table. So the command's text is searched, and those triggers are dropped until its end. If the
-- text is not available, as in a function of the language SQL, PostgreSQL's error remains.
CREATE OR REPLACE FUNCTION bayes._on_alter_table() RETURNS event_trigger
LANGUAGE plpgsql AS $$
DECLARE
    identifier CONSTANT pg_catalog.text := E'(?:"(?:[^"]|"")+"|[^[:space:][:punct:]]|[_$])+';
    command pg_catalog.text;
    tables pg_catalog.oid[];
    dropped pg_catalog.record;
BEGIN
    GET DIAGNOSTICS command = PG_CONTEXT;
    IF command ~ '_execute_statements|_on_planned_statements' THEN
        RETURN;
    END IF;
    -- The copy without literals is for a command that has a semicolon or a comment marker in one.
    command := pg_catalog.concat_ws(
        E'\n;', command, pg_catalog.current_query(),
        pg_catalog.regexp_replace(pg_catalog.current_query(), '''[^'']*''', '', 'g'));
    IF command !~* E'\\mtype\\M' THEN
        RETURN;
    END IF;
    WITH RECURSIVE tree (relation) AS (
        SELECT pg_catalog.to_regclass(m[1])::pg_catalog.oid
        FROM pg_catalog.regexp_matches(
            pg_catalog.regexp_replace(command, E'--[^\\n]*|/[*](?:[^*]|[*](?!/))*[*]/', ' ', 'g'),
            pg_catalog.format(
                E'\\malter\\s+table\\s+(?:if\\s+exists\\s+)?(?:only\\M[\\s(]*)?(%1$s(?:\\s*[.]\\s*%1$s)*)'
                '[^;]*\\malter\\s+(?:column\\s+)?%1$s\\s+(?:set\\s+data\\s+)?type\\M', identifier), 'gi') AS m
        UNION
        SELECT i.inhrelid FROM tree JOIN pg_catalog.pg_inherits AS i ON i.inhparent = tree.relation
    )
    SELECT pg_catalog.array_agg(c.oid) INTO tables FROM tree JOIN pg_catalog.pg_class AS c ON c.oid = tree.relation
    WHERE pg_catalog.pg_has_role(c.relowner, 'USAGE');
    FOR dropped IN
        SELECT t.tgname, t.tgrelid::pg_catalog.regclass FROM pg_catalog.pg_trigger AS t
        JOIN pg_catalog.pg_proc AS p ON p.oid = t.tgfoid JOIN pg_catalog.pg_namespace AS n ON n.oid = p.pronamespace
        WHERE t.tgrelid = ANY (tables) AND t.tgparentid = 0 AND n.nspname = 'bayes'
          AND t.tgname ~ '_(update|new_doc|set_null)$'
    LOOP
        -- Dropping a trigger locks the partitions first, which could deadlock with a writer. ALTER TABLE does not.
        EXECUTE pg_catalog.format('LOCK TABLE %s', dropped.tgrelid);
        EXECUTE pg_catalog.format('DROP TRIGGER %I ON %s', dropped.tgname, dropped.tgrelid);
    END LOOP;
    PERFORM pg_catalog.set_config('bayes._retyped_tables', tables::pg_catalog.text, true);
EXCEPTION WHEN insufficient_privilege OR syntax_error OR invalid_name OR feature_not_supported THEN
    -- The text names no table that this role can look up, which is for the command itself to report.
    RETURN;
END
$$;

CREATE OR REPLACE FUNCTION bayes._on_table_rewrite() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM set_config('bayes._rewritten_tables', (
        bayes._read_oid_setting('bayes._rewritten_tables') || pg_event_trigger_table_rewrite_oid())::text, true);
END
$$;

-- ALTER TABLE names the parent even when it is a child that changes, and the other way round.
CREATE OR REPLACE FUNCTION bayes._list_related_tables(tables oid[]) RETURNS oid[]
LANGUAGE sql STABLE AS $$
    SELECT tables || ARRAY(
        SELECT r.relative FROM unnest(tables) AS c, LATERAL (
            SELECT pg_partition_ancestors(c)::oid
            UNION ALL SELECT i.inhparent FROM pg_catalog.pg_inherits AS i WHERE i.inhrelid = c
            UNION ALL SELECT i.inhrelid FROM pg_catalog.pg_inherits AS i WHERE i.inhparent = c
            UNION ALL SELECT t.oid FROM pg_catalog.pg_class AS t, pg_catalog.pg_class AS s
                      WHERE s.oid = c AND s.relkind = 'c' AND t.reloftype = s.reltype
        ) AS r (relative))
$$;

CREATE OR REPLACE FUNCTION bayes._warn_disabled_triggers(attachment bayes._attachments, tables oid[]) RETURNS void
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF EXISTS (
        SELECT FROM pg_catalog.pg_trigger AS t
        WHERE t.tgrelid = ANY (tables) AND starts_with(t.tgname, format('bayes_%s_', attachment.trigger_key))
          AND t.tgenabled = 'D' AND age(t.xmin) <= 0
    ) THEN
        RAISE WARNING 'a model does not follow table % while its triggers are disabled', attachment.source
        USING HINT = 'If you change its rows, call bayes.rebuild afterwards.';
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION bayes._on_ddl() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    named pg_catalog.oid[];
    changed pg_catalog.oid[];
    new_name pg_catalog.name;
    stored bayes._attachments;
    statements pg_catalog.text[] := '{}';
    callers pg_catalog.text;
BEGIN
    -- pg_bayes itself only sets the modes of triggers, with a command for each partition.
    GET DIAGNOSTICS callers = PG_CONTEXT;
    IF callers ~ 'ENABLE (ALWAYS|REPLICA) TRIGGER.*bayes[.]_(execute|on_planned)_statements' THEN
        PERFORM set_config('bayes._planned_statements', '{}', true);
        RETURN;
    END IF;
    SELECT array_agg(coalesce(i.indrelid, c.objid)), min(a.attname) INTO named, new_name
    FROM pg_event_trigger_ddl_commands() AS c
    LEFT JOIN pg_catalog.pg_index AS i ON i.indexrelid = c.objid
    LEFT JOIN pg_catalog.pg_attribute AS a ON (a.attrelid, a.attnum) = (c.objid, c.objsubid)
    WHERE c.classid = 'pg_class'::regclass;
    IF tg_tag LIKE '% SUBSCRIPTION' THEN
        named := ARRAY(SELECT s.srrelid FROM pg_catalog.pg_subscription_rel AS s);
    END IF;
    changed := bayes._list_related_tables(named) || bayes._read_oid_setting('bayes._retyped_tables');
    UPDATE bayes._attachments AS a SET source_name = a.source::text, leaf_names = a.leaves::text[]
    WHERE (tg_tag IN ('ALTER SCHEMA', 'ALTER EXTENSION') OR (a.source || a.leaves)::oid[] && changed)
      AND (a.source_name, a.leaf_names) IS DISTINCT FROM (a.source::text, a.leaves::text[]) AND a.source IS NOT NULL;
    FOR stored IN
        SELECT * FROM bayes._attachments AS a
        WHERE a.active AND (
            a.source = ANY (changed) OR a.leaves IS NOT NULL
                AND changed && ARRAY(SELECT pg_partition_ancestors(a.source)::oid)
            OR tg_tag = 'ALTER TYPE' AND a.enum_values <> bayes._list_enum_values(a))
    LOOP
        PERFORM bayes._load_engine(), bayes._warn_disabled_triggers(stored, named);
        statements := statements || bayes._plan_mode_changes(stored, named)
            || bayes._refresh_attachment(stored, new_name, '{}');
    END LOOP;
    PERFORM set_config('bayes._retyped_tables', '', true), set_config('bayes._rewritten_tables', '', true),
            set_config('bayes._planned_statements', statements::text, true);
END
$$;

-- The rows' text is gone, so their records remain, as manual training.
CREATE OR REPLACE FUNCTION bayes._forget_dropped_table(attachment bayes._attachments) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE bayes._attachments AS a
    SET is_enabled = false, source_name = NULL, leaf_names = NULL, former_names = a.former_names || a.source_name
    WHERE (a.model_id, a.id) = (attachment.model_id, attachment.id);
    IF attachment.active THEN
        RAISE WARNING 'dropped table % was attached to model "%"', attachment.source_name,
            (SELECT m.name FROM bayes._models AS m WHERE m.id = attachment.model_id)
        USING HINT = 'The model keeps the rows that it has learnt, until you attach a table of that name in its place.';
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION bayes._on_drop() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tables pg_catalog.oid[];
    altered_tables pg_catalog.oid[];
    stored pg_catalog.record;
    statements pg_catalog.text[] := '{}';
BEGIN
    SELECT array_agg(d.objid) FILTER (WHERE d.objsubid = 0), array_agg(d.objid) FILTER (WHERE d.objsubid > 0)
    INTO tables, altered_tables FROM pg_event_trigger_dropped_objects() AS d
    WHERE d.object_type IN ('table', 'table column') AND NOT d.is_temporary;
    -- Most drops are of no table, and dropping pg_bayes's own objects must not use them.
    IF num_nonnulls(tables, altered_tables) > 0 THEN
        PERFORM bayes._forget_dropped_table(a) FROM bayes._attachments AS a WHERE a.source = ANY (tables);
        FOR stored IN
            SELECT a AS attachment, a.source FROM bayes._attachments AS a
            WHERE a.active AND (a.source = ANY (altered_tables) OR a.leaves::oid[] && tables)
        LOOP
            PERFORM bayes._load_engine();
            statements := statements || bayes._refresh_attachment(stored.attachment, NULL, ARRAY(
                SELECT d.address_names[3]::name FROM pg_event_trigger_dropped_objects() AS d
                WHERE d.object_type = 'table column' AND d.objid = stored.source));
        END LOOP;
    END IF;
    PERFORM set_config('bayes._planned_statements', statements::text, true);
END
$$;

-- Fires after _on_ddl and _on_drop, which always overwrite the setting.
CREATE OR REPLACE FUNCTION bayes._on_planned_statements() RETURNS event_trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    statements CONSTANT pg_catalog.text[] := current_setting('bayes._planned_statements');
    statement pg_catalog.text;
BEGIN
    FOREACH statement IN ARRAY statements LOOP
        EXECUTE statement;
    END LOOP;
END
$$;

-- PostgreSQL lets ALTER VIEW and similar commands rename a table or its column. Triggers of one event fire in
-- name order. They are ENABLE ALWAYS, as migrations often run with session_replication_role = replica.
CREATE OR REPLACE FUNCTION bayes._create_event_triggers() RETURNS void
LANGUAGE sql AS $$
    SELECT bayes._execute_statements(ARRAY(
        SELECT format(
            'CREATE EVENT TRIGGER %1$I ON %2$s %3$s EXECUTE FUNCTION bayes.%4$I();
             ALTER EVENT TRIGGER %1$I ENABLE ALWAYS',
            t.name, t.event, 'WHEN TAG IN (' || t.tags || ')', t.routine)
        FROM concat(
            '''ALTER TABLE'', ''ALTER TYPE'', ''ALTER VIEW'', ''ALTER MATERIALIZED VIEW'', ''ALTER FOREIGN TABLE'', ',
            '''ALTER INDEX'', ''ALTER SCHEMA'', ''ALTER EXTENSION'', ''ALTER SUBSCRIPTION'', ''CREATE SUBSCRIPTION'', ',
            '''CREATE TABLE'', ''CREATE FOREIGN TABLE'', ''CREATE INDEX'', ''CREATE SCHEMA'''
        ) AS end_tags, LATERAL (VALUES
            ('bayes_follows_types', 'ddl_command_start', quote_literal('ALTER TABLE'), '_on_alter_table'),
            ('bayes_follows_rewrites', 'table_rewrite', NULL, '_on_table_rewrite'),
            ('bayes_follows_ddl', 'ddl_command_end', end_tags, '_on_ddl'),
            ('bayes_follows_ddl_as_caller', 'ddl_command_end', end_tags, '_on_planned_statements'),
            ('bayes_follows_drops', 'sql_drop', NULL, '_on_drop'),
            ('bayes_follows_drops_as_caller', 'sql_drop', NULL, '_on_planned_statements')
        ) AS t (name, event, tags, routine)))
$$;
