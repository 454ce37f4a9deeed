-- Stores the grants that authorization.sql checks.

-- Returns the oid of the role with this name, or 0 for PUBLIC.
CREATE OR REPLACE FUNCTION bayes._resolve_role_name(role text) RETURNS oid
LANGUAGE plpgsql STABLE AS $$
DECLARE
    role_id pg_catalog.oid := (SELECT r.oid FROM pg_catalog.pg_roles AS r WHERE r.rolname::text = role);
BEGIN
    IF role_id IS NULL AND lower(role COLLATE "C") IS DISTINCT FROM 'public' THEN
        PERFORM bayes._raise_error(
            '42704', format('role "%s" does not exist', role),
            'Give a name as pg_roles shows it, or PUBLIC. A role that was dropped has no privileges left.');
    END IF;
    RETURN coalesce(role_id, 0);
END
$$;

-- Deletes the model's grants from min_level up: those to the role, or all if it is NULL.
CREATE OR REPLACE FUNCTION bayes._delete_grants(model bayes._models, role oid, min_level integer) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    handles pg_catalog.name[];
BEGIN
    WITH deleted AS (
        DELETE FROM bayes._grants AS g
        WHERE g.model_id = model.id AND bayes._get_privilege_level(g.privilege) >= min_level
          AND (role IS NULL OR bayes._resolve_role_handle(g.grantee_handle) = role)
        RETURNING g.grantee_handle
    )
    SELECT array_agg(DISTINCT deleted.grantee_handle) INTO handles FROM deleted;
    PERFORM bayes._release_role_handle(h) FROM unnest(handles) AS h;
END
$$;

CREATE OR REPLACE FUNCTION bayes._change_grant(
    model text, caller bayes._caller, role text, privilege text, is_grant boolean
) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._lock_model_for_write(model, caller, 'manage', is_exclusive => false);
    role_id pg_catalog.oid := bayes._resolve_role_name(role);
    level integer := bayes._get_privilege_level(lower(privilege COLLATE "C"));
BEGIN
    IF level IS NULL THEN
        PERFORM bayes._raise_error(
            '22023', format('unknown privilege "%s"', privilege), 'The choices are: score, read, train, manage.');
    ELSIF is_grant THEN
        INSERT INTO bayes._grants (model_id, grantee_handle, privilege)
        VALUES (model_row.id, bayes._acquire_role_handle('grantee', role_id), lower(privilege COLLATE "C"))
        ON CONFLICT DO NOTHING;
    ELSE
        PERFORM bayes._delete_grants(model_row, role_id, level);
    END IF;
END
$$;

-- Concurrent grants can give a role two handles, and so two rows for one privilege.
CREATE OR REPLACE FUNCTION bayes._list_readable_grants(caller bayes._caller)
RETURNS TABLE (model text, role name, privilege text)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp ROWS 10 AS $$
    SELECT m.name, r.name, g.privilege
    FROM bayes._models AS m JOIN bayes._grants AS g ON g.model_id = m.id,
        bayes._get_role_name(g.grantee_handle) AS r (name)
    WHERE r.name IS NOT NULL AND bayes._has_model_privilege(m, caller, 'read')
    GROUP BY m.name, r.name, g.privilege ORDER BY m.name, r.name, bayes._get_privilege_level(g.privilege)
$$;
