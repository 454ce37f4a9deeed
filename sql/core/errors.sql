-- Raising errors, and describing invalid values. An error_info is {SQLSTATE, message, hint}, or NULL.

CREATE OR REPLACE FUNCTION bayes._raise_error(code text, message text, hint text) RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RAISE USING ERRCODE = code, MESSAGE = message, HINT = hint;
END
$$;

CREATE OR REPLACE FUNCTION bayes._raise_if_error(error_info text[]) RETURNS void
LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT bayes._raise_error(error_info[1], error_info[2], error_info[3])
$$;

CREATE OR REPLACE FUNCTION bayes._get_name_error(description text, name text) RETURNS text[]
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE
        WHEN coalesce(name, '') = '' THEN
            ARRAY['22023', format('the %s is empty or NULL', description), 'Give it at least one character.']
        WHEN length(name) > 200 THEN
            ARRAY['54000', format('the %s "%s..." is longer than 200 characters', description, left(name, 40)),
                  'Check the order of the arguments or columns, or use a shorter one.']
    END
$$;

-- NaN sorts above all numbers, so it is out of range too.
CREATE OR REPLACE FUNCTION bayes._get_weight_error(weight float8) RETURNS text[]
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE
        WHEN weight < 0 THEN
            ARRAY['22023', format('the weight %s is negative', weight),
                  'To take training back, use bayes.untrain.']
        WHEN weight IS NULL OR weight NOT BETWEEN 1e-6::float8 AND 1e12::float8 THEN
            ARRAY['22023', format('the weight cannot be %s', coalesce(weight::text, 'NULL')),
                  'A weight is a number from 0.000001 to 1e12. The usual one is 1.']
    END
$$;

CREATE OR REPLACE FUNCTION bayes._get_example_error(label text, weight float8) RETURNS text[]
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT coalesce(bayes._get_name_error('label', label), bayes._get_weight_error(weight))
$$;

-- Returns the first sentence of a hint, or '' if none of the choices resembles the name.
CREATE OR REPLACE FUNCTION bayes._engine_suggest_closest_name(name text, choices text[]) RETURNS text
LANGUAGE plpython3u STABLE PARALLEL SAFE AS $$
return GD["@engine@"].settings.suggest_closest_name(name, choices)
$$;
