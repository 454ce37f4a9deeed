-- The public functions that differ from the engine's. publishing/definitions.py adds the others.

CREATE OR REPLACE FUNCTION bayes._raise_engine_required(name text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    PERFORM bayes._raise_error(
        '0A000', pg_catalog.format('%s needs the engine, and this database has only published models', name),
        'Run it in the database that the model was published from, and then publish it again.');
END
$$;

CREATE OR REPLACE FUNCTION bayes.classify(
    model text, doc anycompatible, min_probability float8 DEFAULT NULL, among text[] DEFAULT NULL
) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE COST 1000 AS $$
BEGIN
    IF min_probability IS NULL AND among IS NULL THEN
        RETURN bayes._find_best_label(bayes._score_document(model, bayes._format_doc(doc), pg_catalog.pg_typeof(doc)));
    END IF;
    RETURN (bayes._classify_document(
        model, bayes._format_doc(doc), pg_catalog.pg_typeof(doc), min_probability, among)).label;
END
$$;

CREATE OR REPLACE FUNCTION bayes.probability(model text, doc anycompatible, label text) RETURNS float8
LANGUAGE plpgsql STABLE PARALLEL SAFE COST 1000 AS $$
BEGIN
    RETURN (bayes._rank_labels(
        model, CASE WHEN label IS NOT NULL THEN bayes._format_doc(doc) END, pg_catalog.pg_typeof(doc), NULL, label, 1
    )).probabilities[1];
END
$$;

CREATE OR REPLACE FUNCTION bayes.classify_many(
    model text, docs anyarray, min_probability float8 DEFAULT NULL, among text[] DEFAULT NULL
) RETURNS TABLE (index integer, label text, probability float8)
LANGUAGE plpgsql STABLE ROWS 100 AS $$
DECLARE
    doc_type CONSTANT pg_catalog.regtype := bayes._get_element_type(pg_catalog.pg_typeof(docs));
BEGIN
    IF pg_catalog.array_ndims(docs) > 1 THEN
        PERFORM bayes._raise_error('22023', 'docs has several dimensions', 'Pass a flat array of documents.');
    END IF;
    PERFORM bayes._classify_document(model, NULL, doc_type, min_probability, among);
    RETURN QUERY
    SELECT (pg_catalog.row_number() OVER ())::integer, c.* FROM (SELECT pg_catalog.unnest(docs)) AS d (doc),
        bayes._classify_document(model, bayes._format_doc(d.doc), doc_type, min_probability, among) AS c;
END
$$;

CREATE OR REPLACE FUNCTION bayes.classify_from(
    model text, query text, min_probability float8 DEFAULT NULL, among text[] DEFAULT NULL
) RETURNS TABLE (id text, label text, probability float8)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    plan CONSTANT pg_catalog.record := bayes._plan_documents(query);
BEGIN
    PERFORM bayes._classify_document(model, NULL, plan.doc_type, min_probability, among);
    RETURN QUERY EXECUTE pg_catalog.format(
        'SELECT d.id, c.* FROM %s AS d, bayes._classify_document($1, d.doc, $2, $3, $4) AS c', plan.documents)
    USING model, plan.doc_type, min_probability, among;
END
$$;

CREATE OR REPLACE FUNCTION bayes.tags_from(
    model text, query text, threshold float8 DEFAULT 0.5, min_tags integer DEFAULT 0, max_tags integer DEFAULT NULL
) RETURNS TABLE (id text, tags text[])
LANGUAGE plpgsql STABLE AS $$
DECLARE
    plan CONSTANT pg_catalog.record := bayes._plan_documents(query);
BEGIN
    PERFORM bayes.tags(model, NULL::text, threshold, min_tags, max_tags);
    RETURN QUERY EXECUTE pg_catalog.format(
        'SELECT d.id, (bayes._rank_labels($1, d.doc, $2, NULL, NULL, $3, $4, $5)).labels FROM %s AS d', plan.documents)
    USING model, plan.doc_type, max_tags, threshold, min_tags;
END
$$;

CREATE OR REPLACE FUNCTION bayes.explain(
    model text, doc anycompatible, label text DEFAULT NULL, versus text DEFAULT NULL
) RETURNS TABLE (token text, evidence float8)
LANGUAGE plpgsql STABLE PARALLEL SAFE COST 1000 ROWS 20 AS $$
DECLARE
    scored CONSTANT bayes._document_scores :=
        bayes._score_document(model, bayes._format_doc(doc), pg_catalog.pg_typeof(doc));
    -- In a multi-label model, '' stands for the documents that lack the label.
    is_one_vs_rest CONSTANT boolean := scored.multilabel AND versus IS NOT DISTINCT FROM '';
    first_index integer;
    second_index integer;
    remaining integer[];
BEGIN
    IF scored.scores IS NULL THEN
        RETURN;
    END IF;
    first_index := CASE WHEN label IS NOT NULL THEN (bayes._find_label_indices(scored.labels, ARRAY[label]))[1] END;
    second_index := CASE WHEN versus IS NOT NULL AND NOT is_one_vs_rest
                         THEN (bayes._find_label_indices(scored.labels, ARRAY[versus]))[1] END;
    remaining := ARRAY(
        SELECT s.index FROM pg_catalog.unnest(scored.scores) WITH ORDINALITY AS s (score, index)
        WHERE s.index NOT IN (coalesce(first_index, 0), coalesce(second_index, 0)) ORDER BY s.score DESC, s.index);
    IF NOT is_one_vs_rest THEN
        second_index := coalesce(second_index, remaining[CASE WHEN label IS NULL THEN 2 ELSE 1 END]);
    END IF;
    first_index := coalesce(first_index, remaining[1]);
    IF first_index IS NOT NULL AND (second_index IS NOT NULL OR scored.multilabel) THEN
        RETURN QUERY SELECT * FROM bayes._list_evidence(
            model, bayes._format_doc(doc), pg_catalog.pg_typeof(doc), scored.known_count, first_index, second_index);
    END IF;
END
$$;

CREATE OR REPLACE VIEW bayes.models AS
SELECT
    s.model, c.owner, t.algorithm, t.tokenizer, t.fields, t.multilabel, t.alpha, t.prior, t.tfidf, t.calibrated,
    t.labels, t.documents, t.tokens, t.pending, t.bytes, t.created_at, t.format, t.max_length, t.refinement,
    s.published_at
FROM bayes._published_summaries AS s,
    pg_catalog.pg_get_userbyid((
        SELECT r.relowner FROM pg_catalog.pg_class AS r
        WHERE r.oid = s.tableoid
    )) AS c (owner),
    pg_catalog.jsonb_to_record(s.summary) AS t (
        algorithm text, tokenizer jsonb, fields jsonb, multilabel boolean, alpha float8, prior text, tfidf boolean,
        calibrated boolean, labels bigint, documents float8, tokens bigint, pending bigint, bytes bigint,
        created_at timestamptz, format text, max_length integer, refinement float8);

CREATE OR REPLACE VIEW bayes.labels AS
SELECT s.model, l.label, l.documents, l.tenant
FROM bayes._published_summaries AS s,
    pg_catalog.jsonb_to_recordset(s.labels) AS l (label text, documents float8, tenant text);
