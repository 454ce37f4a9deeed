-- The public interface to storage.

CREATE OR REPLACE FUNCTION bayes.compact(model text) RETURNS bigint
LANGUAGE sql AS $$
    SELECT bayes._compact_model(model, current_user)
$$;

COMMENT ON FUNCTION bayes.compact IS
'Merges pending deltas into the counts, and returns their number. No result depends on it.';
