-- Applies an action to all the rows of an attached table. The caller reads them, and definer functions train.

CREATE OR REPLACE FUNCTION bayes._is_table_owner(caller name, relation regclass) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT EXISTS (
        SELECT FROM pg_catalog.pg_class AS c WHERE c.oid = relation AND pg_has_role(caller, c.relowner, 'USAGE'))
$$;

-- Only the model's manager, the attached table's owner, or a role that is truncating it may pass its rows.
CREATE OR REPLACE FUNCTION bayes._get_authorized_attachment(model text, caller name, action text, relation regclass)
RETURNS bayes._attachments
LANGUAGE plpgsql AS $$
DECLARE
    attachment bayes._attachments := bayes._find_attachment(
        (SELECT m.id FROM bayes._models AS m WHERE m.name = model COLLATE "C"), relation);
    model_row bayes._models;
BEGIN
    IF NOT (attachment.id IS NOT NULL AND (
        action = 'untrain' AND bayes._is_authorized_truncation(caller, relation)
        OR action <> 'replace_manual' AND bayes._is_table_owner(caller, attachment.source))) IS TRUE
    THEN
        PERFORM bayes._get_authorized_model(model, caller, 'manage');
    END IF;
    model_row := bayes._lock_model_for_write(model, current_user, 'train');
    IF attachment.label_column IS NULL OR attachment.model_id <> model_row.id THEN
        PERFORM bayes._raise_error(
            '55000', format('model "%s" does not learn from table %s', model, relation),
            'The view bayes.attachments lists the tables that it follows.');
    END IF;
    RETURN attachment;
END
$$;

-- Returns the query that reads the table `scanned` as the attachment of `relation` reads rows.
CREATE OR REPLACE FUNCTION bayes._get_table_query(
    model text, caller bayes._caller, action text, relation regclass, scanned regclass, version_filter text DEFAULT NULL
) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    attachment bayes._attachments := bayes._get_authorized_attachment(model, caller, action, relation);
BEGIN
    RETURN bayes._build_table_query(attachment, scanned, version_filter);
END
$$;

CREATE OR REPLACE FUNCTION bayes._apply_table_batch(
    model text, caller bayes._caller, action text, relation regclass,
    docs text[], labels text[], weights float8[], then_compact boolean
) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    attachment bayes._attachments := bayes._get_authorized_attachment(model, caller, action, relation);
BEGIN
    IF NOT bayes._is_valid_batch(action, '{train,untrain,reconcile,replace_manual}', docs, labels, weights)
       OR array_position(docs, NULL) IS NOT NULL THEN
        PERFORM bayes._raise_invalid_batch();
    END IF;
    PERFORM bayes._apply_row_changes(attachment, action, false, docs, labels, weights);
    IF then_compact THEN
        PERFORM bayes._compact_after_bulk_write(attachment.model_id);
    END IF;
END
$$;

-- `scanned` is a partition that has joined or left `relation`. With row_security off, a policy that would
-- hide rows raises an error.
CREATE OR REPLACE FUNCTION bayes._scan_attached_table(
    model text, action text, relation regclass, scanned regclass DEFAULT NULL
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off AS $$
DECLARE
    rows pg_catalog.refcursor := bayes._open_cursor(
        bayes._get_table_query(model, current_user, action, relation, coalesce(scanned, relation)));
BEGIN
    PERFORM bayes._stream_batches(model, action, rows, relation, NULL, NULL);
    CLOSE rows;
END
$$;
