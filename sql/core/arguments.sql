-- Converts documents, and validates the types of documents and labels. Nothing here reads a model's tables.

-- A row's tokens must not depend on the session's output settings.
CREATE OR REPLACE FUNCTION bayes._format_canonical_json(doc anyelement) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE COST 1
SET TimeZone = 'UTC' SET DateStyle = 'ISO' SET IntervalStyle = 'postgres' SET bytea_output = 'hex'
SET extra_float_digits = 1 AS $$
BEGIN
    RETURN pg_catalog.to_json(doc);
END
$$;

-- Returns a document as the engine takes it. This can run a user's casts, so no definer function calls it.
CREATE OR REPLACE FUNCTION bayes._format_doc(doc anycompatible) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE pg_catalog.pg_typeof(doc)
        WHEN 'pg_catalog.text'::regtype THEN doc::text
        WHEN 'pg_catalog.varchar'::regtype THEN doc::text
        ELSE CASE WHEN pg_catalog.pg_typeof(doc) = ANY (
                      '{pg_catalog.jsonb,pg_catalog.json,pg_catalog.text[]}'::pg_catalog.regtype[])
                  THEN pg_catalog.to_json(doc)::text ELSE bayes._format_canonical_json(doc) END
    END
$$;

-- Resolves domains.
CREATE OR REPLACE FUNCTION bayes._get_base_type(given regtype) RETURNS regtype
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    base pg_catalog.oid := (SELECT t.typbasetype FROM pg_catalog.pg_type AS t WHERE t.oid = given);
BEGIN
    RETURN CASE WHEN base <> 0 THEN bayes._get_base_type(base) ELSE given END;
END
$$;

-- Returns the element type of an array type, or else NULL.
CREATE OR REPLACE FUNCTION bayes._get_element_type(given regtype) RETURNS regtype
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    base pg_catalog.oid := bayes._get_base_type(given);
BEGIN
    RETURN (SELECT t.typelem FROM pg_catalog.pg_type AS t WHERE t.oid = base AND t.typcategory = 'A');
END
$$;

-- Returns the type to tell the engine, which would treat a domain over JSON as a row.
CREATE OR REPLACE FUNCTION bayes._get_engine_doc_type(doc_type regtype) RETURNS regtype
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN doc_type = ANY ('{text,jsonb,json}'::regtype[]) THEN doc_type
                WHEN bayes._get_base_type(doc_type) = ANY ('{jsonb,json}'::regtype[]) THEN 'jsonb'::regtype
                ELSE doc_type END
$$;

CREATE OR REPLACE FUNCTION bayes._check_doc_type(doc_type regtype) RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF NOT EXISTS (
        SELECT FROM pg_catalog.pg_type AS t
        WHERE t.oid = coalesce(bayes._get_element_type(doc_type), doc_type) AND t.typcategory = 'S'
    ) THEN
        PERFORM bayes._raise_error(
            '22023', format('a document cannot be of type %s', doc_type),
            'Pass text, or its tokens as text[]. A row or jsonb needs a model with fields.');
    END IF;
END
$$;

-- A model with fields takes a row, JSON, or text that contains JSON.
CREATE OR REPLACE FUNCTION bayes._check_record_type(doc_type regtype) RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF bayes._get_base_type(doc_type) <> ALL ('{jsonb,json,record}'::regtype[]) AND NOT EXISTS (
        SELECT FROM pg_catalog.pg_type AS t WHERE t.oid = doc_type AND t.typcategory IN ('C', 'S')
    ) THEN
        PERFORM bayes._raise_error(
            '22023', format('the model has fields, so a document cannot be of type %s', doc_type),
            'Pass a jsonb object or a whole row.');
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION bayes._check_label_type(label_type regtype) RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF NOT EXISTS (
        SELECT FROM pg_catalog.pg_type AS t WHERE t.oid = label_type AND t.typcategory IN ('S', 'B', 'E')
    ) AND bayes._get_base_type(label_type) <> ALL ('{int2,int4,int8}'::regtype[]) THEN
        PERFORM bayes._raise_error(
            '22023', format('a label cannot be of type %s', label_type),
            'Pass text, an integer, a boolean or an enum. An array needs a multi-label model.');
    END IF;
END
$$;

-- A multi-label model takes an array of labels, or an array literal as text.
CREATE OR REPLACE FUNCTION bayes._check_label_array_type(label_type regtype) RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF bayes._get_element_type(label_type) IS NOT NULL THEN
        PERFORM bayes._check_label_type(bayes._get_element_type(label_type));
    ELSIF bayes._get_base_type(label_type) <> ALL ('{text,varchar}'::regtype[]) THEN
        PERFORM bayes._raise_error(
            '22023', format('the model is multi-label, so its labels cannot be of type %s', label_type),
            'Pass an array of text, integers, booleans or enums.');
    END IF;
END
$$;

-- Returns true or raises an error. Plain text, the usual case, needs no catalog lookup.
CREATE OR REPLACE FUNCTION bayes._check_types(model bayes._models, doc_type regtype, label_type regtype)
RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN doc_type = 'text'::regtype THEN true
                WHEN model.fields IS NULL THEN bayes._check_doc_type(doc_type) IS NOT NULL
                ELSE bayes._check_record_type(doc_type) IS NOT NULL END
       AND CASE WHEN label_type = 'text'::regtype THEN true
                WHEN model.multilabel THEN bayes._check_label_array_type(label_type) IS NOT NULL
                ELSE bayes._check_label_type(label_type) IS NOT NULL END
$$;

-- Returns true, or raises the error of an invalid label or weight.
CREATE OR REPLACE FUNCTION bayes._check_examples(labels text[], weights float8[])
RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF cardinality(labels) > 1 OR bayes._get_example_error(labels[1], weights[1]) IS NOT NULL THEN
        PERFORM bayes._raise_if_error(bayes._get_example_error(e.label, e.weight))
        FROM (SELECT DISTINCT unnest(labels) COLLATE "C" AS label, unnest(weights) AS weight) AS e;
    END IF;
    RETURN true;
END
$$;
