-- Reads the values of a JSON object as the engine does: scalars, numbers and tenant names.

-- Returns a value as text, or an array's elements. Nulls and objects are skipped.
CREATE OR REPLACE FUNCTION bayes._list_scalars(value json, max_depth integer DEFAULT 6) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    kind CONSTANT pg_catalog.text := json_typeof(value);
BEGIN
    IF kind = 'array' AND max_depth > 0 THEN
        RETURN ARRAY(SELECT unnest(bayes._list_scalars(e, max_depth - 1)) FROM json_array_elements(value) AS e);
    END IF;
    RETURN CASE
        WHEN kind = 'number' AND value #>> '{}' ~ '^-?[0-9]+[.][0-9]+$'
            THEN ARRAY[rtrim(rtrim(value #>> '{}', '0'), '.')]
        WHEN kind IN ('number', 'string', 'boolean') THEN ARRAY[value #>> '{}']
        ELSE '{}'
    END;
END
$$;

-- Returns the finite number that Python's `float` reads, or NULL. A cast would raise an error out of range,
-- and catching one is not allowed in a parallel query.
CREATE OR REPLACE FUNCTION bayes._parse_number(source text, characters_id integer) RETURNS float8
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    parts pg_catalog.text[];
    digits pg_catalog.text;
    exponent numeric;
    number numeric;
BEGIN
    IF length(source) < 100 AND source ~ '^-?[0-9]+(?:[.][0-9]+)?$' THEN
        RETURN source::float8;
    END IF;
    SELECT string_agg(coalesce((c.entry).in_number, c.original), '' ORDER BY c.index) INTO source
    FROM bayes._look_up_characters(source, characters_id) AS c;
    IF source ~ '(?:^|[^0-9])_|_(?:$|[^0-9])' THEN
        RETURN NULL;
    END IF;
    parts := regexp_match(
        replace(btrim(source, E' \t\n\x0b\f\r'), '_', ''),
        '^([+-]?)([0-9]*)(?:[.]([0-9]*))?(?:[eE]([+-]?)0*([0-9]+))?$');
    digits := ltrim(concat(parts[2], parts[3]), '0');
    exponent := concat(parts[4], coalesce(left(parts[5], 20), '0'))::numeric
        + length(digits) - length(concat(parts[3]));
    IF concat(parts[2], parts[3]) = '' OR digits <> '' AND exponent > 310 THEN
        RETURN NULL;
    ELSIF digits = '' OR exponent < -330 THEN
        RETURN 0;
    END IF;
    number := format('%s0.%se%s', parts[1], left(digits, 2000), exponent);
    RETURN CASE WHEN abs(number) * 2::numeric ^ 1075 <= 1 THEN 0
                WHEN abs(number) < 2::numeric ^ 1024 - 2::numeric ^ 970 THEN number::float8 END;
END
$$;

-- Escapes as Python's codec `unicode_escape` does. With as_json, the source is JSON, and is made ASCII.
CREATE OR REPLACE FUNCTION bayes._escape_text(source text, as_json boolean) RETURNS text
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    IF source !~ E'[^ -~]|\\\\' THEN
        RETURN source;
    END IF;
    RETURN (
        SELECT string_agg(CASE
            WHEN code BETWEEN 32 AND 126 AND (as_json OR code <> 92) THEN chr(code)
            WHEN as_json AND code > 65535 THEN
                format(E'\\u%s\\u%s', to_hex(55232 + code / 1024), to_hex(56320 + code % 1024))
            WHEN code IN (9, 10, 13, 92) THEN E'\\' || translate(chr(code), E'\t\n\r', 'tnr')
            WHEN code < 256 AND NOT as_json THEN E'\\x' || lpad(to_hex(code), 2, '0')
            WHEN code < 65536 THEN E'\\u' || lpad(to_hex(code), 4, '0')
            ELSE E'\\U' || lpad(to_hex(code), 8, '0')
        END, '' ORDER BY s.index)
        FROM unnest(string_to_array(source, NULL)) WITH ORDINALITY AS s (original, index), ascii(s.original) AS code);
END
$$;

-- Returns the name under which the engine stores a tenant. jsonb writes an array as Python does.
CREATE OR REPLACE FUNCTION bayes._encode_scope(value json) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    key pg_catalog.text;
BEGIN
    IF json_typeof(value) = 'object' THEN
        SELECT bayes._escape_text(concat('{', string_agg(
            format('%s: %s', to_jsonb(k.name), to_jsonb(bayes._list_scalars(value -> k.name))), ', '
            ORDER BY k.name COLLATE "C"), '}'), true)
        INTO key FROM (SELECT DISTINCT json_object_keys(value)) AS k (name);
    ELSIF json_typeof(value) = 'array' THEN
        key := bayes._escape_text(to_jsonb(bayes._list_scalars(value))::text, true);
    ELSE
        key := (bayes._list_scalars(value))[1];
    END IF;
    IF length(key) > 200 THEN
        key := left(key, 140) || encode(sha256(convert_to(bayes._escape_text(key, false), 'UTF8')), 'hex');
    END IF;
    RETURN coalesce('=' || bayes._escape_text(key, false), '');
END
$$;
