-- Overloads that take `among` as an array of integers, which has no implicit cast to text[].
-- `model` is a bpchar so that PostgreSQL prefers the main overload, whose `model` is text, wherever both apply.

CREATE OR REPLACE FUNCTION bayes.classify(
    model bpchar, doc anycompatible, min_probability float8 DEFAULT NULL, among bigint[] DEFAULT NULL
) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE COST 150 AS $$
BEGIN
    RETURN bayes.classify(pg_catalog.concat(model), doc, min_probability, among::text[]);
END
$$;

CREATE OR REPLACE FUNCTION bayes.scores(
    model bpchar, doc anycompatible, among bigint[] DEFAULT NULL, top integer DEFAULT NULL
) RETURNS TABLE (label text, probability float8, log_score float8)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM bayes.scores(pg_catalog.concat(model), doc, among::text[], top)
$$;

CREATE OR REPLACE FUNCTION bayes.classify_from(
    model bpchar, query text, min_probability float8 DEFAULT NULL, among bigint[] DEFAULT NULL
) RETURNS TABLE (id text, label text, probability float8)
LANGUAGE sql STABLE AS $$
    SELECT * FROM bayes.classify_from(pg_catalog.concat(model), query, min_probability, among::text[])
$$;

CREATE OR REPLACE FUNCTION bayes.classify_many(
    model bpchar, docs anyarray, min_probability float8 DEFAULT NULL, among bigint[] DEFAULT NULL
) RETURNS TABLE (index integer, label text, probability float8)
LANGUAGE sql STABLE ROWS 100 AS $$
    SELECT * FROM bayes.classify_many(pg_catalog.concat(model), docs, min_probability, among::text[])
$$;

CREATE OR REPLACE FUNCTION bayes.classify_many(
    model bpchar, docs text, min_probability float8 DEFAULT NULL, among bigint[] DEFAULT NULL
) RETURNS TABLE (index integer, label text, probability float8)
LANGUAGE sql STABLE ROWS 100 AS $$
    SELECT * FROM bayes.classify_many(pg_catalog.concat(model), docs, min_probability, among::text[])
$$;

COMMENT ON FUNCTION bayes.classify(bpchar, anycompatible, float8, bigint[]) IS 'The same, among integer labels.';
COMMENT ON FUNCTION bayes.scores(bpchar, anycompatible, bigint[], integer) IS 'The same, among integer labels.';
COMMENT ON FUNCTION bayes.classify_from(bpchar, text, float8, bigint[]) IS 'The same, among integer labels.';
COMMENT ON FUNCTION bayes.classify_many(bpchar, anyarray, float8, bigint[]) IS 'The same, among integer labels.';
COMMENT ON FUNCTION bayes.classify_many(bpchar, text, float8, bigint[]) IS 'The same, among integer labels.';
