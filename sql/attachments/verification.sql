-- Sets a prediction to NULL if a foreign key, an index expression or a generated column would reject it.
-- Checking can run a table owner's code, so it is done as the writer, by a trigger after the predicting one.

-- Returns the foreign keys on the column, and a SELECT list for each expression that is computed from it.
CREATE OR REPLACE FUNCTION bayes._list_prediction_checks(relation regclass, target name)
RETURNS TABLE (foreign_key oid, expressions text, predicate text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH target_column AS (
        SELECT a.attnum, format('%%:varattno %s %%', a.attnum) AS pattern FROM pg_attribute AS a
        WHERE a.attrelid = relation AND a.attname = target
    )
    -- A key that references a partitioned table has a child constraint for each partition of that table.
    SELECT c.oid, NULL, NULL FROM target_column AS t, pg_constraint AS c
    WHERE c.conrelid = relation AND c.contype = 'f' AND c.conkey = ARRAY[t.attnum]
      AND NOT EXISTS (SELECT FROM pg_constraint AS p WHERE p.oid = c.conparentid AND p.conrelid = relation)
    UNION ALL
    SELECT NULL, pg_get_expr(i.indexprs, relation), pg_get_expr(i.indpred, relation)
    FROM target_column AS t, pg_index AS i WHERE i.indrelid = relation AND concat(i.indexprs, i.indpred) LIKE t.pattern
    UNION ALL
    SELECT NULL, pg_get_expr(d.adbin, relation), NULL
    FROM target_column AS t, pg_attrdef AS d WHERE d.adrelid = relation AND d.adbin::text LIKE t.pattern
$$;

-- Returns whether the foreign key's table has the value. The row is locked if the current role may do so.
CREATE OR REPLACE FUNCTION bayes._has_referenced_row(foreign_key oid, value text) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    referenced pg_catalog.record;
    is_found boolean;
BEGIN
    SELECT c.confrelid::regclass AS relation, has_column_privilege(c.confrelid, a.attnum, 'SELECT') AS is_readable,
           format('SELECT true FROM %s %s WHERE %I OPERATOR(%s.%s) %L %s',
                  CASE WHEN t.relkind <> 'p' THEN 'ONLY' END, c.confrelid::regclass, a.attname,
                  o.oprnamespace::regnamespace, o.oprname, value,
                  CASE WHEN has_any_column_privilege(c.confrelid, 'UPDATE') AND NOT row_security_active(c.confrelid)
                       THEN 'FOR KEY SHARE' END) AS query
    INTO referenced
    FROM pg_constraint AS c JOIN pg_class AS t ON t.oid = c.confrelid
    JOIN pg_attribute AS a ON (a.attrelid, a.attnum) = (c.confrelid, c.confkey[1])
    JOIN pg_operator AS o ON o.oid = c.conppeqop[1]
    WHERE c.oid = foreign_key;
    IF NOT referenced.is_readable THEN
        RAISE WARNING 'pg_bayes wrote no prediction, as role % cannot read table %', current_user, referenced.relation
        USING HINT = 'Grant it SELECT on the column that the foreign key references.';
        RETURN false;
    END IF;
    EXECUTE referenced.query INTO is_found;
    RETURN is_found IS TRUE;
EXCEPTION WHEN data_exception THEN
    RETURN false;
END
$$;

-- A table that only superusers own has no untrusted code, so the predicting trigger reads it for any writer.
CREATE OR REPLACE FUNCTION bayes._is_trusted_reference(foreign_key oid) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT bool_and(r.rolsuper) FROM pg_constraint AS c
    JOIN pg_class AS t
        ON t.oid = ANY (c.confrelid || ARRAY(SELECT p.relid::oid FROM pg_partition_tree(c.confrelid) AS p))
    JOIN pg_roles AS r ON r.oid = t.relowner
    WHERE c.oid = foreign_key
$$;

-- With is_trusted, it makes only the checks that may run with the extension's privileges, and otherwise the rest.
CREATE OR REPLACE FUNCTION bayes._verify_prediction(
    table_row anyelement, relation regclass, target name, is_trusted boolean
) RETURNS anyelement
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    item pg_catalog.record;
    value pg_catalog.text;
    is_valid boolean := true;
BEGIN
    EXECUTE format('SELECT CASE WHEN %1$I IS NOT NULL THEN concat(%1$I) END FROM (SELECT ($1).*) AS r', target)
    INTO value USING table_row;
    FOR item IN
        SELECT * FROM bayes._list_prediction_checks(relation, target) AS c
        WHERE value IS NOT NULL AND (bayes._is_trusted_reference(c.foreign_key) IS TRUE) = is_trusted
    LOOP
        IF item.foreign_key IS NOT NULL THEN
            is_valid := bayes._has_referenced_row(item.foreign_key, value);
        ELSE
            BEGIN
                EXECUTE format(
                    'SELECT %s FROM (SELECT ($1).* OFFSET 0) AS r WHERE %s', item.expressions,
                    coalesce(item.predicate, 'true')) USING table_row;
            EXCEPTION WHEN data_exception OR integrity_constraint_violation OR raise_exception THEN
                is_valid := false;
            END;
        END IF;
        IF NOT is_valid THEN
            RETURN jsonb_populate_record(table_row, jsonb_build_object(target, NULL));
        END IF;
    END LOOP;
    RETURN table_row;
END
$$;

-- Fires if the predicting trigger has put the names of the columns that it filled in bayes._unverified_columns.
CREATE OR REPLACE FUNCTION bayes._on_verification() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    targets CONSTANT pg_catalog.name[] := current_setting('bayes._unverified_columns');
    target pg_catalog.name;
BEGIN
    PERFORM set_config('bayes._unverified_columns', '', true);
    FOREACH target IN ARRAY targets LOOP
        new := bayes._verify_prediction(new, tg_relid, target, false);
    END LOOP;
    RETURN new;
END
$$;
