-- Sets the SQL privileges on the schema and its objects, at the end of an install. An upgrade keeps what an
-- administrator has granted or revoked, and applies it to the objects that it replaces or adds.

CREATE OR REPLACE FUNCTION bayes._format_grantee(role oid) RETURNS text
LANGUAGE sql STABLE AS $$ SELECT CASE role WHEN 0::oid THEN 'PUBLIC' ELSE role::regrole::text END $$;

-- `target` is an object's type and name, as REVOKE takes them.
CREATE OR REPLACE FUNCTION bayes._revoke_default_privileges(target text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('REVOKE ALL ON %s FROM %s', target, array_to_string(ARRAY(
        SELECT 'PUBLIC' UNION
        SELECT bayes._format_grantee(a.grantee) FROM pg_catalog.pg_default_acl AS d, aclexplode(d.defaclacl) AS a
        WHERE a.grantee <> d.defaclrole), ', '));
END
$$;

-- `is_exposed` is whether PUBLIC gets the privilege by default.
CREATE OR REPLACE FUNCTION bayes._list_schema_objects()
RETURNS TABLE (class_id oid, id oid, name name, target text, privilege text, is_exposed boolean)
LANGUAGE sql STABLE AS $$
    SELECT n.tableoid, n.oid, n.nspname, 'SCHEMA bayes', 'USAGE', true
    FROM pg_catalog.pg_namespace AS n WHERE n.nspname = 'bayes'
    UNION ALL
    SELECT c.tableoid, c.oid, c.relname, 'TABLE ' || c.oid::regclass, 'SELECT', c.relname !~ '^_'
    FROM pg_catalog.pg_class AS c WHERE c.relnamespace = 'bayes'::regnamespace AND c.relkind IN ('r', 'S', 'v')
    UNION ALL
    SELECT p.tableoid, p.oid, p.proname, 'ROUTINE ' || p.oid::regprocedure, 'EXECUTE',
           p.proname !~ '^_' OR 'bayes._caller'::regtype = ANY (p.proargtypes)
    FROM pg_catalog.pg_proc AS p WHERE p.pronamespace = 'bayes'::regnamespace
$$;

-- The objects as before_upgrade.sql saved them. A first install has none.
CREATE OR REPLACE FUNCTION bayes._list_previous_objects()
RETURNS TABLE (class_id oid, id oid, name name, acl aclitem[])
LANGUAGE sql STABLE AS $$
    SELECT * FROM jsonb_to_recordset(nullif(current_setting('bayes._previous_objects', true), '')::jsonb)
        AS o (class_id oid, id oid, name name, acl aclitem[])
$$;

-- Replaces the default privilege on a new object with the same privilege of each grantee in `acl`.
CREATE OR REPLACE FUNCTION bayes._inherit_privilege(class_id oid, id oid, target text, privilege text, acl aclitem[])
RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    initial_acl CONSTANT pg_catalog.aclitem[] := (
        SELECT i.initprivs FROM pg_catalog.pg_init_privs AS i WHERE (i.classoid, i.objoid) = (class_id, id));
    item pg_catalog.record;
BEGIN
    EXECUTE format('REVOKE ALL ON %s FROM PUBLIC', target);
    FOR item IN SELECT * FROM aclexplode(acl) AS a WHERE a.privilege_type = privilege AND a.grantee <> a.grantor LOOP
        EXECUTE format(
            'GRANT %s ON %s TO %s %s', privilege, target, bayes._format_grantee(item.grantee),
            CASE WHEN item.is_grantable THEN 'WITH GRANT OPTION' END);
    END LOOP;
    -- In an extension's script, these would count as its initial privileges, which pg_dump omits.
    UPDATE pg_catalog.pg_init_privs AS i SET initprivs = initial_acl
    WHERE (i.classoid, i.objoid) = (class_id, id) AND initial_acl IS NOT NULL;
END
$$;

CREATE OR REPLACE FUNCTION bayes._set_object_privileges() RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    -- A new routine is for the roles that could execute any public one, and a new table for those that dump.
    routine_acl CONSTANT pg_catalog.aclitem[] := (
        SELECT array_agg(DISTINCT item::text)::aclitem[] FROM bayes._list_previous_objects() AS p, unnest(p.acl) AS item
        WHERE p.class_id = 'pg_proc'::regclass AND p.name !~ '^_');
    table_acl CONSTANT pg_catalog.aclitem[] := (
        SELECT p.acl FROM bayes._list_previous_objects() AS p WHERE p.name = '_ledger');
    is_open CONSTANT boolean := routine_acl IS NULL OR 0 IN (SELECT a.grantee FROM aclexplode(routine_acl) AS a);
    object pg_catalog.record;
    acl pg_catalog.aclitem[];
BEGIN
    FOR object IN
        WITH previous AS MATERIALIZED (SELECT * FROM bayes._list_previous_objects())
        SELECT o.*, (
            SELECT p.acl FROM previous AS p WHERE (p.class_id, p.name) = (o.class_id, o.name) AND o.name !~ '^_' LIMIT 1
        ) AS replaced_acl
        FROM bayes._list_schema_objects() AS o
        -- Whether PUBLIC may execute a private routine that runs as the caller can change with a release.
        WHERE (o.class_id, o.id) NOT IN (SELECT p.class_id, p.id FROM previous AS p)
           OR o.privilege = 'EXECUTE' AND NOT o.is_exposed
    LOOP
        PERFORM bayes._revoke_default_privileges(object.target);
        IF object.is_exposed THEN
            EXECUTE format('GRANT %s ON %s TO PUBLIC', object.privilege, object.target);
        END IF;
        acl := coalesce(object.replaced_acl, CASE
            WHEN object.privilege = 'EXECUTE' AND object.is_exposed AND NOT is_open THEN routine_acl
            WHEN object.privilege = 'SELECT' AND NOT object.is_exposed THEN table_acl END);
        IF acl IS NOT NULL THEN
            PERFORM bayes._inherit_privilege(object.class_id, object.id, object.target, object.privilege, acl);
        END IF;
    END LOOP;
    PERFORM set_config('bayes._previous_objects', '', true);
END
$$;
