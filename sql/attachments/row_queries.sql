-- Builds the SQL that reads examples from the rows of an attached table.
--
-- Triggers run with the extension's privileges, while casts, operators and to_json can run a table owner's
-- code. So a value is read only through its type's output function, which concat calls, and is then
-- handled as text. Columns are unqualified, because r.name could call a function.

CREATE OR REPLACE FUNCTION bayes._format_column_text(name name) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format('CASE WHEN %1$I IS NOT NULL THEN concat(%1$I) END', name)
$$;

-- A weight outside the range of float8 is an invalid weight too, and must not raise an error.
CREATE OR REPLACE FUNCTION bayes._parse_weight(given text, type regtype) RETURNS float8
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN CASE
        WHEN given = '' THEN NULL
        WHEN type = 'float4'::regtype THEN given::float4::float8
        WHEN pg_catalog.abs(given::numeric) < 1e-300 THEN 0
        WHEN pg_catalog.abs(given::numeric) BETWEEN 1e300 AND 'Infinity' THEN 'Infinity'
        ELSE given::float8
    END;
END
$$;

CREATE OR REPLACE FUNCTION bayes._is_built_in_type(type regtype) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN type::oid < 10000 THEN true
                ELSE bayes._get_base_type(coalesce(bayes._get_element_type(type), type))::oid < 10000 END
$$;

-- Returns one field of a row. The result must be the same in whichever session later deletes the row.
CREATE OR REPLACE FUNCTION bayes._format_field_json(value anyelement) RETURNS json
LANGUAGE plpgsql STABLE
SET TimeZone = 'UTC' SET DateStyle = 'ISO' SET IntervalStyle = 'postgres' SET bytea_output = 'hex' AS $$
BEGIN
    RETURN CASE
        WHEN bayes._is_built_in_type(pg_typeof(value)) THEN to_json(value)
        WHEN num_nulls(value) = 1 THEN NULL
        WHEN bayes._get_element_type(pg_typeof(value)) IS NOT NULL THEN to_json(concat(value)::text[])
        ELSE to_json(concat(value))
    END;
END
$$;

CREATE OR REPLACE FUNCTION bayes._format_column_list(pattern text, separator text, columns name[]) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT string_agg(format(pattern, c), separator) FROM unnest(columns) AS c
$$;

-- Cuts a text to the characters that the model reads, before a long one is copied from call to call.
CREATE OR REPLACE FUNCTION bayes._format_text_prefix(attachment bayes._attachments, expression text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT coalesce((
        SELECT format('left(%s, %s)', expression, (m.settings -> 'max_length')::integer) FROM bayes._models AS m
        WHERE m.id = attachment.model_id AND attachment.doc_type = 'text'::regtype AND m.settings ->> 'format' = 'text'
          AND (m.settings -> 'max_length')::integer < 4194304 AND getdatabaseencoding() = 'UTF8'
    ), expression)
$$;

CREATE OR REPLACE FUNCTION bayes._format_doc_expression(attachment bayes._attachments) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN attachment.fields IS NULL THEN bayes._format_column_text(attachment.doc_column) ELSE format(
        '(SELECT row_to_json(f.*)::text FROM (SELECT %s) AS f)',
        bayes._format_column_list('bayes._format_field_json(%1$I) AS %1$I', ', ', attachment.fields)) END
$$;

-- Returns a SELECT of doc, label and weight from the relation _bayes_rows. An unlabelled row has a NULL label.
CREATE OR REPLACE FUNCTION bayes._build_rows_query(attachment bayes._attachments, extra_columns text DEFAULT '')
RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    label pg_catalog.text := bayes._format_column_text(attachment.label_column);
BEGIN
    IF attachment.label_type = 'boolean'::regtype THEN
        label := label || '::boolean::text';
    ELSIF attachment.label_type = 'bpchar'::regtype THEN
        label := format('rtrim(%s)', label);
    END IF;
    IF attachment.only_if IS NOT NULL THEN
        label := format('CASE WHEN concat(%I) = ''t'' THEN %s END', attachment.only_if, label);
    END IF;
    RETURN format(
        'SELECT %s, %s, %s%s FROM _bayes_rows',
        CASE WHEN attachment.fields IS NULL
             THEN bayes._format_text_prefix(attachment, format('concat(%I)', attachment.doc_column))
             ELSE bayes._format_doc_expression(attachment) END,
        label,
        CASE WHEN attachment.weight_column IS NULL THEN 'float8 ''1'''
             ELSE format('bayes._parse_weight(concat(%1$I), pg_typeof(%1$I))', attachment.weight_column) END,
        extra_columns)
        || CASE WHEN attachment.fields IS NULL THEN format(' WHERE %I IS NOT NULL', attachment.doc_column) ELSE '' END;
END
$$;

-- Returns the attachment's rows_query with _bayes_rows defined as `query`.
CREATE OR REPLACE FUNCTION bayes._bind_rows_query(attachment bayes._attachments, query text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format('WITH _bayes_rows AS (%s) %s', query, attachment.rows_query)
$$;

-- With version_filter, a condition on system columns, a fourth column identifies the row version.
CREATE OR REPLACE FUNCTION bayes._build_table_query(
    attachment bayes._attachments, relation regclass, version_filter text DEFAULT NULL
) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    target CONSTANT pg_catalog.text := (
        SELECT concat(CASE WHEN c.relkind <> 'p' THEN 'ONLY ' END, relation) FROM pg_catalog.pg_class AS c
        WHERE c.oid = relation);
BEGIN
    IF version_filter IS NULL THEN
        RETURN bayes._bind_rows_query(attachment, 'TABLE ' || target);
    END IF;
    attachment.rows_query := bayes._build_rows_query(attachment, ', _bayes_version');
    RETURN bayes._bind_rows_query(attachment, format(
        'SELECT *, concat(tableoid, ctid) AS _bayes_version FROM %s WHERE %s', target, version_filter));
END
$$;
