-- A role handle refers to a role in a way that PostgreSQL maintains: through renames, REASSIGN OWNED,
-- DROP OWNED, and dump and restore. It is an empty materialized view, which _models and _grants name.
--
-- The role owns a handle of the kind `owner`, and has a privilege on the column of one of the kind `grantee`.
-- No other type of object has both properties that this needs: any role may reassign it, and it can depend
-- on an extension. No default privilege, and no GRANT ON ALL TABLES, changes a column's privileges.
-- All of a role's models share its handles, so that thousands of them cannot fill the lock table.

-- Returns the handle's role, or NULL if there is none any more. PUBLIC has the handle 'public' and the oid 0.
CREATE OR REPLACE FUNCTION bayes._resolve_role_handle(handle name) RETURNS oid
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    role pg_catalog.oid;
BEGIN
    IF handle = 'public' THEN
        RETURN 0;
    ELSIF starts_with(handle, '_owner_') THEN
        SELECT c.relowner INTO role FROM pg_catalog.pg_class AS c
        WHERE c.relname = handle AND c.relnamespace = 'bayes'::regnamespace;
    ELSE
        SELECT (aclexplode(a.attacl)).grantee INTO role FROM pg_catalog.pg_attribute AS a
        WHERE a.attrelid = to_regclass('bayes.' || handle) AND a.attnum = 1;
    END IF;
    RETURN role;
END
$$;

-- Its holders may add references to handles, and an exclusive holder may drop a handle.
CREATE OR REPLACE FUNCTION bayes._get_role_handle_lock_key(role oid) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$ SELECT (1650555240::bigint << 32) + role::bigint $$;

CREATE OR REPLACE FUNCTION bayes._create_role_handle(kind text, role oid) RETURNS name
LANGUAGE plpgsql AS $$
DECLARE
    -- A sequence would repeat the names that a schema-only dump has.
    handle CONSTANT pg_catalog.name := format('_%s_%s', kind, replace(gen_random_uuid()::text, '-', ''));
BEGIN
    EXECUTE format('CREATE MATERIALIZED VIEW bayes.%I USING heap AS SELECT true AS role WITH NO DATA', handle);
    EXECUTE format(
        CASE kind WHEN 'owner' THEN 'ALTER MATERIALIZED VIEW bayes.%I OWNER TO %s'
                  ELSE 'GRANT REFERENCES (role) ON bayes.%I TO %s' END, handle, role::regrole);
    IF EXISTS (SELECT FROM pg_catalog.pg_extension AS e WHERE e.extname = 'pg_bayes') THEN
        -- The extension's script makes it a member, which pg_dump would omit.
        IF EXISTS (
            SELECT FROM pg_catalog.pg_depend AS d
            WHERE (d.classid, d.objid, d.deptype) = ('pg_class'::regclass, to_regclass('bayes.' || handle), 'e')
        ) THEN
            EXECUTE format('ALTER EXTENSION pg_bayes DROP MATERIALIZED VIEW bayes.%I', handle);
        END IF;
        EXECUTE format('ALTER MATERIALIZED VIEW bayes.%I DEPENDS ON EXTENSION pg_bayes', handle);
    END IF;
    RETURN handle;
END
$$;

-- Returns a handle of the kind for the role, which stays valid until the commit.
CREATE OR REPLACE FUNCTION bayes._acquire_role_handle(kind text, role oid) RETURNS name
LANGUAGE plpgsql AS $$
DECLARE
    handle pg_catalog.name;
BEGIN
    IF role = 0 THEN
        RETURN 'public';
    END IF;
    PERFORM pg_advisory_xact_lock_shared(bayes._get_role_handle_lock_key(role));
    -- A row with an xmax may have been dropped or reassigned since the snapshot.
    SELECT c.relname INTO handle FROM pg_catalog.pg_class AS c
    WHERE starts_with(c.relname, format('_%s_', kind)) AND c.relnamespace = 'bayes'::regnamespace AND c.relkind = 'm'
      AND c.xmax = '0' AND bayes._resolve_role_handle(c.relname) = role
    LIMIT 1;
    RETURN coalesce(handle, bayes._create_role_handle(kind, role));
END
$$;

CREATE OR REPLACE FUNCTION bayes._is_role_handle_referenced(handle name) RETURNS boolean
LANGUAGE sql AS $$
    SELECT EXISTS (SELECT FROM bayes._models AS m WHERE m.owner_handle = handle)
        OR EXISTS (SELECT FROM bayes._grants AS g WHERE g.grantee_handle = handle)
$$;

-- Drops the handle if nothing refers to it, as it would block DROP ROLE. It stays if another transaction
-- may be adding a reference, or if this one's snapshot could miss a committed reference.
CREATE OR REPLACE FUNCTION bayes._release_role_handle(handle name) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF handle IN ('', 'public') OR current_setting('transaction_isolation') <> 'read committed'
       OR bayes._is_role_handle_referenced(handle) THEN
        RETURN;
    ELSIF pg_try_advisory_xact_lock(bayes._get_role_handle_lock_key(bayes._resolve_role_handle(handle)))
          AND NOT bayes._is_role_handle_referenced(handle) THEN
        BEGIN
            EXECUTE format('DROP MATERIALIZED VIEW IF EXISTS bayes.%I', handle);
        EXCEPTION WHEN dependent_objects_still_exist THEN
            RETURN;
        END;
    END IF;
END
$$;
