-- Runs the engine's long work one step at a time, which lets it be cancelled. api/jobs.py lists the jobs.

CREATE OR REPLACE FUNCTION bayes._engine_start_job(
    model_id integer, job text, options json,
    docs text[], doc_types oid[], labels text[], weights float8[], ids text[]
) RETURNS void
LANGUAGE plpython3u STABLE AS $$
api = GD["@engine@"]
api.jobs.start_job(
    api.session, model_id, job, options, docs=docs, doc_types=doc_types, labels=labels, weights=weights, ids=ids)
$$;

-- `reply` has the rows that the previous step requested, as JSON.
CREATE OR REPLACE FUNCTION bayes._engine_step_job(reply json) RETURNS bayes._job_step
LANGUAGE plpython3u STABLE AS $$
api = GD["@engine@"]
return api.jobs.step_job(api.session, reply)
$$;

CREATE OR REPLACE FUNCTION bayes._engine_end_job() RETURNS void
LANGUAGE plpython3u STABLE AS $$
api = GD["@engine@"]
api.jobs.end_job(api.session)
$$;

-- Returns the training records of the digests as parallel arrays. `indices` start at 1.
CREATE OR REPLACE FUNCTION bayes._find_training_records(model bayes._models, digests bigint[]) RETURNS json
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT json_build_object(
            'indices', array_agg(d.index), 'labels', array_agg(r.label), 'weights', array_agg(r.weight),
            'weight_scales', array_agg(r.weight_scale), 'prune_counts', array_agg(r.prune_count),
            'copy_counts', array_agg(r.copy_count))
        FROM unnest(digests) WITH ORDINALITY AS d (digest, index), LATERAL (
            SELECT l.label, l.weight, l.weight_scale, l.prune_count, count(*) AS copy_count FROM bayes._ledger AS l
            WHERE l.model_id = model.id AND l.digest = d.digest GROUP BY 1, 2, 3, 4
        ) AS r);
END
$$;

-- Returns how many consecutive prunes have retained each token.
CREATE OR REPLACE FUNCTION bayes._find_prune_counts(model bayes._models, token_digests bigint[]) RETURNS json
LANGUAGE sql STABLE AS $$
    SELECT to_json(ARRAY(
        SELECT coalesce(
            (SELECT r.prune_count FROM bayes._retained_tokens AS r WHERE (r.model_id, r.digest) = (model.id, t)), 0)
        FROM unnest(token_digests) AS t))
$$;

-- Returns the job's last step. `options` is an object with its named arguments.
CREATE OR REPLACE FUNCTION bayes._run_job(
    model bayes._models, job text, options json, docs text[], doc_types oid[],
    labels text[] DEFAULT NULL, weights float8[] DEFAULT NULL, ids text[] DEFAULT NULL
) RETURNS bayes._job_step
LANGUAGE plpgsql STABLE SET extra_float_digits = 1 AS $$
DECLARE
    step bayes._job_step;
BEGIN
    PERFORM bayes._sync_model_cache(model);
    PERFORM bayes._engine_start_job(model.id, job, options, docs, doc_types, labels, weights, ids);
    WHILE step.is_last IS NOT TRUE LOOP
        step := bayes._engine_step_job(CASE
            WHEN bayes._fetch_missing_pages(model, step.page_request) THEN NULL
            WHEN step.digests IS NOT NULL THEN bayes._find_training_records(model, step.digests)
            WHEN step.token_digests IS NOT NULL THEN bayes._find_prune_counts(model, step.token_digests)
        END);
        IF step.notice IS NOT NULL THEN
            RAISE NOTICE '%', step.notice;
        ELSIF step.error_info IS NOT NULL THEN
            PERFORM bayes._raise_if_error(step.error_info);
        END IF;
    END LOOP;
    PERFORM bayes._engine_end_job();
    RETURN step;
EXCEPTION WHEN query_canceled OR OTHERS THEN
    -- A job can hold much memory.
    PERFORM bayes._engine_end_job();
    RAISE;
END
$$;
