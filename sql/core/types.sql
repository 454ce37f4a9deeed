-- The private types. Each is created once and never dropped, as users' objects may depend on it.
-- To change one after a release, alter it in a migration.

COMMENT ON SCHEMA bayes IS 'pg_bayes: Naive Bayes models. Names that start with _ are private.';

DO $$
BEGIN
    -- A definer function runs with the extension's privileges, so it learns its caller from an
    -- argument of this type, which no role can fill with another role's name.
    IF pg_catalog.to_regtype('bayes._caller') IS NULL THEN
        CREATE DOMAIN bayes._caller AS name NOT NULL CHECK (VALUE = current_user);
    END IF;
    -- The pages that the engine lacks: each of the buckets in each of the scopes.
    IF pg_catalog.to_regtype('bayes._page_request') IS NULL THEN
        CREATE TYPE bayes._page_request AS (scopes text[], buckets integer[], is_compaction boolean);
    END IF;
    -- Here and below, error_info describes invalid input: the SQLSTATE, the message and the hint.
    IF pg_catalog.to_regtype('bayes._ranking') IS NULL THEN
        CREATE TYPE bayes._ranking AS (
            labels text[], probabilities float8[], scores float8[], is_decided boolean,
            error_info text[], page_request bayes._page_request);
    END IF;
    IF pg_catalog.to_regtype('bayes._operation_result') IS NULL THEN
        CREATE TYPE bayes._operation_result AS (value json, error_info text[], page_request bayes._page_request);
    END IF;
    IF pg_catalog.to_regtype('bayes._encoded_batch') IS NULL THEN
        CREATE TYPE bayes._encoded_batch AS (digests bigint[], delta bytea, error_info text[]);
    END IF;
    IF pg_catalog.to_regtype('bayes._encoded_document') IS NULL THEN
        CREATE TYPE bayes._encoded_document AS (digest bigint, delta bytea, write_sequence text);
    END IF;
    -- A row of an attached table has a source. A row of a query has the batch's types instead.
    IF pg_catalog.to_regtype('bayes._batch') IS NULL THEN
        CREATE TYPE bayes._batch AS (
            doc_type regtype, label_type regtype, is_last boolean,
            docs text[], labels text[], weights float8[], ids text[], sources oid[]);
    END IF;
    -- A step of a job requests pages, the training records of some digests, or the prune counts of
    -- some token digests; or it has a progress notice; or it is the last, and has the result.
    IF pg_catalog.to_regtype('bayes._job_step') IS NULL THEN
        CREATE TYPE bayes._job_step AS (
            page_request bayes._page_request, digests bigint[], token_digests bigint[], notice text,
            is_last boolean, state text, rows text[], labels text[], probabilities text, error_info text[]);
    END IF;
END
$$;
