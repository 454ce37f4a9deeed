-- Checks privileges on models. Every definer function starts with _get_authorized_model.

-- Membership means inherited privileges, as for tables. The oid 0 is PUBLIC.
CREATE OR REPLACE FUNCTION bayes._has_role(caller name, role oid) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN (role = 0::oid OR pg_has_role(caller, role, 'USAGE')) IS TRUE;
END
$$;

-- Each privilege includes those with a lower level. Returns NULL for an unknown name.
CREATE OR REPLACE FUNCTION bayes._get_privilege_level(privilege text) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT array_position('{score,read,train,manage}'::text[], privilege)
$$;

-- Returns the current name of the handle's role, or NULL if it has been dropped.
CREATE OR REPLACE FUNCTION bayes._get_role_name(handle name) RETURNS name
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN handle = 'public' THEN handle ELSE (
        SELECT r.rolname FROM pg_catalog.pg_roles AS r WHERE r.oid = bayes._resolve_role_handle(handle)) END
$$;

CREATE OR REPLACE FUNCTION bayes._has_model_privilege(model bayes._models, caller name, privilege_name text)
RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    -- An empty subquery can get a NULL past the check on bayes._caller.
    IF caller IS NULL THEN
        RETURN false;
    ELSIF bayes._has_role(caller, bayes._resolve_role_handle(model.owner_handle)) THEN
        RETURN true;
    END IF;
    RETURN EXISTS (
        SELECT FROM bayes._grants AS g
        WHERE g.model_id = model.id AND bayes._has_role(caller, bayes._resolve_role_handle(g.grantee_handle))
          AND bayes._get_privilege_level(g.privilege) >= bayes._get_privilege_level(privilege_name)
    ) OR EXISTS (SELECT FROM pg_catalog.pg_roles AS r WHERE r.rolname = caller AND r.rolsuper);
END
$$;

CREATE OR REPLACE FUNCTION bayes._raise_unknown_model(model text, caller name) RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    PERFORM bayes._raise_if_error(bayes._get_name_error('model name', model));
    PERFORM bayes._raise_error(
        '42704', format('model "%s" does not exist', model),
        bayes._engine_suggest_closest_name(
            model, ARRAY(SELECT m.name FROM bayes._models AS m WHERE bayes._has_model_privilege(m, caller, 'score'))
        ) || 'The view bayes.models lists them, and bayes.create_model makes one.');
END
$$;

-- Loads the engine and returns the model, or raises an error if it is missing or the caller lacks the privilege.
CREATE OR REPLACE FUNCTION bayes._get_authorized_model(model text, caller name, privilege_name text)
RETURNS bayes._models
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    model_row bayes._models;
BEGIN
    SELECT * INTO model_row FROM bayes._models AS m WHERE m.name = model COLLATE "C";
    IF bayes._load_engine() AND NOT FOUND THEN
        PERFORM bayes._raise_unknown_model(model, caller);
    ELSIF NOT bayes._has_model_privilege(model_row, caller, privilege_name) THEN
        PERFORM bayes._raise_error(
            '42501', format('permission denied for model "%s"', model),
            format('This needs the %s privilege on the model. Ask its owner.', privilege_name));
    END IF;
    RETURN model_row;
END
$$;

CREATE OR REPLACE FUNCTION bayes._check_manage_privilege(model text, caller bayes._caller) RETURNS void
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM bayes._get_authorized_model(model, caller, 'manage');
END
$$;
