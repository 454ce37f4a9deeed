-- A restore or a subscription that carries the model's own tables has its training already.

-- A restore of the data alone loads an attachment whose triggers exist. A full one creates them later.
CREATE OR REPLACE FUNCTION bayes._on_attachment_insert() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    new.source := to_regclass(new.source_name);
    new.restored_at := CASE WHEN bayes._has_triggers(new) THEN clock_timestamp() END;
    RETURN new;
END
$$;

CREATE OR REPLACE TRIGGER mark_restored BEFORE INSERT ON bayes._attachments
FOR EACH ROW EXECUTE FUNCTION bayes._on_attachment_insert();
ALTER TABLE bayes._attachments ENABLE ALWAYS TRIGGER mark_restored;

-- The restore's sessions were connected when it loaded the attachment, and have a dump's settings.
CREATE OR REPLACE FUNCTION bayes._is_restoring_session(restored_at timestamptz) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN current_setting('check_function_bodies') = 'off' AND current_setting('row_security') = 'off'
        AND restored_at >= (SELECT a.backend_start FROM pg_stat_get_activity(pg_backend_pid()) AS a);
END
$$;

CREATE OR REPLACE FUNCTION bayes._is_restoring(attachment bayes._attachments) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT attachment.restored_at IS NOT NULL AND bayes._is_restoring_session(attachment.restored_at)
$$;

CREATE OR REPLACE FUNCTION bayes._is_subscribed_to_models() RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM pg_catalog.pg_subscription_rel AS s WHERE s.srrelid = 'bayes._ledger'::regclass);
END
$$;

-- Returns whether the triggers must leave this write alone.
CREATE OR REPLACE FUNCTION bayes._is_replayed_write(attachment bayes._attachments) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT bayes._is_restoring(attachment)
        OR current_setting('session_replication_role') = 'replica' AND bayes._is_subscribed_to_models()
$$;
