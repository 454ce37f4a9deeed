-- The public interface to privileges.

CREATE OR REPLACE FUNCTION bayes.grant_model(model text, role text, privilege text) RETURNS void
LANGUAGE sql AS $$
    SELECT bayes._change_grant(model, current_user, role, privilege, true)
$$;

COMMENT ON FUNCTION bayes.grant_model IS
'Lets a role, or PUBLIC, score with, read, train or manage the model. Each privilege includes those before it.';

CREATE OR REPLACE FUNCTION bayes.revoke_model(model text, role text, privilege text) RETURNS void
LANGUAGE sql AS $$
    SELECT bayes._change_grant(model, current_user, role, privilege, false)
$$;

COMMENT ON FUNCTION bayes.revoke_model IS
'Takes back a role''s grant of the privilege, and its grants of those that include it.';

CREATE OR REPLACE VIEW bayes.grants AS
SELECT g.model, g.role, g.privilege FROM bayes._list_readable_grants(current_user) AS g;

COMMENT ON VIEW bayes.grants IS 'Who has been granted what on the models that you may read. Owners need no grant.';
