-- The tokenizers. `spec` is an item of the model's `chain`, and `prefix` starts each token's key.

-- Separates the tokens beyond ASCII with spaces, and starts each run of an unspaced script with U+0002.
CREATE OR REPLACE FUNCTION bayes._space_text(normalized text, spec jsonb) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    fold_accents CONSTANT boolean := spec -> 'fold_accents';
    range_starts integer[];
    range_classes pg_catalog."char"[];
    spaced pg_catalog.text;
BEGIN
    SELECT t.starts, t.classes INTO range_starts, range_classes
    FROM bayes._character_classes AS t WHERE t.table_id = (spec -> 'classes')::integer;
    SELECT string_agg(CASE
        WHEN ascii(c.original) < 32 THEN ' '
        WHEN ascii(c.original) < 128 THEN c.original
        ELSE CASE range_classes[width_bucket(ascii(c.original), range_starts)]
            WHEN 'l' THEN coalesce(CASE WHEN fold_accents THEN (c.entry).base_letter END, c.original)
            WHEN 'u' THEN E'\x02' || c.original || E'\x03'
            WHEN 't' THEN ' ' || c.original || ' '
            WHEN 'i' THEN ''
            ELSE ' '
        END
    END, '' ORDER BY c.index)
    INTO spaced FROM bayes._look_up_characters(normalized, (spec -> 'characters')::integer) AS c;
    RETURN replace(spaced, E'\x03\x02', '');
END
$$;

-- Returns each `n` consecutive items, joined. With is_opening, it is the first item, the first two, and so on.
CREATE OR REPLACE FUNCTION bayes._join_items(
    items text[], n integer, separator text, is_opening boolean, prefix text, max_length integer
) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    RETURN ARRAY(
        SELECT prefix || left(string_agg(i.item, separator) OVER (ROWS n - 1 PRECEDING), max_length)
        FROM unnest(items) AS i (item)
        LIMIT CASE WHEN is_opening THEN n END OFFSET CASE WHEN is_opening THEN 0 ELSE n - 1 END);
END
$$;

CREATE OR REPLACE FUNCTION bayes._split_unicode_words(normalized text, spec jsonb) RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    max_length CONSTANT integer := spec -> 'max_token_length';
    fold_confusables CONSTANT boolean := spec -> 'fold_confusables';
    words pg_catalog.text[] := '{}';
    letters pg_catalog.text[];
    word pg_catalog.text COLLATE "C";
BEGIN
    FOREACH word IN ARRAY ARRAY(
        SELECT (regexp_matches(bayes._space_text(normalized, spec), E'\x02[^\x03]+|' || (spec ->> 'pattern'), 'g'))[1]
    ) LOOP
        IF ascii(word) = 2 THEN
            -- Concatenating arrays would copy `words` for each run.
            letters := string_to_array(substr(word, 2), NULL);
            FOREACH word IN ARRAY letters LOOP
                words := array_append(words, word);
            END LOOP;
            FOR index IN 2 .. cardinality(letters) LOOP
                words := array_append(words, letters[index - 1] || letters[index]);
            END LOOP;
        ELSIF fold_confusables AND octet_length(word) > length(word) AND word ~ '[A-Za-z]' THEN
            words := array_append(
                words, translate(left(word, max_length), spec #>> '{confusables,0}', spec #>> '{confusables,1}'));
        ELSE
            words := array_append(words, left(word, max_length));
        END IF;
    END LOOP;
    RETURN words;
END
$$;

CREATE OR REPLACE FUNCTION bayes._split_words(source text, spec jsonb, prefix text) RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    normalized CONSTANT pg_catalog.text :=
        bayes._normalize_text(source, (spec -> 'characters')::integer, (spec -> 'lowercase')::boolean);
    max_length CONSTANT integer := spec -> 'max_token_length';
    min_length CONSTANT integer := spec -> 'min_length';
    stop_words CONSTANT pg_catalog.jsonb := spec -> 'stop_words';
    words pg_catalog.text[];
BEGIN
    IF octet_length(normalized) > length(normalized) THEN
        words := bayes._split_unicode_words(normalized, spec);
    ELSE
        words := ARRAY(SELECT left((regexp_matches(normalized, spec ->> 'pattern', 'g'))[1], max_length));
    END IF;
    IF min_length > 1 OR stop_words <> '{}' THEN
        words := ARRAY(
            SELECT word FROM unnest(words) AS word WHERE length(word) >= min_length AND NOT stop_words ? word);
    END IF;
    -- No word has a space.
    RETURN CASE WHEN prefix = '' OR words = '{}' THEN words
                ELSE string_to_array(prefix || array_to_string(words, ' ' || prefix), ' ') END;
END
$$;

CREATE OR REPLACE FUNCTION bayes._split_characters(source text, spec jsonb, prefix text) RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    n CONSTANT integer := spec -> 'n';
    joined CONSTANT pg_catalog.text := array_to_string(array_remove(regexp_split_to_array(
        bayes._normalize_text(source, (spec -> 'characters')::integer, true), spec ->> 'white_space_pattern'
    ), ''), '_');
BEGIN
    RETURN CASE WHEN joined = '' THEN '{}' ELSE bayes._join_items(
        string_to_array(repeat('_', n - 1) || joined || repeat('_', n - 1), NULL), n, '', false, prefix, n) END;
END
$$;

-- Returns the keys of the tokens of each tokenizer. first_prefix is the code point for the first tokenizer.
CREATE OR REPLACE FUNCTION bayes._tokenize_text(source text, chain jsonb, first_prefix integer) RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    spec pg_catalog.jsonb;
    tokens pg_catalog.text[];
BEGIN
    FOR index IN 0 .. jsonb_array_length(chain) - 1 LOOP
        spec := chain -> index;
        tokens := tokens || CASE spec ->> 'type'
            WHEN 'words' THEN bayes._split_words(source, spec, chr(first_prefix + index))
            WHEN 'chars' THEN bayes._split_characters(source, spec, chr(first_prefix + index))
            ELSE bayes._join_items(
                bayes._split_words(source, spec, ''), (spec -> 'n')::integer, ' ', spec ->> 'type' = 'opening',
                chr(first_prefix + index), (spec -> 'max_token_length')::integer)
        END;
    END LOOP;
    RETURN tokens;
END
$$;
