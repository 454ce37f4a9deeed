-- Stores and removes the margin layer, which is the scope '#' of a model's counts.

CREATE OR REPLACE FUNCTION bayes._get_refinement_sample_bytes() RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$ SELECT 32000000::bigint $$;

CREATE OR REPLACE FUNCTION bayes._is_refined(model bayes._models) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$ SELECT model.settings ->> 'refinement' IS NOT NULL $$;

-- Takes the compaction lock. Writers do not wait for that, but leave their deltas pending.
CREATE OR REPLACE FUNCTION bayes._erase_layer(model bayes._models) RETURNS void
LANGUAGE sql AS $$
    SELECT FROM bayes._compaction_state AS s WHERE s.model_id = model.id FOR UPDATE;
    -- An empty delta makes the compaction start a generation, which invalidates cached pages.
    SELECT bayes._append_bulk_delta(model, ''), bayes._compact_deltas(model);
    DELETE FROM bayes._counts AS c WHERE c.model_id = model.id AND c.scope = '#';
$$;

-- Compacts a layer that has been appended, without the tokens of documents untrained since its fit.
CREATE OR REPLACE FUNCTION bayes._finish_layer(model bayes._models) RETURNS void
LANGUAGE sql AS $$
    SELECT bayes._compact_deltas(model), bayes._record_write();
    SELECT bayes._append_bulk_delta(model, decode(d.delta #>> '{}', 'hex'))
    FROM bayes._list_page_ranges(model, true) AS r,
        bayes._run_operation(model, 'encode_unknown_tokens', json_build_object('range_index', r.range_index))
            AS d (delta)
    WHERE r.scope = '#' AND d.delta::text <> '""';
    SELECT bayes._compact_deltas(model), bayes._record_write();
$$;

-- If the layer is less accurate than the counts alone, the model is left with those, calibrated.
CREATE OR REPLACE FUNCTION bayes._refine_model(model text, caller bayes._caller, sample bayes._batch) RETURNS json
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    fitted pg_catalog.record;
    model_row bayes._models;
    state pg_catalog.jsonb;
BEGIN
    PERFORM bayes._get_authorized_model(model, caller, 'manage'), bayes._require_read_committed('refine');
    fitted := bayes._run_fitting_job(model, caller, 'refine', sample);
    model_row := fitted.model_row;
    state := (fitted.result).state;
    IF state ? 'delta' OR bayes._is_refined(model_row) THEN
        PERFORM bayes._erase_layer(model_row);
    END IF;
    UPDATE bayes._models AS m SET
        settings = m.settings || jsonb_build_object('refinement', state -> 'refinement'),
        calibration = nullif(state -> 'calibration', 'null')
    WHERE m.id = model_row.id RETURNING * INTO model_row;
    IF state ? 'delta' THEN
        PERFORM bayes._append_bulk_delta(model_row, decode(state ->> 'delta', 'hex')), bayes._finish_layer(model_row);
    END IF;
    RETURN (fitted.result).rows[1];
END
$$;

-- A single-label model gets the temperature that suited its counts at the fit.
CREATE OR REPLACE FUNCTION bayes._drop_refinement(model text, caller bayes._caller) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 AS $$
DECLARE
    model_row bayes._models := bayes._lock_model_for_write(model, caller, 'manage');
BEGIN
    IF bayes._is_refined(model_row) THEN
        PERFORM bayes._erase_layer(model_row);
        UPDATE bayes._models AS m SET
            settings = m.settings || '{"refinement": null}',
            calibration = CASE WHEN NOT m.multilabel
                THEN to_jsonb(m.calibration::float8 * (m.settings #> '{refinement,temperature_ratio}')::float8) END
        WHERE m.id = model_row.id;
    END IF;
END
$$;
