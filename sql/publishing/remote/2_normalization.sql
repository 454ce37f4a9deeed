-- Unicode normalization and case folding, by the engine's tables. The server's own functions would
-- depend on its locale and its Unicode version.

CREATE OR REPLACE FUNCTION bayes._look_up_characters(source text, characters_id integer)
RETURNS TABLE (index bigint, original text, entry bayes._characters)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT s.index, s.original, (
        SELECT c FROM bayes._characters AS c
        WHERE octet_length(s.original) > 1 AND c.character = s.original COLLATE "C" AND c.table_id = characters_id)
    FROM unnest(string_to_array(source, NULL)) WITH ORDINALITY AS s (original, index) OFFSET 0
$$;

-- Returns NFC, or with is_compatibility NFKC: decomposes, sorts each run of marks, and composes.
CREATE OR REPLACE FUNCTION bayes._compose_text(source text, characters_id integer, is_compatibility boolean)
RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    composed pg_catalog.text[] := '{}';
    composite pg_catalog.text;
    starter_index integer;
    -- The class of the last character that followed the starter, or -1.
    last_class integer;
    item pg_catalog.record;
BEGIN
    SELECT string_agg(coalesce(
        CASE WHEN is_compatibility THEN (c.entry).nfkd ELSE (c.entry).nfd END, c.original), '' ORDER BY c.index)
    INTO source FROM bayes._look_up_characters(source, characters_id) AS c;
    FOR item IN
        SELECT c.original, coalesce((c.entry).combining_class, 0) AS class, (c.entry).compositions
        FROM bayes._look_up_characters(source, characters_id) AS c
        ORDER BY count(*) FILTER (WHERE coalesce((c.entry).combining_class, 0) = 0) OVER (ORDER BY c.index), 2, c.index
    LOOP
        composite := CASE WHEN last_class < item.class THEN item.compositions ->> composed[starter_index] END;
        IF composite IS NOT NULL THEN
            composed[starter_index] := composite;
        ELSE
            composed := array_append(composed, item.original);
            last_class := CASE item.class WHEN 0 THEN -1 ELSE item.class END;
            starter_index := CASE item.class WHEN 0 THEN cardinality(composed) ELSE starter_index END;
        END IF;
    END LOOP;
    RETURN array_to_string(composed, '');
END
$$;

-- Under the collation "C", lower() changes only the letters from A to Z.
CREATE OR REPLACE FUNCTION bayes._normalize_text(source text, characters_id integer, lowercase boolean) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    normalized pg_catalog.text := source;
    depends_on_context boolean;
BEGIN
    IF octet_length(source) > length(source) THEN
        SELECT string_agg(coalesce(
                   CASE WHEN lowercase THEN (c.entry).nfkc_casefolded ELSE (c.entry).nfkc END, c.original
               ), '' ORDER BY c.index), count((c.entry).combining_class) > 0
        INTO normalized, depends_on_context FROM bayes._look_up_characters(source, characters_id) AS c;
    END IF;
    IF depends_on_context THEN
        normalized := bayes._compose_text(source, characters_id, true);
        IF lowercase THEN
            SELECT string_agg(coalesce((c.entry).casefolded, c.original), '' ORDER BY c.index) INTO source
            FROM bayes._look_up_characters(lower(normalized COLLATE "C"), characters_id) AS c;
            normalized := CASE source WHEN normalized THEN source
                                      ELSE bayes._compose_text(source, characters_id, true) END;
        END IF;
    END IF;
    RETURN CASE WHEN lowercase THEN lower(normalized COLLATE "C") ELSE normalized END;
END
$$;
