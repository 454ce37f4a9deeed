-- Reads `query` arguments and attached tables in batches. All of it runs as the caller.

-- Returns the query in parentheses, without its semicolon. The line break ends a comment on its last line.
CREATE OR REPLACE FUNCTION bayes._format_subquery(query text, example text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    -- A semicolon that only comments follow. It may turn out to be inside a string or a comment.
    trailer CONSTANT pg_catalog.text := ';(\s|;|--[^\n]*|/\*([^*]|\*+[^*/])*\*+/)*$';
    tail pg_catalog.text := pg_catalog.substring(query, '(' || trailer || ')');
    subquery pg_catalog.text;
BEGIN
    IF query IS NULL OR query !~* '^(\s|\(|--[^\n]*\n|/\*.*\*/)*(select|with|values|table)\M' THEN
        PERFORM bayes._raise_error(
            '22023', 'the query is not a SELECT', pg_catalog.format('Pass one such as %L.', example));
    END IF;
    WHILE tail ~ '[-/]' LOOP
        subquery := pg_catalog.format(E'(%s\n)', pg_catalog.left(query, -pg_catalog.length(tail)));
        BEGIN
            -- Only the parser knows whether the statement ends there.
            EXECUTE 'SELECT WHERE false AND EXISTS ' || subquery;
            RETURN subquery;
        EXCEPTION WHEN syntax_error THEN
            tail := pg_catalog.substring(pg_catalog.substr(tail, 2), '(' || trailer || ')');
        WHEN syntax_error_or_access_rule_violation OR invalid_schema_name THEN
            -- It was parsed. The query of `sync` names the objects of another database.
            RETURN subquery;
        END;
    END LOOP;
    RETURN pg_catalog.format(E'(%s\n)', pg_catalog.rtrim(query, E'; \t\r\n'));
END
$$;

-- Returns the column names and types of a subquery without running it.
CREATE OR REPLACE FUNCTION bayes._describe_columns(source text, OUT names text[], OUT types regtype[])
LANGUAGE plpgsql AS $$
DECLARE
    -- One row of NULLs, in the query's shape. LIMIT 0 keeps the query itself from running.
    null_row pg_catalog.text := pg_catalog.format(
        'FROM (SELECT) AS one LEFT JOIN (SELECT * FROM %s AS q LIMIT 0) AS q', source);
    type_query pg_catalog.text;
BEGIN
    FOR names IN EXECUTE pg_catalog.format(
        'SELECT ARRAY(SELECT pg_catalog.json_object_keys(pg_catalog.row_to_json(r.*)))
         FROM (SELECT q.* %s ON true) AS r', null_row)
    LOOP
        SELECT pg_catalog.format(
            'SELECT ARRAY[%s]::regtype[] %s (%s) ON true',
            pg_catalog.string_agg('pg_catalog.pg_typeof(q.c' || n || ')', ','), null_row,
            pg_catalog.string_agg('c' || n, ','))
        INTO type_query FROM pg_catalog.generate_subscripts(names, 1) AS n;
    END LOOP;
    IF pg_catalog.cardinality(names) > 0 THEN
        EXECUTE type_query INTO types;
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION bayes._check_columns(names text[], types regtype[]) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    hint CONSTANT pg_catalog.text := 'Select the document, then the label, and optionally columns named weight and id.';
BEGIN
    IF cardinality(names) < 2 THEN
        PERFORM bayes._raise_error('22023', 'the query has fewer than two columns', hint);
    END IF;
    FOR index IN 3 .. cardinality(names) LOOP
        IF names[index] NOT IN ('weight', 'id') OR names[index] = ANY (names[3:index - 1]) THEN
            PERFORM bayes._raise_error('22023', format('the query has an extra column, "%s"', names[index]), hint);
        ELSIF names[index] = 'weight'
              AND bayes._get_base_type(types[index]) <> ALL ('{int2,int4,int8,float4,float8,numeric}'::regtype[]) THEN
            PERFORM bayes._raise_error(
                '22023', format('a weight cannot be of type %s', types[index]), 'Cast it to a number.');
        END IF;
    END LOOP;
END
$$;

-- Rewrites the query to select doc, label and weight as the definer functions take them.
-- With for_evaluation it also selects an id, and an omitted weight is NULL.
CREATE OR REPLACE FUNCTION bayes._plan_examples(
    query text, for_evaluation boolean DEFAULT false, OUT examples text, OUT doc_type regtype, OUT label_type regtype
)
LANGUAGE plpgsql AS $$
DECLARE
    source pg_catalog.text := bayes._format_subquery(query, 'SELECT body, team FROM tickets');
    columns pg_catalog.record;
BEGIN
    columns := bayes._describe_columns(source);
    PERFORM bayes._check_columns(columns.names, columns.types);
    doc_type := columns.types[1];
    label_type := columns.types[2];
    -- OFFSET 0 keeps the filter from computing the query's columns a second time.
    examples := pg_catalog.format(
        'SELECT bayes._format_doc(q.doc), q.label::text, (%s)::float8 %s
         FROM (SELECT * FROM %s AS q OFFSET 0) AS q (doc, label)
         WHERE pg_catalog.num_nulls(q.doc, q.label) = 0',
        CASE WHEN 'weight' = ANY (columns.names[3:]) THEN 'q.weight' WHEN for_evaluation THEN 'NULL' ELSE '1' END,
        CASE WHEN NOT for_evaluation THEN '' WHEN 'id' = ANY (columns.names[3:])
            THEN ', q.id::text' ELSE ', NULL::text' END,
        source);
END
$$;

CREATE OR REPLACE FUNCTION bayes._execute_statements(statements text[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    statement pg_catalog.text;
BEGIN
    FOREACH statement IN ARRAY statements LOOP
        EXECUTE statement;
    END LOOP;
END
$$;

-- Returns how much a row counts towards a batch's size.
CREATE OR REPLACE FUNCTION bayes._estimate_row_bytes(doc text, label text) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$
    SELECT 200::bigint + coalesce(pg_catalog.octet_length(doc), 0) + coalesce(pg_catalog.octet_length(label), 0)
$$;

CREATE OR REPLACE FUNCTION bayes._get_batch_byte_limit() RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$ SELECT 12000000::bigint $$;

-- A cursor is otherwise planned for fetching only its first rows.
CREATE OR REPLACE FUNCTION bayes._open_cursor(query text) RETURNS refcursor
LANGUAGE plpgsql SET cursor_tuple_fraction = 1 AS $$
DECLARE
    rows pg_catalog.refcursor;
BEGIN
    OPEN rows NO SCROLL FOR EXECUTE query;
    RETURN rows;
END
$$;

-- Fetches about max_bytes of rows. Their columns are doc, label, weight, id and source, or the first few.
-- Without has_weights only the first two are kept, which is faster.
-- Floats in a row must be formatted the same way in every session.
CREATE OR REPLACE FUNCTION bayes._read_batch(
    rows refcursor, max_bytes bigint, doc_type regtype DEFAULT NULL, label_type regtype DEFAULT NULL,
    has_weights boolean DEFAULT true
) RETURNS bayes._batch
LANGUAGE plpgsql STABLE SET extra_float_digits = 1 AS $$
DECLARE
    doc pg_catalog.text;
    label pg_catalog.text;
    weight pg_catalog.float8;
    id pg_catalog.text;
    source pg_catalog.oid;
    docs pg_catalog.text[] := '{}';
    labels pg_catalog.text[] := '{}';
    weights pg_catalog.float8[] := '{}';
    ids pg_catalog.text[] := '{}';
    sources pg_catalog.oid[] := '{}';
    bytes bigint := 0;
BEGIN
    LOOP
        FETCH rows INTO doc, label, weight, id, source;
        EXIT WHEN NOT FOUND;
        docs := pg_catalog.array_append(docs, doc);
        labels := pg_catalog.array_append(labels, label);
        IF has_weights THEN
            weights := pg_catalog.array_append(weights, weight);
            ids := pg_catalog.array_append(ids, id);
            sources := pg_catalog.array_append(sources, source);
        END IF;
        bytes := bytes + bayes._estimate_row_bytes(doc, label);
        EXIT WHEN bytes >= max_bytes;
    END LOOP;
    RETURN ROW(doc_type, label_type, NOT FOUND, docs, labels, weights, ids, sources);
END
$$;
