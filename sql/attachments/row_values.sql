-- Converts a row's text to what the engine takes, without ever raising an error.

-- Some encodings can store bytes that are not characters, which Python cannot be given.
CREATE OR REPLACE FUNCTION bayes._is_convertible(value text) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN convert_to(coalesce(value, ''), 'UTF8') IS NOT NULL;
EXCEPTION WHEN character_not_in_repertoire OR untranslatable_character THEN
    RETURN false;
END
$$;

CREATE OR REPLACE FUNCTION bayes._is_readable(value text) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN getdatabaseencoding() = 'UTF8' THEN true ELSE bayes._is_convertible(value) END
$$;

-- Like left. In SQL_ASCII, left counts bytes, so the last UTF-8 character may be incomplete and is removed.
CREATE OR REPLACE FUNCTION bayes._get_prefix(value text, max_length integer) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN getdatabaseencoding() = 'SQL_ASCII' AND octet_length(value) > max_length
                THEN regexp_replace(left(value, max_length), E'[\\xc0-\\xff][\\x80-\\xbf]*$', '')
                ELSE left(value, max_length) END
$$;

CREATE OR REPLACE FUNCTION bayes._truncate_text(doc text, max_bytes integer) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    bytes integer;
BEGIN
    doc := bayes._get_prefix(doc, max_bytes);
    LOOP
        bytes := length(convert_to(doc, 'UTF8'));
        EXIT WHEN bytes <= max_bytes;
        doc := left(doc, -((bytes - max_bytes + 3) / 4));
    END LOOP;
    RETURN doc;
END
$$;

-- Converts an array literal to a JSON array of tokens within the size limit.
CREATE OR REPLACE FUNCTION bayes._format_token_array(doc text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce((
        SELECT array_to_json(array_agg(t.token))::text
        FROM (
            SELECT u.token, sum(length(convert_to(to_json(u.token)::text, 'UTF8')) + 1)
                            OVER (ROWS UNBOUNDED PRECEDING) AS bytes
            -- The engine reads 100 characters of a token.
            FROM (SELECT bayes._get_prefix(given, CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 404 ELSE 100 END)
                  FROM unnest(doc::text[]) AS given WHERE given IS NOT NULL) AS u (token)
        ) AS t
        WHERE t.bytes < 16777216
    ), '[]');
END
$$;

-- Each field gets an equal part of max_bytes. A character can take six bytes in JSON.
CREATE OR REPLACE FUNCTION bayes._truncate_fields(doc text, max_bytes integer) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF length(convert_to(doc, 'UTF8')) <= max_bytes OR json_typeof(doc::json) <> 'object' THEN
        RETURN doc;
    END IF;
    RETURN (
        SELECT json_object_agg(f.key, CASE
            WHEN json_typeof(f.value) = 'string'
                THEN to_json(bayes._get_prefix(f.value #>> '{}', f.max_length::integer))
            WHEN length(f.value::text) <= f.max_length THEN f.value
        END)
        FROM (SELECT e.*, max_bytes / 7 / count(*) OVER () AS max_length FROM json_each(doc::json) AS e) AS f);
EXCEPTION WHEN data_exception THEN
    RETURN doc;
END
$$;

-- Returns a column's text as a document for the engine, truncated to the size limit.
CREATE OR REPLACE FUNCTION bayes._prepare_row_doc(attachment bayes._attachments, doc text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN NOT bayes._is_readable(doc) THEN NULL
        WHEN attachment.doc_type = 'text[]'::regtype THEN bayes._format_token_array(doc)
        WHEN octet_length(doc) <= CASE getdatabaseencoding() WHEN 'UTF8' THEN 16777216 ELSE 4194304 END THEN doc
        WHEN attachment.doc_type = 'jsonb'::regtype THEN bayes._truncate_fields(doc, 16777216)
        ELSE bayes._truncate_text(doc, 16777216)
    END
$$;

CREATE OR REPLACE FUNCTION bayes._prepare_row_label(model bayes._models, attachment bayes._attachments, label text)
RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN model.multilabel THEN bayes._canonicalize_label(model, label, attachment.label_type) ELSE label END
$$;

-- Returns why a row cannot be trained, or NULL.
CREATE OR REPLACE FUNCTION bayes._get_row_error(model bayes._models, doc text, label text, weight float8) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN NOT (bayes._is_readable(doc) AND bayes._is_readable(label)) THEN 'its text is not valid'
        WHEN label IS NULL THEN NULL
        WHEN model.multilabel THEN (bayes._get_training_error(model, bayes._canonicalize_label(model, label),
            weight))[2]
        ELSE (bayes._get_example_error(label, weight))[2]
    END
$$;
