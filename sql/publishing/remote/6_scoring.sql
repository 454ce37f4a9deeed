-- Adds up a document's weights. The definer functions here let a role score with no access to the tables.
-- They are STABLE, so that a call reads one publication whole. A publication replaces the rows between
-- ANALYZEs, so their queries are planned once, for the indexes.

CREATE OR REPLACE FUNCTION bayes._get_published_model(model text) RETURNS bayes._published_models
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    model_row bayes._published_models;
BEGIN
    SELECT * INTO model_row FROM bayes._published_models AS m WHERE m.name = model COLLATE "C";
    IF NOT FOUND THEN
        PERFORM bayes._raise_if_error(bayes._get_name_error('model name', model));
        PERFORM bayes._raise_error(
            '42704', format('model "%s" does not exist', model),
            'The view bayes.models lists the published models, and pg-bayes publish adds one.');
    END IF;
    RETURN model_row;
END
$$;

-- `law` has the value for no known token, and then the coefficient and the exponent of their number.
CREATE OR REPLACE FUNCTION bayes._evaluate_power_law(law float8[], known_count integer) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN known_count = 0 THEN law[1] ELSE law[2] * known_count::float8 ^ law[3] END
$$;

-- Returns how many times each token counts, by its key, or NULL if each counts once.
CREATE OR REPLACE FUNCTION bayes._count_repeats(tokens text[], factors float8[]) RETURNS jsonb
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET extra_float_digits = 1 AS $$
BEGIN
    RETURN (SELECT jsonb_object_agg(t.token, factors[1] + factors[2] * t.n + factors[3] * ln(t.n))
            FROM (SELECT unnest(tokens) COLLATE "C", count(*)::float8 GROUP BY 1) AS t (token, n));
END
$$;

CREATE OR REPLACE FUNCTION bayes._list_known_tokens(
    model_id integer, scope_id bigint, tokens text[], repeats jsonb
) RETURNS TABLE (
    token text, is_punctuation boolean, factor float8, weight float8, shared_term float8,
    label_indices smallint[], terms float8[]
)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT w.token, w.is_punctuation, coalesce((repeats -> w.token)::float8, 1), w.weight, w.shared_term,
           w.label_indices, w.terms
    FROM bayes._published_weights AS w
    WHERE w.token = ANY (tokens COLLATE "C") AND w.model_id = _list_known_tokens.model_id
      AND w.scope_id = _list_known_tokens.scope_id
$$;

CREATE OR REPLACE FUNCTION bayes._score_document(model text, doc text, doc_type regtype)
RETURNS bayes._document_scores
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    model_row CONSTANT bayes._published_models := bayes._get_published_model(model);
    -- Each transaction prepares every expression that it runs, so plain text takes just one. No model
    -- has the empty tokens that it may add.
    document CONSTANT bayes._document := CASE
        WHEN doc_type = 'text'::regtype AND octet_length(doc) <= least(model_row.max_length, 2000)
             AND doc COLLATE "C" !~ model_row.special_pattern
        THEN ROW('', string_to_array(regexp_replace(
            ' ' || lower(doc COLLATE "C"), '[^0-9a-z]+', ' ' || chr(model_row.first_key_prefix), 'g'
        ), ' '))::bayes._document
        ELSE bayes._read_document(model_row, doc COLLATE "C", doc_type)
    END;
    repeats CONSTANT pg_catalog.jsonb := bayes._count_repeats(document.tokens, model_row.repeat_factors);
    scope bayes._published_scopes;
    known pg_catalog.record;
    known_count integer := 0;
    has_word boolean := false;
    -- An array in a variable is subscripted without being copied.
    scores pg_catalog.float8[];
    terms pg_catalog.float8[];
    base_scores pg_catalog.float8[];
    indices smallint[];
    factor pg_catalog.float8;
    weight_sum pg_catalog.float8 := 0;
    shared_sum pg_catalog.float8 := 0;
BEGIN
    SELECT * INTO scope FROM bayes._published_scopes AS s
    WHERE s.name = document.scope COLLATE "C" AND s.model_id = model_row.id;
    IF model_row.field_reading ->> 'tenant' IS NOT NULL AND (doc IS NULL OR NOT FOUND OR scope.labels = '{}') THEN
        scope.labels := NULL;
    END IF;
    base_scores := coalesce(scope.base_scores, '{}');
    scores := array_fill(0::float8, ARRAY[cardinality(base_scores)]);
    FOR known IN SELECT * FROM bayes._list_known_tokens(model_row.id, scope.id, document.tokens, repeats) LOOP
        factor := known.factor;
        terms := known.terms;
        IF cardinality(terms) = cardinality(scores) THEN
            FOR label IN 1 .. cardinality(terms) LOOP
                scores[label] := scores[label] + factor * terms[label];
            END LOOP;
        ELSE
            indices := known.label_indices;
            FOR cell IN 1 .. cardinality(terms) LOOP
                scores[indices[cell]] := scores[indices[cell]] + factor * terms[cell];
            END LOOP;
        END IF;
        weight_sum := weight_sum + factor * known.weight;
        shared_sum := shared_sum + factor * known.shared_term;
        known_count := known_count + 1;
        has_word := has_word OR NOT known.is_punctuation;
    END LOOP;
    -- Punctuation marks alone are no evidence.
    known_count := known_count * has_word::integer;
    factor := bayes._evaluate_power_law(scope.normalizer, known_count);
    terms := scope.label_terms;
    FOR label IN 1 .. cardinality(base_scores) * has_word::integer LOOP
        base_scores[label] := base_scores[label]
            + factor * (scores[label] + shared_sum + weight_sum * terms[label]);
    END LOOP;
    RETURN ROW(
        model_row.multilabel, scope.labels,
        CASE WHEN has_word THEN base_scores WHEN doc IS NOT NULL THEN coalesce(scope.empty_scores, '{}') END,
        known_count, scope.inverse_temperature, scope.log_priors, scope.sigmoids)::bayes._document_scores;
END
$$;

CREATE OR REPLACE FUNCTION bayes._format_token(model bayes._published_models, key text) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT (model.token_prefixes)[ascii(key) - model.first_key_prefix + 1] || substr(key, 2)
$$;

-- Returns each known token's evidence for the label at first_index against that at second_index, or
-- against none if that is NULL. The NULL token has the base scores.
CREATE OR REPLACE FUNCTION bayes._list_evidence(
    model text, doc text, doc_type regtype, known_count integer, first_index integer, second_index integer
) RETURNS TABLE (token text, evidence float8)
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    model_row CONSTANT bayes._published_models := bayes._get_published_model(model);
    document CONSTANT bayes._document := bayes._read_document(model_row, doc COLLATE "C", doc_type);
    repeats CONSTANT pg_catalog.jsonb := bayes._count_repeats(document.tokens, model_row.repeat_factors);
    scope bayes._published_scopes;
BEGIN
    SELECT * INTO scope FROM bayes._published_scopes AS s
    WHERE s.name = document.scope COLLATE "C" AND s.model_id = model_row.id;
    RETURN QUERY
    SELECT e.token COLLATE "default", margin
    FROM (
        SELECT bayes._format_token(model_row, k.token), ARRAY(
            SELECT bayes._evaluate_power_law(scope.normalizer, known_count) * k.factor * (
                k.shared_term + k.weight * (scope.label_terms)[i]
                + coalesce(k.terms[array_position(k.label_indices, i::smallint)], 0))
            FROM unnest(ARRAY[first_index, second_index]) AS i)
        FROM bayes._list_known_tokens(model_row.id, scope.id, document.tokens, repeats) AS k WHERE known_count > 0
        UNION ALL
        SELECT NULL, ARRAY[b.scores[first_index], b.scores[second_index]]
        FROM (SELECT CASE WHEN known_count > 0 THEN scope.base_scores ELSE scope.empty_scores END) AS b (scores)
    ) AS e (token, pair),
        -- A token that rules out both labels favours neither.
        float8(CASE WHEN e.pair[1] = e.pair[2] THEN 0 ELSE e.pair[1] - coalesce(e.pair[2], 0) END) AS margin
    ORDER BY abs(margin) DESC, e.token;
END
$$;

CREATE OR REPLACE FUNCTION bayes._tokenize_document(model text, doc text, doc_type regtype, caller name) RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    model_row CONSTANT bayes._published_models := bayes._get_published_model(model);
    document CONSTANT bayes._document := bayes._read_document(model_row, doc COLLATE "C", doc_type);
BEGIN
    RETURN CASE WHEN doc IS NOT NULL THEN ARRAY(
        SELECT bayes._format_token(model_row, key) FROM unnest(document.tokens) AS key) END;
END
$$;

CREATE OR REPLACE FUNCTION bayes._get_fields(model text, caller name) RETURNS jsonb
LANGUAGE sql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT nullif(s.summary -> 'fields', 'null')
    FROM bayes._get_published_model($1) AS m JOIN bayes._published_summaries AS s ON s.model_id = m.id
$$;
