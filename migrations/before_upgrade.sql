-- Takes every lock that an upgrade needs, so that no call runs on half of it. Users take them in any
-- order, so this times out and retries well before deadlock detection, which might abort one of them.
DO $$
DECLARE
    user_timeout CONSTANT pg_catalog.text := current_setting('lock_timeout');
    relations CONSTANT pg_catalog.text := (
        SELECT string_agg(c.oid::regclass::text, ', '
                          ORDER BY c.relkind DESC, c.relname NOT IN ('_attachments', '_models'), c.relname)
        FROM pg_class AS c WHERE c.relnamespace = 'bayes'::regnamespace AND c.relkind IN ('v', 'r'));
BEGIN
    LOOP
        BEGIN
            PERFORM set_config(
                'lock_timeout', ceil(date_part('epoch', current_setting('deadlock_timeout')::interval) * 100)::text, true);
            EXECUTE 'LOCK TABLE ' || relations;
            PERFORM set_config('lock_timeout', user_timeout, true);
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            IF user_timeout <> '0' AND clock_timestamp() - statement_timestamp() >= user_timeout::interval THEN
                RAISE;
            END IF;
        END;
        PERFORM pg_sleep(0.1);
    END LOOP;
END
$$;

-- Saves each object's privileges for bayes._set_object_privileges, as the upgrade may replace the object.
SELECT set_config('bayes._previous_objects', jsonb_agg(o)::text, true) IS NOT NULL FROM (
    SELECT n.tableoid::oid, n.oid, n.nspname, n.nspacl FROM pg_namespace AS n WHERE n.nspname = 'bayes'
    UNION ALL
    SELECT c.tableoid, c.oid, c.relname, c.relacl FROM pg_class AS c WHERE c.relnamespace = 'bayes'::regnamespace
    UNION ALL
    SELECT p.tableoid, p.oid, p.proname, coalesce(p.proacl, acldefault('f', p.proowner))
    FROM pg_proc AS p WHERE p.pronamespace = 'bayes'::regnamespace
) AS o (class_id, id, name, acl);
