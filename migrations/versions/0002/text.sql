-- Training records identify documents by their tokens, so a model from 0.1 must keep them. This
-- writes its behaviour out as explicit settings. import_model applies it to exports of format 1.
CREATE FUNCTION bayes._convert_0_1_settings(settings jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT settings || jsonb_build_object(
        'tokenizer', CASE WHEN count(*) = 1 THEN jsonb_agg(t.spec) -> 0 ELSE jsonb_agg(t.spec ORDER BY t.index) END,
        'format', 'text', 'max_length', 16777216, 'refinement', NULL,
        'exact_fields', (settings -> 'fields' <> 'null') IS TRUE)
    FROM (
        SELECT e.index, CASE
            WHEN coalesce(e.spec ->> 'type', e.spec #>> '{}') IN ('chars', 'regex') THEN e.spec
            ELSE CASE WHEN jsonb_typeof(e.spec) = 'string' THEN jsonb_build_object('type', e.spec) ELSE e.spec END
                || '{"symbols": false, "fold_accents": false, "fold_confusables": false}'
        END AS spec
        FROM jsonb_path_query(settings, 'lax $.tokenizer[*]') WITH ORDINALITY AS e (spec, index)
    ) AS t
$$;

UPDATE bayes._models SET settings = bayes._convert_0_1_settings(settings);
