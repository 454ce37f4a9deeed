-- Runs after the definitions on every install: refreshes derived data, and sets the privileges.
-- Each subsystem's privileges.sql follows.

DO $$
BEGIN
    PERFORM bayes._upgrade_attachments();
    PERFORM bayes._create_event_triggers();
END
$$;

-- Nobody gets USAGE on bayes._caller: a value of it in a user's table would not be checked again.
SELECT bayes._revoke_default_privileges('DOMAIN bayes._caller');
SELECT bayes._set_object_privileges();

-- The tables can grow a thousandfold between ANALYZEs, so definer functions plan once, for the indexes.
DO $$
DECLARE
    routine pg_catalog.regprocedure;
BEGIN
    FOR routine IN
        SELECT p.oid FROM pg_catalog.pg_proc AS p WHERE p.pronamespace = 'bayes'::regnamespace AND p.prosecdef
    LOOP
        EXECUTE pg_catalog.format(
            'ALTER FUNCTION %s SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
             SET enable_bitmapscan = off SET jit = off', routine);
    END LOOP;
END
$$;
