-- The public interface to models.

CREATE OR REPLACE FUNCTION bayes.create_model(
    model text,
    algorithm text DEFAULT 'weighted',
    tokenizer anycompatible DEFAULT NULL::text,
    fields jsonb DEFAULT NULL,
    multilabel boolean DEFAULT false,
    alpha float8 DEFAULT NULL,
    prior text DEFAULT 'learned',
    tfidf boolean DEFAULT false,
    if_not_exists boolean DEFAULT false,
    format text DEFAULT NULL,
    max_length integer DEFAULT NULL
) RETURNS void
LANGUAGE plpgsql SET extra_float_digits = 1 AS $$
BEGIN
    PERFORM bayes._create_model(model, current_user, pg_catalog.jsonb_build_object(
        'algorithm', algorithm, 'tokenizer', tokenizer::text, 'fields', fields::text, 'multilabel', multilabel,
        'alpha', alpha, 'prior', prior, 'tfidf', tfidf, 'format', format, 'max_length', max_length), if_not_exists);
END
$$;

COMMENT ON FUNCTION bayes.create_model IS 'Creates an empty model, which you own.';

CREATE OR REPLACE FUNCTION bayes.alter_model(
    model text, alpha float8 DEFAULT NULL, prior text DEFAULT NULL, tfidf boolean DEFAULT NULL,
    shares float8[] DEFAULT NULL
) RETURNS void
LANGUAGE sql AS $$
    SELECT bayes._alter_model(model, current_user, alpha, prior, tfidf, shares)
$$;

COMMENT ON FUNCTION bayes.alter_model IS
'Changes how the same counts are scored, and drops the calibration. What is left out stays as it is.';

CREATE OR REPLACE FUNCTION bayes.rebuild(
    model text,
    query text DEFAULT NULL,
    algorithm text DEFAULT NULL,
    tokenizer anycompatible DEFAULT NULL::text,
    fields jsonb DEFAULT NULL,
    multilabel boolean DEFAULT NULL,
    alpha float8 DEFAULT NULL,
    prior text DEFAULT NULL,
    tfidf boolean DEFAULT NULL,
    force boolean DEFAULT false,
    format text DEFAULT NULL,
    max_length integer DEFAULT NULL
) RETURNS void
LANGUAGE plpgsql SET extra_float_digits = 1 AS $$
BEGIN
    PERFORM bayes._rebuild_model(model, query, pg_catalog.jsonb_build_object(
        'algorithm', algorithm, 'tokenizer', tokenizer::text, 'fields', fields::text, 'multilabel', multilabel,
        'alpha', alpha, 'prior', prior, 'tfidf', tfidf, 'format', format, 'max_length', max_length), force);
END
$$;

COMMENT ON FUNCTION bayes.rebuild IS
'Trains the model from scratch on its attached tables and the query, with any settings changed.';

CREATE OR REPLACE FUNCTION bayes.rename_model(model text, new_name text) RETURNS void
LANGUAGE sql AS $$
    SELECT bayes._rename_model(model, current_user, new_name)
$$;

COMMENT ON FUNCTION bayes.rename_model IS 'Gives the model another name. It keeps its grants and attachments.';

CREATE OR REPLACE FUNCTION bayes.drop_model(
    model text, if_exists boolean DEFAULT false, cascade boolean DEFAULT false
) RETURNS void
LANGUAGE sql AS $$
    SELECT bayes._drop_model(model, current_user, if_exists, cascade)
$$;

COMMENT ON FUNCTION bayes.drop_model IS 'Removes a model and all its training. With cascade, it detaches it first.';

CREATE OR REPLACE FUNCTION bayes.copy_model(model text, new_name text) RETURNS void
LANGUAGE sql AS $$
    SELECT bayes._load_model(new_name, 'copy_model', model)
$$;

COMMENT ON FUNCTION bayes.copy_model IS
'Makes a copy, which you own, with the same settings and training but no grants or attachments.';

CREATE OR REPLACE FUNCTION bayes.replace_model(model text, source text, force boolean DEFAULT false) RETURNS void
LANGUAGE sql AS $$
    SELECT bayes._load_model(model, 'replace_model', source, force)
$$;

COMMENT ON FUNCTION bayes.replace_model IS
'Gives the model the source''s settings and training. If it learns from tables, it relearns them instead.';

CREATE OR REPLACE FUNCTION bayes.merge_model(model text, source text) RETURNS void
LANGUAGE sql AS $$
    SELECT bayes._load_model(model, 'merge_model', source)
$$;

COMMENT ON FUNCTION bayes.merge_model IS
'Adds the source''s training to the model. Their settings and decay must be the same.';

CREATE OR REPLACE FUNCTION bayes.export_model(model text) RETURNS SETOF jsonb
LANGUAGE sql STABLE AS $$
    SELECT * FROM bayes._export_model(model, current_user)
$$;

COMMENT ON FUNCTION bayes.export_model IS
'The model as lines of JSON, for import_model: its settings and training, without grants or attachments.';

-- Reads the export once to validate it, and again to load it.
CREATE OR REPLACE FUNCTION bayes.import_model(model text, query text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    source pg_catalog.text := bayes._format_subquery(query, 'SELECT line FROM exported');
    lines pg_catalog.refcursor;
BEGIN
    IF pg_catalog.cardinality((bayes._describe_columns(source)).names) <> 1 THEN
        PERFORM bayes._raise_error('22023', 'the query must have one column', 'Select the lines, as jsonb or as text.');
    END IF;
    -- A table need not give its rows back in the order that they came. The sort also keeps them,
    -- so the query runs once.
    OPEN lines SCROLL FOR EXECUTE pg_catalog.format(
        'SELECT l.line FROM (SELECT bayes._parse_export_line(q.line::text) FROM %s AS q (line) OFFSET 0) AS l (line)
         WHERE l.line IS NOT NULL ORDER BY l.line -> ''line''', source);
    PERFORM bayes._check_export(lines);
    PERFORM bayes._load_export(model, 'import_model', lines);
END
$$;

COMMENT ON FUNCTION bayes.import_model IS
'Makes a model, which you own, from a SELECT that gives the lines of an export. A damaged one is refused whole.';

-- The calls are in FROM, not in the select list, so that a filter on the model is applied first.
CREATE OR REPLACE VIEW bayes.models AS
SELECT
    m.model, m.owner, t.algorithm, t.tokenizer, t.fields, t.multilabel, t.alpha, t.prior, t.tfidf, m.calibrated,
    s.labels, s.documents, s.tokens, s.pending, s.bytes, m.created_at, t.format, t.max_length, s.refinement
FROM bayes._list_readable_models(current_user) AS m,
    pg_catalog.jsonb_to_record(m.settings) AS t (
        algorithm text, tokenizer jsonb, fields jsonb, multilabel boolean, alpha float8, prior text, tfidf boolean,
        format text, max_length integer),
    bayes._measure_model(m.model, current_user) AS s;

COMMENT ON VIEW bayes.models IS 'The models that you may read, with their settings and sizes.';

CREATE OR REPLACE VIEW bayes.labels AS
SELECT m.model, l.label, l.documents, l.tenant
FROM bayes._list_readable_models(current_user) AS m, bayes._list_labels(m.model, current_user) AS l;

COMMENT ON VIEW bayes.labels IS 'Each model''s labels, with the total weight of their documents.';

CREATE OR REPLACE VIEW bayes.tokens AS
SELECT m.model, t.token, t.label, t.count, t.quality, t.tenant
FROM bayes._list_readable_models(current_user) AS m, bayes._list_tokens(m.model, current_user) AS t;

COMMENT ON VIEW bayes.tokens IS
'Each model''s counts: a row for each token and label with a count, with the token''s quality.';
