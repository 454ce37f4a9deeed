-- The support functions of the aggregate conditional_probability. Its state is {matches, total}.

-- Users' views may depend on the type, so it is never dropped.
DO $$
BEGIN
    IF pg_catalog.to_regtype('bayes.estimate') IS NULL THEN
        CREATE TYPE bayes.estimate AS (probability float8, matches bigint, total bigint, low float8, high float8);
    END IF;
END
$$;

COMMENT ON TYPE bayes.estimate IS 'A proportion of rows, with its counts and its 95% Wilson interval.';

CREATE OR REPLACE FUNCTION bayes._add_event(state bigint[], event boolean, given boolean) RETURNS bigint[]
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN CASE WHEN given THEN ARRAY[state[1] + event::integer, state[2] + 1] ELSE state END;
END
$$;

-- The inverse transition, which lets a moving window drop a row without restarting.
CREATE OR REPLACE FUNCTION bayes._remove_event(state bigint[], event boolean, given boolean) RETURNS bigint[]
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN CASE WHEN given THEN ARRAY[state[1] - event::integer, state[2] - 1] ELSE state END;
END
$$;

CREATE OR REPLACE FUNCTION bayes._combine_event_counts(state bigint[], other_state bigint[]) RETURNS bigint[]
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT ARRAY[state[1] + other_state[1], state[2] + other_state[2]]
$$;

CREATE OR REPLACE FUNCTION bayes._compute_wilson_interval(state bigint[]) RETURNS bayes.estimate
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    z CONSTANT pg_catalog.float8 := 1.959963984540054;
    n pg_catalog.float8 := nullif(state[2], 0);
    p pg_catalog.float8 := state[1] / n;
    center pg_catalog.float8 := (n * p + z * z / 2) / (n + z * z);
    half_width pg_catalog.float8 := z * pg_catalog.sqrt(n * p * (1 - p) + z * z / 4) / (n + z * z);
BEGIN
    -- Rounding would leave the bounds slightly off 0 and 1.
    RETURN (p, state[1], state[2],
            CASE WHEN p = 0 THEN p ELSE center - half_width END, CASE WHEN p = 1 THEN p ELSE center + half_width END);
END
$$;
