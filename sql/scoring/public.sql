-- The public interface to scoring.

-- The cost is high enough for a parallel plan, and low enough not to trigger JIT compilation early.
CREATE OR REPLACE FUNCTION bayes.classify(
    model text, doc anycompatible, min_probability float8 DEFAULT NULL, among text[] DEFAULT NULL
) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE COST 150 AS $$
BEGIN
    RETURN nullif(coalesce(
        CASE WHEN among IS NULL THEN bayes._classify_cached(
            model, bayes._format_doc(doc), pg_catalog.pg_typeof(doc), current_user, bayes._get_snapshot_key(),
            min_probability) END,
        bayes._select_best_label(model, doc, min_probability, among)), '');
END
$$;

COMMENT ON FUNCTION bayes.classify(text, anycompatible, float8, text[]) IS
'The best label, or NULL if the model does not know or is less sure than min_probability.';

CREATE OR REPLACE FUNCTION bayes.classify(doc anycompatible) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT bayes.classify(
        coalesce(nullif(pg_catalog.current_setting('bayes.default_model', true), ''), 'default'), doc)
$$;

COMMENT ON FUNCTION bayes.classify(anycompatible) IS
'The best label from the model that bayes.default_model names, or else from the model "default".';

CREATE OR REPLACE FUNCTION bayes.scores(
    model text, doc anycompatible, among text[] DEFAULT NULL, top integer DEFAULT NULL
) RETURNS TABLE (label text, probability float8, log_score float8)
LANGUAGE plpgsql STABLE PARALLEL SAFE COST 300 ROWS 5 AS $$
DECLARE
    text_doc pg_catalog.text := bayes._format_doc(doc);
    ranking bayes._ranking := bayes._rank_labels(model, text_doc, pg_catalog.pg_typeof(doc), among, NULL, top);
BEGIN
    IF top < 0 THEN
        PERFORM bayes._raise_error('22023', 'top cannot be negative', 'Leave it out to get every label.');
    END IF;
    RETURN QUERY SELECT pg_catalog.unnest(ranking.labels), pg_catalog.unnest(ranking.probabilities),
                        pg_catalog.unnest(ranking.scores);
END
$$;

COMMENT ON FUNCTION bayes.scores(text, anycompatible, text[], integer) IS
'Each label with its probability and log score, best first.';

CREATE OR REPLACE FUNCTION bayes.probability(model text, doc anycompatible, label text) RETURNS float8
LANGUAGE plpgsql STABLE PARALLEL SAFE COST 200 AS $$
DECLARE
    text_doc pg_catalog.text := CASE WHEN label IS NOT NULL THEN bayes._format_doc(doc) END;
BEGIN
    RETURN coalesce(
        bayes._get_probability_cached(
            model, text_doc, pg_catalog.pg_typeof(doc), current_user, bayes._get_snapshot_key(), label),
        (bayes._rank_labels(model, text_doc, pg_catalog.pg_typeof(doc), NULL, label, 1)).probabilities[1]);
END
$$;

CREATE OR REPLACE FUNCTION bayes.probability(model text, doc anycompatible, label anyelement)
RETURNS float8
LANGUAGE sql STABLE PARALLEL SAFE AS $$ SELECT bayes.probability(model, doc, label::text) $$;

COMMENT ON FUNCTION bayes.probability(text, anycompatible, text) IS
'The probability that the document has the label.';
COMMENT ON FUNCTION bayes.probability(text, anycompatible, anyelement) IS
'The probability that the document has the integer, boolean or enum label.';

CREATE OR REPLACE FUNCTION bayes.tags(
    model text, doc anycompatible, threshold float8 DEFAULT 0.5, min_tags integer DEFAULT 0,
    max_tags integer DEFAULT NULL
) RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE COST 300 AS $$
DECLARE
    text_doc pg_catalog.text := bayes._format_doc(doc);
    is_valid boolean := bayes._check_tag_limits(threshold, min_tags, max_tags);
BEGIN
    RETURN (bayes._rank_labels(
        model, text_doc, pg_catalog.pg_typeof(doc), NULL, NULL, max_tags, threshold, min_tags)).labels;
END
$$;

COMMENT ON FUNCTION bayes.tags IS 'The labels of a multi-label model that reach the threshold, best first.';

CREATE OR REPLACE FUNCTION bayes.classify_from(
    model text, query text, min_probability float8 DEFAULT NULL, among text[] DEFAULT NULL
) RETURNS TABLE (id text, label text, probability float8)
LANGUAGE sql STABLE AS $$
    SELECT * FROM bayes._score_query(model, query, min_probability, among)
$$;

COMMENT ON FUNCTION bayes.classify_from(text, text, float8, text[]) IS
'The label and probability for each row of a SELECT of doc and optionally id. Much faster than classify.';

CREATE OR REPLACE FUNCTION bayes.tags_from(
    model text, query text, threshold float8 DEFAULT 0.5, min_tags integer DEFAULT 0, max_tags integer DEFAULT NULL
) RETURNS TABLE (id text, tags text[])
LANGUAGE sql STABLE AS $$
    SELECT r.id, r.label::text[] FROM bayes._score_query(model, query, threshold, NULL, true, min_tags, max_tags) AS r
$$;

COMMENT ON FUNCTION bayes.tags_from IS 'The tags for each row of a SELECT of doc and optionally id.';

CREATE OR REPLACE FUNCTION bayes.classify_many(
    model text, docs anyarray, min_probability float8 DEFAULT NULL, among text[] DEFAULT NULL
) RETURNS TABLE (index integer, label text, probability float8)
LANGUAGE plpgsql STABLE ROWS 100 AS $$
DECLARE
    doc_type pg_catalog.regtype := bayes._get_element_type(pg_catalog.pg_typeof(docs));
    texts pg_catalog.text[];
    result bayes._job_step;
BEGIN
    IF pg_catalog.array_ndims(docs) > 1 THEN
        PERFORM bayes._raise_error('22023', 'docs has several dimensions', 'Pass a flat array of documents.');
    END IF;
    texts := CASE WHEN doc_type = 'pg_catalog.text'::regtype THEN docs::text[] ELSE ARRAY(
        SELECT bayes._format_doc(d.doc) FROM (SELECT pg_catalog.unnest(docs)) AS d (doc)) END;
    result := bayes._score_batch(model, current_user, texts, doc_type, min_probability, among);
    RETURN QUERY SELECT pg_catalog.generate_subscripts(result.labels, 1), pg_catalog.unnest(result.labels),
                        pg_catalog.unnest(result.probabilities::float8[]);
END
$$;

CREATE OR REPLACE FUNCTION bayes.classify_many(
    model text, docs text, min_probability float8 DEFAULT NULL, among text[] DEFAULT NULL
) RETURNS TABLE (index integer, label text, probability float8)
LANGUAGE sql STABLE ROWS 100 AS $$
    SELECT * FROM bayes.classify_many(model, bayes._parse_array(docs, 'docs'), min_probability, among)
$$;

COMMENT ON FUNCTION bayes.classify_many(text, anyarray, float8, text[]) IS
'The label and probability for each document of an array, with its index from 1.';
COMMENT ON FUNCTION bayes.classify_many(text, text, float8, text[]) IS
'The same, for documents that are given as the text of an array.';

CREATE OR REPLACE FUNCTION bayes.tokenize(model text, doc anycompatible) RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN bayes._tokenize_document(model, bayes._format_doc(doc), pg_catalog.pg_typeof(doc), current_user);
END
$$;

COMMENT ON FUNCTION bayes.tokenize IS 'The tokens that the model sees in a document, in order.';

CREATE OR REPLACE FUNCTION bayes.explain(
    model text, doc anycompatible, label text DEFAULT NULL, versus text DEFAULT NULL
) RETURNS TABLE (token text, evidence float8)
LANGUAGE plpgsql STABLE PARALLEL SAFE COST 1000 ROWS 20 AS $$
BEGIN
    RETURN QUERY SELECT * FROM pg_catalog.json_to_recordset(bayes._explain_document(
        model, current_user, bayes._format_doc(doc), pg_catalog.pg_typeof(doc), label, versus, as_formula => false
    )) AS e (token text, evidence float8);
END
$$;

CREATE OR REPLACE FUNCTION bayes.explain(
    model text, doc anycompatible, label anyelement, versus anyelement DEFAULT NULL
) RETURNS TABLE (token text, evidence float8)
LANGUAGE sql STABLE PARALLEL SAFE AS $$ SELECT * FROM bayes.explain(model, doc, label::text, versus::text) $$;

COMMENT ON FUNCTION bayes.explain(text, anycompatible, text, text) IS
'Each token''s share of the log-odds of one label against another, strongest first. The NULL token is the prior.';
COMMENT ON FUNCTION bayes.explain(text, anycompatible, anyelement, anyelement) IS
'Each token''s share of the log-odds of one integer, boolean or enum label against another.';

CREATE OR REPLACE FUNCTION bayes.explain_formula(model text, doc anycompatible) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT bayes._explain_document(
        model, current_user, bayes._format_doc(doc), pg_catalog.pg_typeof(doc), NULL, NULL, as_formula => true) #>> '{}'
$$;

COMMENT ON FUNCTION bayes.explain_formula IS
'JavaScript that computes the best label''s probability from the counts.';

-- A text context arrives here as a JSON string. The overloads for text candidates serve drivers that
-- send a list untyped.
CREATE OR REPLACE FUNCTION bayes.recommend(
    model text, candidates anyarray, context jsonb, positive text DEFAULT 'liked', top integer DEFAULT NULL
) RETURNS TABLE (candidate anyelement, probability float8)
LANGUAGE plpgsql STABLE ROWS 20 AS $$
DECLARE
    has_fields boolean := bayes._get_fields(model, current_user) IS NOT NULL;
BEGIN
    IF top < 0 OR positive IS NULL OR pg_catalog.array_ndims(candidates) > 1 THEN
        PERFORM bayes._raise_error(
            '22023', 'recommend cannot take a negative top, a NULL positive, or an array of arrays',
            'Pass a flat array of documents, and the label that means a good one.');
    ELSIF has_fields THEN
        context := bayes._parse_object(context);
    ELSIF pg_catalog.jsonb_typeof(context) <> 'string' THEN
        PERFORM bayes._raise_error('22023', 'the model has no fields, so the context must be text', 'Cast it to text.');
    END IF;
    RETURN QUERY
    SELECT c.doc, CASE
        WHEN context IS NULL THEN bayes.probability(model, c.doc, positive)
        ELSE bayes._score_candidate(model, c.doc, context, positive) END
    FROM (SELECT pg_catalog.unnest(candidates) AS doc, pg_catalog.generate_subscripts(candidates, 1) AS place) AS c
    ORDER BY 2 DESC NULLS LAST, c.place LIMIT top;
END
$$;

CREATE OR REPLACE FUNCTION bayes.recommend(
    model text, candidates anyarray, context text DEFAULT NULL, positive text DEFAULT 'liked', top integer DEFAULT NULL
) RETURNS TABLE (candidate anyelement, probability float8)
LANGUAGE sql STABLE ROWS 20 AS $$
    SELECT * FROM bayes.recommend(model, candidates, pg_catalog.to_jsonb(context), positive, top)
$$;

CREATE OR REPLACE FUNCTION bayes.recommend(
    model text, candidates text, context text DEFAULT NULL, positive text DEFAULT 'liked', top integer DEFAULT NULL
) RETURNS TABLE (candidate text, probability float8)
LANGUAGE sql STABLE ROWS 20 AS $$
    SELECT * FROM bayes.recommend(model, bayes._parse_array(candidates, 'candidates'), context, positive, top)
$$;

CREATE OR REPLACE FUNCTION bayes.recommend(
    model text, candidates text, context jsonb, positive text DEFAULT 'liked', top integer DEFAULT NULL
) RETURNS TABLE (candidate text, probability float8)
LANGUAGE sql STABLE ROWS 20 AS $$
    SELECT * FROM bayes.recommend(model, bayes._parse_array(candidates, 'candidates'), context, positive, top)
$$;

COMMENT ON FUNCTION bayes.recommend(text, text, jsonb, text, integer) IS
'The same ranking for a model with fields, for candidates that are given as the text of an array.';
COMMENT ON FUNCTION bayes.recommend(text, anyarray, text, text, integer) IS
'The candidates by their probability of the positive label, best first. The context is added to each.';
COMMENT ON FUNCTION bayes.recommend(text, anyarray, jsonb, text, integer) IS
'The same ranking for a model with fields. The context is merged into each candidate.';
COMMENT ON FUNCTION bayes.recommend(text, text, text, text, integer) IS
'The same ranking, for candidates that are given as the text of an array.';

CREATE OR REPLACE AGGREGATE bayes.conditional_probability(event boolean, given boolean) (
    sfunc = bayes._add_event, stype = bigint[], initcond = '{0,0}', finalfunc = bayes._compute_wilson_interval,
    msfunc = bayes._add_event, mstype = bigint[], minitcond = '{0,0}', mfinalfunc = bayes._compute_wilson_interval,
    minvfunc = bayes._remove_event, combinefunc = bayes._combine_event_counts, parallel = safe
);

COMMENT ON AGGREGATE bayes.conditional_probability(boolean, boolean) IS
'P(event | given) over the rows where neither is NULL, with its 95% Wilson interval. It needs no model.';
