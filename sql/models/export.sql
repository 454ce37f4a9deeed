-- A model as numbered lines of JSON: its settings, counts, training records, retained tokens and a
-- checksum. Integers past 53 bits are strings, which other programs would otherwise round.
-- The keys `unit`, `ledger` and `survivors` are part of the format, and are covered by the checksum.

CREATE OR REPLACE FUNCTION bayes._get_export_version() RETURNS integer
LANGUAGE sql IMMUTABLE AS $$ SELECT 2 $$;

CREATE OR REPLACE FUNCTION bayes._engine_encode_delta(delta bytea) RETURNS jsonb
LANGUAGE plpython3u STABLE AS $$
return GD["@engine@"].deltas.encode_delta(delta)
$$;

CREATE OR REPLACE FUNCTION bayes._format_export_settings(model bayes._models) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT model.settings || jsonb_build_object(
        'unit', model.weight_scale::text, 'base_unit', model.base_weight_scale::text)
$$;

CREATE OR REPLACE FUNCTION bayes._update_checksum(checksum bytea, line jsonb) RETURNS bytea
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT sha256(checksum || convert_to(line::text, 'UTF8'))
$$;

-- A table means nothing in another database, so its records, pseudo-labels included, become manual training.
CREATE OR REPLACE FUNCTION bayes._generate_export_lines(model bayes._models) RETURNS SETOF jsonb
LANGUAGE plpgsql STABLE SET extra_float_digits = 1 AS $$
BEGIN
    RETURN NEXT jsonb_build_object(
        'format', 'pg_bayes', 'version', bayes._get_export_version(), 'settings', bayes._format_export_settings(model),
        'calibration', model.calibration,
        'pruned', EXISTS (SELECT FROM bayes._retained_tokens AS s WHERE s.model_id = model.id));
    RETURN QUERY SELECT jsonb_build_object('counts', bayes._engine_encode_delta(e)) FROM bayes._dump_counts(model) AS e;
    RETURN QUERY
    SELECT jsonb_build_object('ledger', jsonb_agg(
        jsonb_build_array(l.digest::text, l.label, l.weight, l.weight_scale::text, l.prune_count) ORDER BY l.id))
    FROM (SELECT *, row_number() OVER (ORDER BY id) / 2000 AS chunk FROM bayes._ledger WHERE model_id = model.id) AS l
    GROUP BY l.chunk ORDER BY l.chunk;
    RETURN QUERY
    SELECT jsonb_build_object('survivors', jsonb_agg(jsonb_build_array(s.digest::text, s.prune_count)))
    FROM (SELECT *, row_number() OVER () / 2000 AS chunk FROM bayes._retained_tokens WHERE model_id = model.id) AS s
    GROUP BY s.chunk ORDER BY s.chunk;
END
$$;

CREATE OR REPLACE FUNCTION bayes._export_model(model text, caller bayes._caller) RETURNS SETOF jsonb
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._get_authorized_model(model, caller, 'read');
    line pg_catalog.jsonb;
    line_count bigint := 0;
    checksum pg_catalog.bytea := '';
BEGIN
    FOR line IN SELECT * FROM bayes._generate_export_lines(model_row) LOOP
        line_count := line_count + 1;
        line := line || jsonb_build_object('line', line_count);
        checksum := bayes._update_checksum(checksum, line);
        RETURN NEXT line;
    END LOOP;
    RETURN NEXT jsonb_build_object('line', line_count + 1, 'checksum', encode(checksum, 'hex'));
END
$$;
