-- Decay raises the model's weight_scale, so that all the scaled counts stored so far stand for less.
-- The engine shrinks alpha with them, for the decay beyond base_weight_scale.

-- Drops digits from the scaled counts before the oldest fall outside the range of float8. All but the
-- first 18 digits of a scaled count are zeros, so recent training stays exact.
CREATE OR REPLACE FUNCTION bayes._scale_down_counts(model bayes._models) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    dropped_digits integer := length(model.weight_scale::text) - 110;
    divisor numeric := concat('1e', dropped_digits);
BEGIN
    -- Another decay or a rebuild may have come first.
    IF dropped_digits <= 0 THEN
        RETURN;
    END IF;
    PERFORM bayes._rewrite_counts(model, dropped_digits);
    UPDATE bayes._ledger AS l SET weight_scale = CASE WHEN l.weight_scale >= divisor * 1e40
        THEN div(l.weight_scale, divisor) ELSE 0 END
    WHERE l.model_id = model.id AND l.weight_scale > 0;
    UPDATE bayes._models AS m SET
        weight_scale = div(m.weight_scale, divisor),
        base_weight_scale = CASE WHEN m.base_weight_scale >= divisor * 1e40
            THEN div(m.base_weight_scale, divisor) ELSE 0 END
    WHERE m.id = model.id;
END
$$;

CREATE OR REPLACE FUNCTION bayes._compute_decayed_scale(weight_scale numeric, factor float8) RETURNS numeric
LANGUAGE sql IMMUTABLE AS $$
    SELECT round(q.weight_scale, least(0, 18 - length(q.weight_scale::text)))
    FROM round(weight_scale / factor::numeric) AS q (weight_scale)
$$;

-- Trainers need not wait, because each training record keeps the weight_scale that it was trained with.
CREATE OR REPLACE FUNCTION bayes._decay_model(model text, caller bayes._caller, factor float8) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._get_authorized_model(model, caller, 'manage');
BEGIN
    IF (factor BETWEEN 1e-20::float8 AND 1) IS NOT TRUE THEN
        PERFORM bayes._raise_error(
            '22023', format('the factor cannot be %s', coalesce(factor::text, 'NULL')),
            'Give a number from 1e-20 to 1. Once a day, 0.9 halves old training in about a week.');
    ELSIF model_row.weight_scale > 1e200 THEN
        PERFORM bayes._scale_down_counts(bayes._lock_model_for_rewrite(model, caller, 'this decay'));
    END IF;
    model_row := bayes._lock_model_for_write(model, caller, 'manage', is_exclusive => false);
    UPDATE bayes._models AS m SET weight_scale = bayes._compute_decayed_scale(m.weight_scale, factor)
    WHERE m.id = model_row.id;
END
$$;
