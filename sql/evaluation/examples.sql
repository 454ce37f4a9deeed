-- Reads labelled rows for evaluation: those of a query, of the attached tables, or of both. They are read
-- as the caller, and passed to a definer function in batches.

-- Returns an expression for the row's primary key as text, which is NULL if the table has none.
CREATE OR REPLACE FUNCTION bayes._format_key_expression(source regclass) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format(
        CASE count(*) WHEN 0 THEN 'NULL::text' WHEN 1 THEN 'concat(%s)' ELSE 'concat(ROW(%s))' END,
        string_agg(quote_ident(a.attname), ', ' ORDER BY array_position(c.conkey, a.attnum)))
    FROM pg_catalog.pg_constraint AS c
    JOIN pg_catalog.pg_attribute AS a ON a.attrelid = c.conrelid AND a.attnum = ANY (c.conkey)
    WHERE c.conrelid = source AND c.contype = 'p'
$$;

CREATE OR REPLACE FUNCTION bayes._build_examples_query(model text, caller bayes._caller) RETURNS text
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._get_authorized_model(model, caller, 'read');
    attachment bayes._attachments;
    queries pg_catalog.text[];
BEGIN
    FOR attachment IN
        SELECT * FROM bayes._attachments AS a
        WHERE a.model_id = model_row.id AND a.active AND a.label_column IS NOT NULL ORDER BY a.source
    LOOP
        attachment.rows_query := format(
            'SELECT %s, %s', bayes._format_key_expression(
                attachment.source), substr(attachment.rows_query, length('SELECT ')));
        queries := queries || format(
            'SELECT e.doc COLLATE "C", e.label COLLATE "C", e.weight, e.id COLLATE "C", %s::oid
             FROM (%s) AS e (id, doc, label, weight) WHERE e.label IS NOT NULL',
            attachment.source::oid, bayes._build_table_query(attachment, attachment.source));
    END LOOP;
    IF queries IS NULL THEN
        PERFORM bayes._raise_error(
            '55000', format('model "%s" learns from no attached table, and no query was given', model),
            'Pass one such as ''SELECT body, team FROM tickets''.');
    END IF;
    RETURN array_to_string(queries, ' UNION ALL ');
END
$$;

CREATE OR REPLACE FUNCTION bayes._check_example_types(
    model text, caller bayes._caller, doc_type regtype, label_type regtype
) RETURNS boolean
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT bayes._check_types(m, doc_type, label_type) FROM bayes._get_authorized_model(model, caller, 'read') AS m
$$;

-- Selects about `bytes` of the rows, spread over them all. Equal input gives an equal sample.
CREATE OR REPLACE FUNCTION bayes._build_sample_query(examples text, bytes bigint) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN bytes IS NULL THEN examples ELSE format(
        'SELECT e.doc, e.label, e.weight, e.id, e.source
         FROM (SELECT e.*, pg_catalog.row_number() OVER () AS index
             FROM (%1$s) AS e (doc, label, weight, id, source)) AS e
         WHERE (pg_catalog.hashint8(e.index) & 2147483647) / 2147483648::float8 * (
             SELECT pg_catalog.sum(bayes._estimate_row_bytes(e.doc, e.label))::float8 FROM (%1$s) AS e (doc, label)
         ) < %2$s', examples, bytes) END
$$;

-- Opens a cursor for _read_batch. The tables' rows come before the query's. Unlike _open_cursor, this
-- is STABLE, so that the cursor has the calling statement's snapshot.
CREATE OR REPLACE FUNCTION bayes._open_examples(
    model text, query text, sample_bytes bigint DEFAULT NULL, with_tables boolean DEFAULT false,
    OUT rows refcursor, OUT doc_type regtype, OUT label_type regtype
)
LANGUAGE plpgsql STABLE SET cursor_tuple_fraction = 1 AS $$
DECLARE
    examples pg_catalog.text;
    plan pg_catalog.record;
BEGIN
    IF query IS NULL OR with_tables THEN
        examples := bayes._build_examples_query(model, current_user);
    END IF;
    IF query IS NOT NULL THEN
        plan := bayes._plan_examples(query, for_evaluation => true);
        PERFORM bayes._check_example_types(model, current_user, plan.doc_type, plan.label_type);
        SELECT plan.doc_type, plan.label_type INTO doc_type, label_type;
        examples := pg_catalog.concat_ws(
            ' UNION ALL ', examples, pg_catalog.format('SELECT e.*, NULL::oid FROM (%s) AS e', plan.examples));
    END IF;
    OPEN rows NO SCROLL FOR EXECUTE bayes._build_sample_query(examples, sample_bytes);
END
$$;

-- Returns all the examples in batches of about max_bytes. The last may be empty.
CREATE OR REPLACE FUNCTION bayes._read_examples(
    model text, query text, max_bytes bigint, sample_bytes bigint DEFAULT NULL, with_tables boolean DEFAULT false
) RETURNS SETOF bayes._batch
LANGUAGE plpgsql STABLE AS $$
DECLARE
    examples pg_catalog.record := bayes._open_examples(model, query, sample_bytes, with_tables);
    rows pg_catalog.refcursor := examples.rows;
    batch bayes._batch;
BEGIN
    WHILE batch.is_last IS NOT TRUE LOOP
        batch := bayes._read_batch(rows, max_bytes, examples.doc_type, examples.label_type);
        RETURN NEXT batch;
    END LOOP;
    CLOSE rows;
END
$$;

CREATE OR REPLACE FUNCTION bayes._read_sample(model text, query text, bytes bigint, with_tables boolean)
RETURNS bayes._batch
LANGUAGE sql STABLE AS $$
    SELECT * FROM bayes._read_examples(model, query, 9223372036854775807, bytes, with_tables)
$$;

-- Returns a batch as training would take it. A query's invalid row raises an error, and a table's is skipped.
CREATE OR REPLACE FUNCTION bayes._validate_batch(
    model bayes._models, batch bayes._batch,
    OUT ids text[], OUT docs text[], OUT doc_types oid[], OUT labels text[], OUT weights float8[],
    OUT table_row_count integer
)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    first_query_index integer := array_position(batch.sources, NULL);
    query_weights pg_catalog.float8[] := array_replace(batch.weights[first_query_index:], NULL, 1::float8);
BEGIN
    IF first_query_index IS DISTINCT FROM 1 THEN
        SELECT array_agg(e.id), array_agg(bayes._prepare_row_doc(a, e.doc)), array_agg(a.doc_type::oid),
               array_agg(bayes._prepare_row_label(model, a, e.label)), array_agg(e.weight)
        INTO ids, docs, doc_types, labels, weights
        FROM bayes._attachments AS a, LATERAL (
            SELECT * FROM (
                SELECT unnest(batch.ids), unnest(batch.docs), unnest(batch.labels), unnest(batch.weights),
                       unnest(batch.sources)
            ) AS u (id, doc, label, weight, source) WHERE u.source = a.source::oid OFFSET 0
        ) AS e
        WHERE a.model_id = model.id AND a.active AND bayes._get_row_error(model, e.doc, e.label, e.weight) IS NULL;
    END IF;
    table_row_count := coalesce(cardinality(docs), 0);
    IF first_query_index IS NOT NULL AND bayes._check_types(model, batch.doc_type, batch.label_type) THEN
        ids := ids || batch.ids[first_query_index:];
        docs := docs || batch.docs[first_query_index:];
        weights := weights || batch.weights[first_query_index:];
        doc_types := doc_types || array_fill(
            bayes._get_engine_doc_type(batch.doc_type)::oid, ARRAY[cardinality(query_weights)]);
        labels := labels || CASE
            WHEN model.multilabel THEN bayes._validate_label_sets(model, batch.labels[first_query_index:],
                batch.label_type, query_weights)
            WHEN bayes._check_examples(batch.labels[first_query_index:], query_weights)
                THEN batch.labels[first_query_index:] END;
    END IF;
END
$$;
