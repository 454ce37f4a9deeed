-- Validates the first line of an export.

-- Returns a model's row with the settings, weight scale and calibration of an export's first line.
CREATE OR REPLACE FUNCTION bayes._parse_export_header(header jsonb) RETURNS bayes._models
LANGUAGE plpgsql STABLE AS $$
DECLARE
    imported bayes._models;
BEGIN
    IF (header #>> '{settings,unit}' ~ '^[1-9]\d{9,17}0{0,230}$') IS NOT TRUE
       OR header #>> '{settings,base_unit}' !~ '^\d{1,250}$' THEN
        PERFORM bayes._raise_invalid_export('has been altered');
    END IF;
    imported.settings := bayes._resolve_settings(header -> 'settings');
    IF header ->> 'version' = '1' THEN
        imported.settings := bayes._convert_0_1_settings(imported.settings);
    END IF;
    imported.weight_scale := header #>> '{settings,unit}';
    imported.base_weight_scale := coalesce(header #>> '{settings,base_unit}', imported.weight_scale::text);
    imported.calibration := nullif(header -> 'calibration', 'null');
    IF NOT bayes._is_valid_calibration(imported.calibration, (imported.settings -> 'multilabel')::boolean) THEN
        PERFORM bayes._raise_invalid_export('has been altered');
    END IF;
    RETURN imported;
END
$$;

-- A calibration is a temperature, or a slope and an intercept for each label and for any other label.
CREATE OR REPLACE FUNCTION bayes._is_valid_calibration(given jsonb, multilabel boolean) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT given IS NULL OR CASE
        WHEN NOT multilabel THEN given @@ 'strict $ > 1e-100 && $ < 1e100'
        WHEN jsonb_typeof(given) = 'object' AND given ? '' THEN (
            SELECT bool_and((e.value @@ 'strict $.size() == 2 && $[0].abs() < 1e100 && $[1].abs() < 1e100') IS TRUE)
            FROM jsonb_each(given) AS e)
    END IS TRUE
$$;
