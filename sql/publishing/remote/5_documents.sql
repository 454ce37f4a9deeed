-- Turns a document of any accepted type into its scope and the keys of its tokens.

-- Returns the first max_length characters of all the texts together.
CREATE OR REPLACE FUNCTION bayes._truncate_texts(texts text[], max_length integer) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    IF length(array_to_string(texts, '')) <= max_length THEN
        RETURN texts;
    END IF;
    RETURN ARRAY(
        SELECT left(t.item, t.remaining::integer) FROM (
            SELECT item, max_length + length(item) - sum(length(item)) OVER (ROWS UNBOUNDED PRECEDING) AS remaining
            FROM unnest(texts) AS item
        ) AS t WHERE t.remaining > 0);
END
$$;

CREATE OR REPLACE FUNCTION bayes._tokenize_field(
    model bayes._published_models, kind text, elements text[], prefix integer
) RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    is_exact CONSTANT boolean := model.field_reading -> 'is_exact';
    characters_id CONSTANT integer := model.chain -> 0 -> 'characters';
    tokens pg_catalog.text[] := '{}';
    element pg_catalog.text COLLATE "C";
    number pg_catalog.float8;
BEGIN
    FOREACH element IN ARRAY
        CASE kind WHEN 'text' THEN bayes._truncate_texts(elements, model.max_length) ELSE elements END
    LOOP
        IF kind = 'text' THEN
            tokens := tokens || bayes._tokenize_text(element, model.chain, prefix);
        ELSIF kind = 'category' THEN
            IF NOT is_exact AND octet_length(element) > length(element) THEN
                element := bayes._compose_text(
                    left(element, (model.field_reading -> 'max_category_length')::integer), characters_id, false);
            END IF;
            tokens := array_append(
                tokens, chr(prefix) || left(element, (model.chain -> 0 -> 'max_token_length')::integer));
        ELSE
            number := bayes._parse_number(element, characters_id);
            tokens := tokens || ARRAY(
                SELECT chr(prefix) || unnest(CASE WHEN number < 0 THEN b.negative ELSE b.positive END) FROM (
                    SELECT * FROM bayes._number_bins AS n
                    WHERE n.table_id = (model.field_reading -> 'number_bins')::integer AND n.start <= abs(number)
                    ORDER BY n.start DESC LIMIT 1
                ) AS b LIMIT CASE WHEN model.field_reading -> 'has_number_ranges' = 'false' THEN 1 END);
        END IF;
    END LOOP;
    RETURN tokens;
END
$$;

CREATE OR REPLACE FUNCTION bayes._read_record(model bayes._published_models, doc text, doc_type regtype)
RETURNS bayes._document
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    fields CONSTANT pg_catalog.jsonb := model.field_reading -> 'fields';
    is_row CONSTANT boolean := bayes._get_engine_doc_type(doc_type) <> ALL ('{text,varchar,json,jsonb}'::regtype[]);
    object pg_catalog.json;
    column_name pg_catalog.text;
    tokens pg_catalog.text[] := '{}';
BEGIN
    -- Text of a type such as citext arrives as a JSON string.
    doc := CASE WHEN doc ~ E'^[ \t\r\n]*"' THEN doc::json #>> '{}' ELSE doc END;
    IF doc !~ E'^[ \t\r\n]*[{]' THEN
        PERFORM bayes._raise_error(
            '22023', 'the model has fields, and the document is not a JSON object',
            'Pass a jsonb object or a whole row.');
    END IF;
    object := doc;
    FOR index IN 0 .. CASE WHEN is_row THEN jsonb_array_length(model.field_reading -> 'columns') - 1 ELSE -1 END LOOP
        column_name := model.field_reading -> 'columns' ->> index;
        IF object -> column_name IS NULL THEN
            PERFORM bayes._raise_error(
                '22023', format('the row has no column "%s"', column_name), 'The view bayes.models lists the fields.');
        END IF;
    END LOOP;
    FOR index IN 0 .. jsonb_array_length(fields) - 1 LOOP
        tokens := tokens || bayes._tokenize_field(
            model, fields -> index ->> 'kind',
            (bayes._list_scalars(object -> (fields -> index ->> 'name')))[:model.max_length],
            model.first_key_prefix + index * jsonb_array_length(model.chain));
    END LOOP;
    RETURN ROW(bayes._encode_scope(object -> (model.field_reading ->> 'tenant')), tokens)::bayes._document;
END
$$;

-- Takes the result of _format_doc. A NULL document has no tokens, not even an empty array.
CREATE OR REPLACE FUNCTION bayes._read_document(model bayes._published_models, doc text, doc_type regtype)
RETURNS bayes._document
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    tokens pg_catalog.text[];
BEGIN
    IF doc_type <> 'text'::regtype THEN
        PERFORM CASE WHEN model.field_reading IS NULL THEN bayes._check_doc_type(doc_type)
                     ELSE bayes._check_record_type(doc_type) END;
    END IF;
    IF doc IS NULL THEN
        RETURN ROW(''::text, tokens);
    ELSIF octet_length(doc) > 16777216 THEN
        PERFORM bayes._raise_error(
            '54000', 'the document is larger than 16 MB', 'Pass its beginning, such as left(doc, 1000000).');
    ELSIF model.field_reading IS NOT NULL THEN
        RETURN bayes._read_record(model, doc, doc_type);
    ELSIF doc_type NOT IN ('text'::regtype, 'varchar'::regtype) THEN
        IF doc LIKE '[[%' THEN
            PERFORM bayes._raise_error('22023', 'the array of tokens has several dimensions', 'Pass a flat text[].');
        ELSIF doc LIKE '[%' THEN
            tokens := ARRAY(SELECT left(t, (model.chain -> 0 -> 'max_token_length')::integer)
                            FROM json_array_elements_text(doc::json) AS t WHERE t <> '');
            RETURN ROW(''::text, ARRAY(
                SELECT chr(model.first_key_prefix) || unnest(bayes._truncate_texts(tokens, model.max_length))));
        END IF;
        doc := doc::json #>> '{}';
    END IF;
    RETURN ROW(''::text, bayes._tokenize_text(left(doc, model.max_length), model.chain, model.first_key_prefix));
END
$$;
