-- Untrains the rows that TRUNCATE is about to remove.

-- Planning a query can run the functions in a table's indexes, so the truncating role reads the rows
-- itself if it may.
CREATE OR REPLACE FUNCTION bayes._on_truncate() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model pg_catalog.text := bayes._authorize_truncation(
        tg_argv[0]::integer, tg_relid, tg_name, tg_argv[1], current_user);
BEGIN
    IF model IS NULL THEN
        RETURN NULL;
    ELSIF has_table_privilege(tg_relid, 'SELECT') AND NOT row_security_active(tg_relid) THEN
        PERFORM bayes._scan_attached_table(model, 'untrain', tg_relid);
    ELSE
        PERFORM bayes._untrain_unreadable_table(model, tg_relid, current_user);
    END IF;
    RETURN NULL;
END
$$;

-- Returns the model's name, or NULL if there is nothing to untrain.
CREATE OR REPLACE FUNCTION bayes._authorize_truncation(
    trigger_key integer, relation regclass, trigger name, model_name text, caller bayes._caller
) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    attachment bayes._attachments := bayes._find_attachment(NULL, relation, trigger_key);
BEGIN
    IF bayes._is_replayed_write(attachment) THEN
        RETURN NULL;
    ELSIF attachment.label_column IS NULL OR NOT bayes._is_authorized_truncation(caller, relation) THEN
        PERFORM bayes._report_unattached(relation, trigger, model_name);
        RETURN NULL;
    END IF;
    -- TRUNCATE also removes the rows that the snapshot does not show.
    PERFORM bayes._require_fresh_snapshot('TRUNCATE of an attached table', attachment.model_id);
    RETURN (SELECT m.name FROM bayes._models AS m WHERE m.id = attachment.model_id);
END
$$;

-- The privilege to truncate a parent covers its partitions.
CREATE OR REPLACE FUNCTION bayes._is_authorized_truncation(caller name, relation regclass) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT pg_trigger_depth() > 0 AND EXISTS (
        SELECT FROM (SELECT relation UNION SELECT pg_partition_ancestors(relation)) AS t (ancestor)
        WHERE has_table_privilege(caller, t.ancestor, 'TRUNCATE'))
$$;

CREATE OR REPLACE FUNCTION bayes._untrain_unreadable_table(model text, relation regclass, caller bayes._caller)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET constraint_exclusion = off AS $$
BEGIN
    IF NOT bayes._is_authorized_truncation(caller, relation)
       OR (SELECT c.relkind FROM pg_catalog.pg_class AS c WHERE c.oid = relation) IS DISTINCT FROM 'r'
       OR current_setting('transaction_isolation') <> 'read committed'
       OR NOT EXISTS (
           SELECT FROM pg_catalog.pg_locks AS l
           WHERE l.relation = _untrain_unreadable_table.relation AND l.pid = pg_backend_pid()
               AND l.mode = 'AccessExclusiveLock')
       OR EXISTS (
           SELECT FROM pg_catalog.pg_index AS i WHERE i.indrelid = relation AND num_nonnulls(i.indexprs, i.indpred) > 0)
       OR EXISTS (SELECT FROM pg_catalog.pg_statistic_ext AS s WHERE s.stxrelid = relation AND s.stxexprs IS NOT NULL)
    THEN
        PERFORM bayes._raise_error(
            '42501', format('truncating table %s means reading its rows, for its model to forget them', relation),
            'Use a role that may SELECT all of them, or use DELETE.');
    END IF;
    PERFORM bayes._scan_attached_table(model, 'untrain', relation);
END
$$;
