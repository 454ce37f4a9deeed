-- Trains a model from scratch, in one transaction, while its writers go on.

CREATE OR REPLACE FUNCTION bayes._is_decayed(model bayes._models) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT model.weight_scale <> 1000000000 AND EXISTS (
        SELECT FROM bayes._ledger AS l WHERE l.model_id = model.id AND l.weight_scale < model.weight_scale)
$$;

-- Raises an error if training from scratch would lose decay, or manual training other than that with the
-- retained fingerprints. NULL retained_fingerprints stand for all of it.
CREATE OR REPLACE FUNCTION bayes._check_lossless_rebuild(
    model text, caller bayes._caller, retained_fingerprints bigint[]
) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._get_authorized_model(model, caller, 'manage');
    lost_count CONSTANT bigint := (
        SELECT count(*) FROM (
            SELECT bayes._compute_fingerprint(l.digest, l.label, l.weight)
            FROM bayes._list_manual_records(model_row.id) AS l
            WHERE NOT l.is_pseudo_label AND retained_fingerprints IS NOT NULL
            EXCEPT ALL SELECT unnest(retained_fingerprints)
        ) AS lost);
BEGIN
    IF lost_count > 0 THEN
        PERFORM bayes._raise_error(
            '55000', format('rebuilding model "%s" would lose %s documents that no attached table has', model,
                lost_count),
            'Pass force => true, or give rebuild or tune a query that selects them, with any weights that they have.');
    ELSIF bayes._is_decayed(model_row) THEN
        PERFORM bayes._raise_error(
            '55000', format('rebuilding model "%s" would lose its decay', model),
            'Pass force => true to give all documents their full weight again.');
    END IF;
END
$$;

-- The staging model starts with the calibration if it can use it. That is outdated if the settings change.
CREATE OR REPLACE FUNCTION bayes._begin_rebuild(
    model text, caller bayes._caller, settings jsonb, keeps_calibration boolean,
    OUT staging_name text, OUT has_manual_training boolean, OUT outdated_fitting text
)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._begin_rewrite(model, caller, 'rebuild');
    target bayes._models;
BEGIN
    target.settings := bayes._resolve_settings(settings, model_row.settings);
    target.calibration := CASE WHEN keeps_calibration AND NOT bayes._is_refined(model_row)
        AND target.settings -> 'multilabel' = model_row.settings -> 'multilabel' THEN model_row.calibration END;
    staging_name := (bayes._create_staging_model(model_row, target, caller)).name;
    has_manual_training := EXISTS (SELECT FROM bayes._list_manual_records(model_row.id));
    outdated_fitting := CASE
        WHEN bayes._is_refined(model_row) THEN 'refine'
        WHEN model_row.calibration IS NOT NULL AND target.settings <> model_row.settings THEN 'calibrate' END;
END
$$;

-- Returns the fingerprints that the model's training records would have for the examples.
CREATE OR REPLACE FUNCTION bayes._fingerprint_examples(model text, caller bayes._caller, batch bayes._batch)
RETURNS bigint[]
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._get_authorized_model(model, caller, 'manage');
    valid pg_catalog.record := bayes._validate_batch(model_row, batch);
BEGIN
    RETURN ARRAY(
        SELECT bayes._compute_fingerprint(e.digest, e.label, e.weight) FROM unnest(
            (bayes._engine_compute_digests(
                bayes._get_engine_settings(model_row), valid.doc_types[1], coalesce(valid.docs, '{}'))).digests,
            valid.labels, valid.weights) AS e (digest, label, weight));
END
$$;

-- A query and the tables must be read in one snapshot, as a row that is in both counts once.
CREATE OR REPLACE FUNCTION bayes._open_rebuild_sources(
    model text, query text, OUT rows refcursor, OUT doc_type regtype, OUT label_type regtype,
    OUT scans bayes._table_scan[]
)
LANGUAGE plpgsql STABLE SET cursor_tuple_fraction = 1 AS $$
DECLARE
    examples pg_catalog.text;
BEGIN
    scans := bayes._open_training_tables(model);
    IF query IS NOT NULL THEN
        SELECT p.examples, p.doc_type, p.label_type INTO examples, doc_type, label_type
        FROM bayes._plan_examples(query) AS p;
        OPEN rows NO SCROLL FOR EXECUTE examples;
    END IF;
END
$$;

-- Trains the staging model on a query's rows. With fingerprinted_model, it returns their fingerprints in that one.
CREATE OR REPLACE FUNCTION bayes._train_staging_model(
    model text, rows refcursor, doc_type regtype, label_type regtype, fingerprinted_model text
) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    batch bayes._batch;
    fingerprints bigint[] := '{}';
BEGIN
    WHILE batch.is_last IS NOT TRUE LOOP
        batch := bayes._read_batch(rows, bayes._get_batch_byte_limit(), doc_type, label_type);
        PERFORM bayes._apply_training_batch(
            model, current_user, 'train', doc_type, label_type, batch.docs, batch.labels, batch.weights);
        IF fingerprinted_model IS NOT NULL THEN
            fingerprints := pg_catalog.array_cat(
                fingerprints, bayes._fingerprint_examples(fingerprinted_model, current_user, batch));
        END IF;
    END LOOP;
    CLOSE rows;
    RETURN fingerprints;
END
$$;

-- Returns a sample of all that a rebuild learns.
CREATE OR REPLACE FUNCTION bayes._read_training_sample(model text, query text, bytes bigint) RETURNS bayes._batch
LANGUAGE sql STABLE AS $$
    SELECT bayes._read_sample(model, query, bytes, EXISTS (
        SELECT FROM bayes._list_readable_attachments(current_user) AS a WHERE a.model = $1
            AND a.label_column IS NOT NULL))
$$;

-- Catches up and swaps. The check is repeated, as manual training may have arrived in the meantime.
CREATE OR REPLACE FUNCTION bayes._finish_rebuild(
    model text, staging_name text, scans bayes._table_scan[], force boolean, retained_fingerprints bigint[]
) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM bayes._catch_up(model, staging_name, scans);
    PERFORM bayes._check_lossless_rebuild(model, current_user, retained_fingerprints) WHERE force IS NOT TRUE;
    PERFORM bayes._execute_statements(bayes._swap_staging_model(model, current_user, false));
END
$$;

-- `fitting` is 'refine', 'calibrate' or NULL. Rows that do not suffice for it leave the rebuild valid.
CREATE OR REPLACE FUNCTION bayes._fit_staging_model(model text, staging_name text, query text, fitting text)
RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF fitting IS NULL THEN
        RETURN;
    END IF;
    PERFORM bayes.compact(staging_name);
    IF fitting = 'refine' THEN
        PERFORM bayes._refine_model(staging_name, current_user, bayes._read_training_sample(
            staging_name, query, bayes._get_refinement_sample_bytes()));
    ELSE
        PERFORM bayes._calibrate_model(staging_name, current_user, bayes._read_training_sample(
            staging_name, query, bayes._get_calibration_sample_bytes()));
    END IF;
EXCEPTION WHEN invalid_parameter_value THEN
    RAISE WARNING 'model "%" was rebuilt, but not %d: %', model, fitting, SQLERRM;
    IF fitting = 'refine' THEN
        PERFORM bayes.drop_refinement(staging_name), bayes._fit_staging_model(model, staging_name, query, 'calibrate');
    END IF;
END
$$;

-- `tune` passes the `fitting` to end with. Without it, the model's own is repeated if it is outdated.
CREATE OR REPLACE FUNCTION bayes._rebuild_model(
    model text, query text, settings jsonb, force boolean, fitting text DEFAULT NULL
) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    rebuild pg_catalog.record := bayes._begin_rebuild(model, current_user, settings, fitting IS NULL);
    staging_name CONSTANT pg_catalog.text := rebuild.staging_name;
    sources pg_catalog.record;
    retained_fingerprints bigint[] := '{}';
BEGIN
    sources := bayes._open_rebuild_sources(staging_name, query);
    IF query IS NOT NULL THEN
        retained_fingerprints := bayes._train_staging_model(
            staging_name, sources.rows, sources.doc_type, sources.label_type,
            CASE WHEN rebuild.has_manual_training AND force IS NOT TRUE THEN model END);
    END IF;
    PERFORM bayes._check_lossless_rebuild(model, current_user, retained_fingerprints) WHERE force IS NOT TRUE;
    PERFORM bayes._apply_table_scans(
        staging_name, CASE WHEN query IS NULL THEN 'train' ELSE 'replace_manual' END, sources.scans);
    IF query IS NOT NULL OR pg_catalog.cardinality(sources.scans) > 0 THEN
        PERFORM bayes._fit_staging_model(model, staging_name, query, coalesce(fitting, rebuild.outdated_fitting));
    END IF;
    PERFORM bayes._finish_rebuild(model, staging_name, sources.scans, force, retained_fingerprints);
END
$$;
