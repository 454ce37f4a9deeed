-- calibrate and tune work on a sample, and lock nothing until they have their result.

CREATE OR REPLACE FUNCTION bayes._get_calibration_sample_bytes() RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$ SELECT 12000000::bigint $$;

-- Runs a job that fits something to the model, and then locks the model, which must not have changed.
CREATE OR REPLACE FUNCTION bayes._run_fitting_job(
    model text, caller name, job text, sample bayes._batch, OUT model_row bayes._models, OUT result bayes._job_step
)
LANGUAGE plpgsql AS $$
DECLARE
    fitted pg_catalog.record;
    previous bayes._models;
BEGIN
    -- One statement, so that the settings and the counts come from one snapshot.
    SELECT m AS model, bayes._run_example_job(m, job, sample, '{}') AS step INTO fitted
    FROM bayes._get_authorized_model(model, caller, 'manage') AS m;
    previous := fitted.model;
    result := fitted.step;
    model_row := bayes._lock_model_for_write(model, caller, 'manage');
    IF (model_row.id, bayes._get_engine_settings(model_row))
       IS DISTINCT FROM (previous.id, bayes._get_engine_settings(previous)) THEN
        PERFORM bayes._raise_error(
            '40001', format('model "%s" was changed while it was being %sd', model, job), 'Repeat the call.');
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION bayes._calibrate_model(model text, caller bayes._caller, sample bayes._batch) RETURNS json
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    fitted pg_catalog.record := bayes._run_fitting_job(model, caller, 'calibrate', sample);
BEGIN
    UPDATE bayes._models AS m SET calibration = (fitted.result).state::jsonb WHERE m.id = (fitted.model_row).id;
    RETURN (fitted.result).rows[1];
END
$$;

CREATE OR REPLACE FUNCTION bayes._run_trials(model text, caller bayes._caller, sample bayes._batch, refine boolean)
RETURNS json
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT to_json(
        (bayes._run_example_job(bayes._get_authorized_model(model, caller, 'manage'), 'tune', sample,
            jsonb_strip_nulls(jsonb_build_object('refine', nullif(refine, false))))).rows::json[])
$$;

-- Raises, before the search, the errors that the rebuild would raise after it.
CREATE OR REPLACE FUNCTION bayes._check_tuning(model text, caller bayes._caller, has_query boolean, force boolean)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM bayes._get_authorized_model(model, caller, 'manage'), bayes._require_read_committed('tune');
    IF current_setting('transaction_read_only')::boolean THEN
        PERFORM bayes._raise_error(
            '25006', 'tune cannot run in a read-only transaction',
            'It ends by rebuilding the model, unless you pass apply => false.');
    END IF;
    PERFORM bayes._check_lossless_rebuild(model, caller, CASE WHEN NOT has_query THEN '{}'::bigint[] END)
    WHERE force IS NOT TRUE;
END
$$;
