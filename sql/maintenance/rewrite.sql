-- Rewrites all of a model's counts.

-- Writes the counts into as few pages as they need, with dropped_digits fewer digits.
CREATE OR REPLACE FUNCTION bayes._rewrite_counts(model bayes._models, dropped_digits integer) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    delta pg_catalog.bytea;
    is_erased boolean := false;
BEGIN
    -- The function has returned all its rows by the time that the loop gets the first.
    FOR delta IN SELECT * FROM bayes._dump_counts(model, dropped_digits) UNION ALL SELECT '' LOOP
        IF NOT is_erased THEN
            PERFORM bayes._erase_counts(model);
            is_erased := true;
        END IF;
        PERFORM bayes._append_bulk_delta(model, delta);
    END LOOP;
    PERFORM bayes._compact_deltas(model), bayes._record_write();
END
$$;
