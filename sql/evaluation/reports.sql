-- The reports only read, and are STABLE throughout, so that they see the rows and the model in one snapshot.

CREATE OR REPLACE FUNCTION bayes._run_example_job(model bayes._models, job text, batch bayes._batch, options jsonb)
RETURNS bayes._job_step
LANGUAGE plpgsql STABLE AS $$
DECLARE
    valid pg_catalog.record := bayes._validate_batch(model, batch);
BEGIN
    RETURN bayes._run_job(
        model, job, (options || jsonb_build_object('table_row_count', valid.table_row_count))::json,
        valid.docs, valid.doc_types, valid.labels, valid.weights, valid.ids);
END
$$;

CREATE OR REPLACE FUNCTION bayes._evaluate_batch(
    model text, caller bayes._caller, batch bayes._batch, state text, reports text[], top integer, label text
) RETURNS bayes._job_step
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN bayes._run_example_job(
        bayes._get_authorized_model(model, caller, 'read'), 'report', batch,
        jsonb_build_object('state', state, 'reports', reports, 'top', top, 'label', label, 'is_last', batch.is_last));
END
$$;

-- Scores each row once, and returns the rows of all the reports, each with its name in the key `report`.
-- Each batch adds to the state that the previous one returned. Each returns its own `top` suspects.
CREATE OR REPLACE FUNCTION bayes._run_reports(
    model text, query text, reports text[], top integer DEFAULT NULL, label text DEFAULT NULL
) RETURNS SETOF json
LANGUAGE plpgsql STABLE AS $$
DECLARE
    examples pg_catalog.record := bayes._open_examples(model, query);
    rows pg_catalog.refcursor := examples.rows;
    batch bayes._batch;
    step bayes._job_step;
BEGIN
    IF top < 0 THEN
        PERFORM bayes._raise_error('22023', 'top cannot be negative', 'Pass NULL to get every row.');
    END IF;
    WHILE batch.is_last IS NOT TRUE LOOP
        batch := bayes._read_batch(rows, 4000000, examples.doc_type, examples.label_type);
        step := bayes._evaluate_batch(model, current_user, batch, step.state, reports, top, label);
        RETURN QUERY SELECT pg_catalog.unnest(step.rows)::json;
    END LOOP;
    CLOSE rows;
END
$$;
