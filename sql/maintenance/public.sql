-- The public interface to maintenance.

CREATE OR REPLACE FUNCTION bayes.decay(model text, factor float8) RETURNS void
LANGUAGE sql AS $$
    SELECT bayes._decay_model(model, current_user, factor)
$$;

COMMENT ON FUNCTION bayes.decay IS
'Multiplies all training so far by the factor, so that new training counts for more.';

CREATE OR REPLACE FUNCTION bayes.prune(model text, max_tokens bigint) RETURNS bigint
LANGUAGE sql AS $$
    SELECT bayes._prune_model(model, max_tokens)
$$;

COMMENT ON FUNCTION bayes.prune IS
'Retains the tokens with the most information about the labels, max_tokens in each scope. Returns the number dropped.';

CREATE OR REPLACE FUNCTION bayes.check_model(model text) RETURNS TABLE (source regclass, problem text, hint text)
LANGUAGE sql STABLE AS $$
    SELECT * FROM bayes._check_integrity(model, current_user) UNION ALL SELECT * FROM bayes._detect_drift(model)
$$;

COMMENT ON FUNCTION bayes.check_model IS
'A row for each inconsistency, such as drift from an attached table.';

CREATE OR REPLACE FUNCTION bayes.rename_label(model text, label text, new_name text) RETURNS void
LANGUAGE sql AS $$
    SELECT bayes._change_label(model, current_user, label, new_name, is_drop => false)
$$;

COMMENT ON FUNCTION bayes.rename_label IS 'Gives a label another name. If that exists, the two labels are merged.';

CREATE OR REPLACE FUNCTION bayes.drop_label(model text, label text) RETURNS void
LANGUAGE sql AS $$
    SELECT bayes._change_label(model, current_user, label, NULL, is_drop => true)
$$;

COMMENT ON FUNCTION bayes.drop_label IS
'Removes a label and its documents. A multi-label model keeps the documents, with their other labels.';
