-- The public interface to evaluation. A document that the model was trained on is scored with that
-- training left out.

CREATE OR REPLACE FUNCTION bayes.evaluate(model text, query text DEFAULT NULL)
RETURNS TABLE (
    documents bigint, left_out bigint, accuracy float8, macro_f1 float8, micro_f1 float8, log_loss float8,
    calibration_error float8, unknown float8, skipped bigint
)
LANGUAGE sql STABLE ROWS 1 AS $$
    SELECT r.* FROM bayes._run_reports(model, query, '{evaluate}') AS f, pg_catalog.json_to_record(f) AS r (
        documents bigint, left_out bigint, accuracy float8, macro_f1 float8, micro_f1 float8, log_loss float8,
        calibration_error float8, unknown float8, skipped bigint)
$$;

COMMENT ON FUNCTION bayes.evaluate IS
'How good the model is on a query or its attached tables, with each document''s own training left out.';

CREATE OR REPLACE FUNCTION bayes.label_report(model text, query text DEFAULT NULL)
RETURNS TABLE (label text, support bigint, "precision" float8, recall float8, f1 float8)
LANGUAGE sql STABLE ROWS 10 AS $$
    SELECT r.* FROM bayes._run_reports(model, query, '{label_report}') AS f,
        pg_catalog.json_to_record(f) AS r (label text, support bigint, "precision" float8, recall float8, f1 float8)
$$;

COMMENT ON FUNCTION bayes.label_report IS 'Each label''s number of documents, precision, recall and F1.';

CREATE OR REPLACE FUNCTION bayes.confusion_matrix(model text, query text DEFAULT NULL)
RETURNS TABLE (actual text, predicted text, documents bigint)
LANGUAGE sql STABLE ROWS 50 AS $$
    SELECT r.* FROM bayes._run_reports(model, query, '{confusion_matrix}') AS f,
        pg_catalog.json_to_record(f) AS r (actual text, predicted text, documents bigint)
$$;

COMMENT ON FUNCTION bayes.confusion_matrix IS
'How often each label is taken for each other. NULL is "don''t know", or a tag that is missed or extra.';

CREATE OR REPLACE FUNCTION bayes.thresholds(model text, query text DEFAULT NULL)
RETURNS TABLE (min_probability float8, answered float8, accuracy float8)
LANGUAGE sql STABLE ROWS 22 AS $$
    SELECT r.* FROM bayes._run_reports(model, query, '{thresholds}') AS f,
        pg_catalog.json_to_record(f) AS r (min_probability float8, answered float8, accuracy float8)
$$;

COMMENT ON FUNCTION bayes.thresholds IS
'For a range of min_probability, the share of documents that classify answers, and its accuracy on those.';

CREATE OR REPLACE FUNCTION bayes.reliability(model text, query text DEFAULT NULL)
RETURNS TABLE (low float8, high float8, documents bigint, probability float8, accuracy float8)
LANGUAGE sql STABLE ROWS 10 AS $$
    SELECT r.* FROM bayes._run_reports(model, query, '{reliability}') AS f,
        pg_catalog.json_to_record(f)
            AS r (low float8, high float8, documents bigint, probability float8, accuracy float8)
$$;

COMMENT ON FUNCTION bayes.reliability IS
'For each tenth of the best label''s or any tag''s probability: the documents, their mean, and the accuracy.';

CREATE OR REPLACE FUNCTION bayes.precision_recall(model text, label text, query text DEFAULT NULL)
RETURNS TABLE (min_probability float8, "precision" float8, recall float8, false_positive_rate float8)
LANGUAGE sql STABLE ROWS 500 AS $$
    SELECT r.* FROM bayes._run_reports(model, query, '{precision_recall}', label => label) AS f,
        pg_catalog.json_to_record(f)
            AS r (min_probability float8, "precision" float8, recall float8, false_positive_rate float8)
$$;

COMMENT ON FUNCTION bayes.precision_recall IS
'For each cut point of one label''s probability: the precision, the recall and the false-positive rate.';

CREATE OR REPLACE FUNCTION bayes.suspects(model text, query text DEFAULT NULL, top integer DEFAULT 100)
RETURNS TABLE (id text, doc text, label text, predicted text, probability float8)
LANGUAGE sql STABLE ROWS 100 AS $$
    SELECT r.id, r.doc, r.label, coalesce(r.predicted, r.tags::text), r.probability
    FROM bayes._run_reports(model, query, '{suspects}', top) WITH ORDINALITY AS f (value, index),
        pg_catalog.json_to_record(f.value) AS r (
            id text, doc text, label text, predicted text, tags text[], probability float8, rank float8)
    ORDER BY r.rank, f.index LIMIT CASE WHEN top >= 0 THEN top END
$$;

COMMENT ON FUNCTION bayes.suspects IS
'The rows most likely to be mislabelled, from the lowest probability of their own label up.';

CREATE OR REPLACE FUNCTION bayes.calibrate(model text, query text DEFAULT NULL)
RETURNS TABLE (
    documents bigint, temperature float8, log_loss_before float8, log_loss_after float8,
    calibration_error_before float8, calibration_error_after float8, skipped bigint
)
LANGUAGE sql ROWS 1 AS $$
    SELECT bayes._check_manage_privilege(model, current_user);
    SELECT * FROM pg_catalog.json_to_record(
        bayes._calibrate_model(model, current_user,
            bayes._read_sample(model, query, bayes._get_calibration_sample_bytes(), false))
    ) AS r (
        documents bigint, temperature float8, log_loss_before float8, log_loss_after float8,
        calibration_error_before float8, calibration_error_after float8, skipped bigint);
$$;

COMMENT ON FUNCTION bayes.calibrate IS
'Makes the probabilities match how often the model is right, on a query or its attached tables.';

CREATE OR REPLACE FUNCTION bayes.refine(model text, query text DEFAULT NULL)
RETURNS TABLE (documents bigint, accuracy_before float8, accuracy_after float8, applied boolean)
LANGUAGE sql ROWS 1 AS $$
    SELECT bayes._check_manage_privilege(model, current_user);
    SELECT * FROM pg_catalog.json_to_record(
        bayes._refine_model(model, current_user,
            bayes._read_sample(model, query, bayes._get_refinement_sample_bytes(), false))
    ) AS r (documents bigint, accuracy_before float8, accuracy_after float8, applied boolean);
$$;

COMMENT ON FUNCTION bayes.refine IS
'Fits a margin layer over the counts, on a query or the attached tables, and stores it if it is as accurate.';

CREATE OR REPLACE FUNCTION bayes.drop_refinement(model text) RETURNS void
LANGUAGE sql AS $$ SELECT bayes._drop_refinement(model, current_user) $$;

COMMENT ON FUNCTION bayes.drop_refinement IS
'Removes the margin layer, so that the model scores with its counts alone.';

CREATE OR REPLACE FUNCTION bayes.tune(
    model text, query text DEFAULT NULL, force boolean DEFAULT false, apply boolean DEFAULT true,
    refine boolean DEFAULT false
)
RETURNS TABLE (
    rank integer, chosen boolean, algorithm text, tokenizer jsonb, alpha float8, tfidf boolean, tokens bigint,
    accuracy float8, macro_f1 float8, log_loss float8, relative_cost float8
)
LANGUAGE plpgsql ROWS 25 AS $$
DECLARE
    trials pg_catalog.json;
BEGIN
    PERFORM bayes._check_manage_privilege(model, current_user);
    IF apply IS NOT FALSE THEN
        PERFORM bayes._check_tuning(model, current_user, query IS NOT NULL, force);
        PERFORM bayes._raise_error(
            '42501', pg_catalog.format('row security would hide rows of table %s from the rebuild', a.source),
            'Tune it as a role that sees every row.')
        FROM bayes._list_readable_attachments(current_user) AS a
        WHERE a.model = tune.model AND a.label_column IS NOT NULL AND pg_catalog.row_security_active(a.source);
    END IF;
    trials := bayes._run_trials(model, current_user, bayes._read_training_sample(model, query, 3000000), refine);
    PERFORM bayes._rebuild_model(model, query, pg_catalog.to_jsonb(r) - 'chosen', force, CASE WHEN refine
        THEN 'refine' ELSE 'calibrate' END)
    FROM pg_catalog.json_to_recordset(trials)
        AS r (chosen boolean, algorithm text, tokenizer text, alpha json, tfidf boolean)
    WHERE r.chosen AND apply IS NOT FALSE;
    RETURN QUERY SELECT * FROM pg_catalog.json_to_recordset(trials) AS r (
        rank integer, chosen boolean, algorithm text, tokenizer jsonb, alpha float8, tfidf boolean, tokens bigint,
        accuracy float8, macro_f1 float8, log_loss float8, relative_cost float8);
END
$$;

COMMENT ON FUNCTION bayes.tune IS
'Tries algorithms, tokenizers and smoothing, and with apply rebuilds with the best, then calibrates or refines.';
