-- Prepares the candidates of bayes.recommend. All but _get_fields run as the caller.

CREATE OR REPLACE FUNCTION bayes._parse_object(doc jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF pg_catalog.jsonb_typeof(doc) = 'string' THEN
        BEGIN
            doc := (doc #>> '{}')::jsonb;
        EXCEPTION WHEN data_exception THEN
            NULL;
        END;
    END IF;
    IF pg_catalog.jsonb_typeof(doc) <> 'object' THEN
        PERFORM bayes._raise_error(
            '22023', 'the model has fields, and a candidate or the context is not a JSON object',
            'Pass jsonb objects or whole rows.');
    END IF;
    RETURN doc;
END
$$;

CREATE OR REPLACE FUNCTION bayes._parse_array(literal text, description text) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN literal::text[];
EXCEPTION WHEN data_exception THEN
    PERFORM bayes._raise_error(
        '22023', pg_catalog.format('the %s are not an array', description), 'Pass one such as ARRAY[''a'', ''b''].');
END
$$;

-- The client uses this too, as the view `models` needs `read`.
CREATE OR REPLACE FUNCTION bayes._get_fields(model text, caller bayes._caller) RETURNS jsonb
LANGUAGE sql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT (bayes._get_authorized_model(model, caller, 'score')).fields
$$;

-- Where the candidate and the context have the same field, the candidate's value is used.
CREATE OR REPLACE FUNCTION bayes._score_candidate(model text, candidate anyelement, context jsonb, positive text)
RETURNS float8
LANGUAGE plpgsql STABLE AS $$
DECLARE
    doc pg_catalog.jsonb := pg_catalog.to_jsonb(candidate);
BEGIN
    IF pg_catalog.jsonb_typeof(context) = 'object' THEN
        RETURN bayes.probability(model, context || bayes._parse_object(doc), positive);
    ELSIF pg_catalog.jsonb_typeof(doc) = 'string' THEN
        RETURN bayes.probability(model, pg_catalog.concat(context #>> '{}', E'\n', doc #>> '{}'), positive);
    END IF;
    -- NULL gives NULL, and anything else is refused as any other doc of its type would be.
    RETURN bayes.probability(model, candidate, positive);
END
$$;
