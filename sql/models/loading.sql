-- Loads an export into a model. Importing, copying, merging and replacing all use this.

-- Returns NULL if the JSON is not an exported delta.
CREATE OR REPLACE FUNCTION bayes._engine_decode_delta(counts jsonb) RETURNS bytea
LANGUAGE plpython3u STABLE STRICT AS $$
return GD["@engine@"].deltas.decode_delta(counts)
$$;

CREATE OR REPLACE FUNCTION bayes._engine_count_reserved_labels(settings text[]) RETURNS integer
LANGUAGE plpython3u STABLE AS $$
api = GD["@engine@"]
return api.settings.count_reserved_labels(api.session, settings)
$$;

CREATE OR REPLACE FUNCTION bayes._load_training_records(model bayes._models, rows jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF jsonb_array_length(rows) >= bayes._get_record_id_gap() OR EXISTS (
        SELECT FROM (SELECT DISTINCT r ->> 1, (r ->> 2)::float8, r ->> 3 FROM jsonb_array_elements(rows) AS r)
            AS e (label, weight, weight_scale)
        WHERE bayes._get_training_error(model, e.label, e.weight) IS NOT NULL
           OR (e.weight_scale ~ '^\d{1,255}$') IS NOT TRUE
    ) THEN
        PERFORM bayes._raise_invalid_export('has been altered');
    END IF;
    PERFORM bayes._insert_training_records(
        model.id, array_agg((r ->> 0)::bigint), array_agg(r ->> 1), array_agg((r ->> 2)::float8),
        array_agg((r ->> 3)::numeric), array_agg((r ->> 4)::integer), NULL, false)
    FROM jsonb_array_elements(rows) AS r;
END
$$;

CREATE OR REPLACE FUNCTION bayes._check_mergeable(model bayes._models, source bayes._models, is_pruned boolean)
RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    different pg_catalog.text := (
        SELECT string_agg(DISTINCT regexp_replace(s.key, '^(base_)?unit$', 'decay'), ', ')
        FROM jsonb_each(bayes._format_export_settings(source)) AS s
        WHERE s.value <> bayes._format_export_settings(model) -> s.key AND s.key <> 'refinement');
BEGIN
    IF bayes._is_refined(source) THEN
        PERFORM bayes._raise_error(
            '22023', 'a refined model cannot be merged into another: margin layers do not add up',
            'Call bayes.drop_refinement on it, or on a copy of it, and refine the merged model.');
    ELSIF different IS NOT NULL THEN
        PERFORM bayes._raise_error(
            '22023', format('the models differ in %s, so they cannot be merged', different),
            'Create them with the same settings, and decay them by the same factors in the same order.');
    ELSIF is_pruned AND EXISTS (SELECT FROM bayes._retained_tokens AS s WHERE s.model_id = model.id) THEN
        PERFORM bayes._raise_error('55000', 'both models have been pruned', 'Merge first, and prune afterwards.');
    END IF;
END
$$;

-- Prepares for an export's lines, and returns the name of the model that is to take them.
CREATE OR REPLACE FUNCTION bayes._begin_load(model text, caller bayes._caller, action text, header jsonb)
RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    imported bayes._models := bayes._parse_export_header(header);
    model_row bayes._models;
BEGIN
    IF action = 'merge_model' THEN
        -- Merging only appends, so writers need not wait for it.
        PERFORM bayes._get_authorized_model(model, caller, 'manage'), bayes._require_read_committed(action);
        PERFORM bayes._check_mergeable(
            bayes._lock_model_for_maintenance(model, caller, true), imported, header -> 'pruned' = 'true');
    ELSIF action = 'replace_model' THEN
        model_row := bayes._begin_rewrite(model, caller, action);
        imported.weight_scale := CASE WHEN bayes._list_training_tables(model_row.id) = '{}'
            THEN imported.weight_scale END;
        RETURN (bayes._create_staging_model(model_row, imported, caller)).name;
    ELSE
        PERFORM bayes._insert_model(model, caller, imported.settings, false);
        UPDATE bayes._models AS m SET
            calibration = imported.calibration, weight_scale = imported.weight_scale,
            base_weight_scale = imported.base_weight_scale
        WHERE m.name = model COLLATE "C";
    END IF;
    RETURN model;
END
$$;

CREATE OR REPLACE FUNCTION bayes._load_line(model text, caller bayes._caller, line jsonb) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._lock_model_for_write(model, caller, 'manage', is_exclusive => false);
    delta pg_catalog.bytea := bayes._engine_decode_delta(line -> 'counts');
BEGIN
    IF delta IS NOT NULL THEN
        PERFORM bayes._append_bulk_delta(model_row, delta);
    ELSIF line ? 'ledger' THEN
        PERFORM bayes._load_training_records(model_row, line -> 'ledger');
    ELSIF line ? 'survivors' THEN
        INSERT INTO bayes._retained_tokens (model_id, digest, prune_count)
        SELECT model_row.id, (r ->> 0)::bigint, (r ->> 1)::integer FROM jsonb_array_elements(line -> 'survivors') AS r;
    ELSIF line ? 'checksum' THEN
        PERFORM bayes._compact_deltas(model_row);
        IF (bayes._get_compaction_state(model_row)).peak_label_count
           - bayes._engine_count_reserved_labels(bayes._get_engine_settings(model_row)) > bayes._get_label_limit() THEN
            PERFORM bayes._raise_if_error(bayes._describe_label_limit(model_row));
        END IF;
    ELSE
        PERFORM bayes._raise_invalid_export('has been altered');
    END IF;
END
$$;

-- The cursor selects an export's lines in order, and is read with the caller's privileges.
CREATE OR REPLACE FUNCTION bayes._load_export(model text, action text, lines refcursor, force boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    line pg_catalog.jsonb;
    target_name pg_catalog.text;
    fitting pg_catalog.text;
    scans bayes._table_scan[] := '{}';
BEGIN
    FETCH lines INTO line;
    target_name := bayes._begin_load(model, current_user, action, line);
    fitting := CASE WHEN line #>> '{settings,refinement}' IS NOT NULL THEN 'refine' END;
    IF action = 'replace_model' THEN
        scans := bayes._open_training_tables(target_name);
    END IF;
    IF pg_catalog.cardinality(scans) > 0 THEN
        PERFORM bayes._check_lossless_rebuild(model, current_user, '{}') WHERE force IS NOT TRUE;
        PERFORM bayes._apply_table_scans(target_name, 'train', scans);
        PERFORM bayes._fit_staging_model(model, target_name, NULL, fitting);
    ELSE
        LOOP
            FETCH lines INTO line;
            EXIT WHEN NOT FOUND;
            PERFORM bayes._load_line(target_name, current_user, line);
        END LOOP;
    END IF;
    CLOSE lines;
    IF action = 'replace_model' THEN
        PERFORM bayes._finish_rebuild(model, target_name, scans, force OR pg_catalog.cardinality(scans) = 0, '{}');
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION bayes._load_model(model text, action text, source text, force boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    lines pg_catalog.refcursor;
BEGIN
    IF model = source AND action <> 'copy_model' THEN
        PERFORM bayes._raise_error(
            '22023', pg_catalog.format('%s needs two different models', action),
            'Name the model to change, and then the one to take the training from.');
    END IF;
    OPEN lines NO SCROLL FOR SELECT * FROM bayes.export_model(source);
    PERFORM bayes._load_export(model, action, lines, force);
END
$$;
