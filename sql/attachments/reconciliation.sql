-- Makes a model equal to a table that changed while no trigger saw it.
--
-- The attachment has a new id, and each row takes over a training record of a previous attachment. A record
-- that no row takes is stale. It has no text to subtract, so the model must then be trained from scratch.

-- Returns the inactive attachments of the same table, or of one that had its name.
CREATE OR REPLACE FUNCTION bayes._list_previous_attachment_ids(attachment bayes._attachments) RETURNS integer[]
LANGUAGE sql STABLE AS $$
    SELECT ARRAY(
        SELECT a.id FROM bayes._attachments AS a
        WHERE a.model_id = attachment.model_id AND NOT a.active AND (
            a.source = attachment.source OR attachment.source::text = ANY (a.former_names || a.source_name)))
$$;

-- Pairs rows with previous records of their digest, and locks those. `kind` is `equal` (the same label and
-- weight, manual training included), `pseudo_label` or `any`. A row with a NULL digest is skipped.
CREATE OR REPLACE FUNCTION bayes._match_records(
    attachment bayes._attachments, kind text, digests bigint[], labels text[], weights float8[],
    OUT indices integer[], OUT record_ctids tid[]
)
LANGUAGE plpgsql AS $$
DECLARE
    previous_ids CONSTANT integer[] := bayes._list_previous_attachment_ids(attachment);
    training_ids CONSTANT integer[] := bayes._list_training_attachment_ids(attachment.model_id);
BEGIN
    -- Grouping takes the place of a join, which could be planned for few rows.
    SELECT coalesce(array_agg(p.index), '{}'), array_agg(p.record_ctid) INTO indices, record_ctids
    FROM (
        SELECT array_agg(e.index) FILTER (WHERE e.index IS NOT NULL) AS indices,
               array_agg(e.record_ctid ORDER BY e.is_manual) FILTER (WHERE e.index IS NULL) AS record_ctids
        FROM (
            SELECT r.digest, r.label COLLATE "C", r.weight, r.index::integer, NULL::tid, NULL::boolean
            FROM unnest(digests, labels, weights) WITH ORDINALITY AS r (digest, label, weight, index)
            WHERE r.digest IS NOT NULL AND (kind <> 'pseudo_label' OR r.label IS NULL)
            UNION ALL
            SELECT d.digest, c.label, c.weight, NULL, c.ctid, c.is_manual
            FROM (SELECT DISTINCT unnest(digests)) AS d (digest), LATERAL (
                SELECT l.label, l.weight, l.ctid, (l.attachment_id = ANY (previous_ids)) IS NOT TRUE AS is_manual
                FROM bayes._ledger AS l
                WHERE l.model_id = attachment.model_id AND l.digest = d.digest AND CASE kind
                    WHEN 'equal' THEN NOT l.is_pseudo_label AND (l.attachment_id = ANY (training_ids)) IS NOT TRUE
                    ELSE l.attachment_id = ANY (previous_ids) AND (kind = 'any' OR l.is_pseudo_label) END
                FOR UPDATE SKIP LOCKED
            ) AS c
        ) AS e (digest, label, weight, index, record_ctid, is_manual)
        GROUP BY e.digest, CASE kind WHEN 'equal' THEN e.label END, CASE kind WHEN 'equal' THEN e.weight END
    ) AS g, unnest(g.indices, g.record_ctids) AS p (index, record_ctid)
    WHERE p.index IS NOT NULL AND p.record_ctid IS NOT NULL;
END
$$;

-- Takes valid rows, with the unlabelled documents after the last label.
CREATE OR REPLACE FUNCTION bayes._reconcile_rows(
    model bayes._models, attachment bayes._attachments, docs text[], labels text[], weights float8[]
) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    digests bigint[] := (bayes._engine_compute_digests(
        bayes._get_engine_settings(model), attachment.doc_type, coalesce(docs, '{}'))).digests;
    previous_records bayes._ledger[] := array_fill(NULL::bayes._ledger, ARRAY[cardinality(digests)]);
    is_unchanged boolean[] := array_fill(false, ARRAY[cardinality(digests)]);
    kind pg_catalog.text;
    matches pg_catalog.record;
    deleted bayes._ledger;
    index integer;
    training pg_catalog.record;
BEGIN
    FOREACH kind IN ARRAY CASE WHEN attachment.self_train IS NULL THEN '{equal}' ELSE '{equal,pseudo_label}' END::text[]
    LOOP
        matches := bayes._match_records(attachment, kind, digests, labels, weights);
        UPDATE bayes._ledger AS l SET attachment_id = attachment.id WHERE l.ctid = ANY (matches.record_ctids);
        FOREACH index IN ARRAY matches.indices LOOP
            digests[index] := NULL;
            is_unchanged[index] := true;
        END LOOP;
    END LOOP;
    -- A row whose label or weight has changed still has the text that its record needs.
    matches := bayes._match_records(attachment, 'any', digests, NULL, NULL);
    FOR training IN SELECT unnest(matches.indices) AS index, unnest(matches.record_ctids) AS record_ctid LOOP
        DELETE FROM bayes._ledger AS l WHERE l.ctid = training.record_ctid RETURNING l.* INTO deleted;
        previous_records[training.index] := deleted;
    END LOOP;
    PERFORM bayes._subtract_counts(
        model, attachment.doc_type, array_agg(r.doc), array_agg((r.previous).label), array_agg(-(r.previous).weight),
        array_agg((r.previous).weight_scale::text), (r.previous).prune_count)
    FROM (SELECT unnest(docs) AS doc, unnest(previous_records) AS previous) AS r
    WHERE (r.previous).weight_scale > 0 GROUP BY (r.previous).prune_count;
    -- It keeps its record's weight_scale, and so its decay.
    FOR training IN
        SELECT coalesce(nullif((r.previous).weight_scale, 0), model.weight_scale) AS weight_scale,
               array_agg(r.doc) AS docs, array_agg(r.label) AS labels, array_agg(r.weight) AS weights
        FROM (SELECT unnest(docs), unnest(labels), unnest(weights), unnest(previous_records), unnest(is_unchanged))
            AS r (doc, label, weight, previous, is_unchanged)
        WHERE r.label IS NOT NULL AND NOT r.is_unchanged AND (attachment.backfill OR (r.previous).id IS NOT NULL)
        GROUP BY 1
    LOOP
        model.weight_scale := training.weight_scale;
        PERFORM bayes._apply_valid_rows(
            model, attachment, 'train', false, training.docs, training.labels, training.weights);
    END LOOP;
    RETURN true;
END
$$;

-- Locks out the table's writers, and makes its training records those of a previous attachment.
CREATE OR REPLACE FUNCTION bayes._begin_reconciliation(model text, caller bayes._caller, relation regclass)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    attachment bayes._attachments := bayes._get_authorized_attachment(model, caller, 'reconcile', relation);
BEGIN
    PERFORM bayes._lock_tables(ARRAY[attachment.source], 'SHARE ROW EXCLUSIVE', NULL);
    UPDATE bayes._attachments AS a SET is_enabled = false, leaf_names = NULL
    WHERE (a.model_id, a.id) = (attachment.model_id, attachment.id);
    attachment.id := nextval('bayes._attachment_ids');
    PERFORM bayes._save_attachment(attachment);
END
$$;

-- Returns true if there were stale records, which the caller must follow with a rebuild. If that is not
-- allowed or would lose anything else, this raises an error with `hint`.
CREATE OR REPLACE FUNCTION bayes._end_reconciliation(
    model text, caller bayes._caller, relation regclass, allows_rebuild boolean, hint text
) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    attachment bayes._attachments := bayes._get_authorized_attachment(model, caller, 'reconcile', relation);
    model_row bayes._models := bayes._get_model_for_write(attachment.model_id);
    previous_ids CONSTANT integer[] := bayes._list_previous_attachment_ids(attachment);
    stale_count bigint;
    reason pg_catalog.text;
BEGIN
    DELETE FROM bayes._ledger AS l
    WHERE previous_ids <> '{}' AND l.model_id = model_row.id AND l.attachment_id = ANY (previous_ids);
    GET DIAGNOSTICS stale_count = ROW_COUNT;
    DELETE FROM bayes._attachments AS a WHERE a.model_id = model_row.id AND a.id = ANY (previous_ids);
    IF stale_count = 0 THEN
        RETURN false;
    END IF;
    reason := CASE
        WHEN allows_rebuild IS NOT TRUE THEN 'untraining needs their text'
        WHEN NOT bayes._has_model_privilege(model_row, caller, 'manage') THEN 'a rebuild needs the manage privilege'
        WHEN bayes._is_decayed(model_row) THEN 'a rebuild would lose its decay'
        WHEN EXISTS (SELECT FROM bayes._list_manual_records(model_row.id) AS l WHERE NOT l.is_pseudo_label)
            THEN 'a rebuild would lose its manual training'
    END;
    IF reason IS NOT NULL THEN
        PERFORM bayes._raise_error('55000', format(
            'model "%s" cannot forget %s rows that table %s no longer has: %s', model, stale_count, relation, reason),
                hint);
    END IF;
    RAISE NOTICE 'rebuilding model "%", to forget % rows that table % no longer has', model, stale_count, relation;
    RETURN true;
END
$$;

-- Follows DDL that has changed the table's values. Runs as the caller.
CREATE OR REPLACE FUNCTION bayes._reconcile_table(model text, relation regclass, allows_rebuild boolean, hint text)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT has_table_privilege(relation, 'SELECT') OR row_security_active(relation) THEN
        PERFORM bayes._raise_error(
            '42501', format('model "%s" must read all rows of table %s to follow this change', model, relation),
            'Make the change as a role that owns the table, and from which row security hides nothing.');
    END IF;
    PERFORM bayes._begin_reconciliation(model, current_user, relation);
    PERFORM bayes._scan_attached_table(model, 'reconcile', relation);
    IF bayes._end_reconciliation(model, current_user, relation, allows_rebuild, hint) THEN
        PERFORM bayes.rebuild(model);
    END IF;
END
$$;

-- Returns NULL if the number of labelled rows cannot tell whether any record is stale.
CREATE OR REPLACE FUNCTION bayes._count_table_records(model text, caller bayes._caller, relation regclass)
RETURNS bigint
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    attachment bayes._attachments := bayes._get_authorized_attachment(model, caller, 'reconcile', relation);
BEGIN
    RETURN (
        SELECT CASE WHEN attachment.backfill AND bool_or(l.is_pseudo_label) IS NOT TRUE THEN count(*) END
        FROM bayes._ledger AS l WHERE l.model_id = attachment.model_id AND l.attachment_id = attachment.id);
END
$$;

-- A dropped partition can no longer be read, so it must have had no trained row. Runs as the caller.
CREATE OR REPLACE FUNCTION bayes._check_dropped_partitions(model text, relation regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off AS $$
DECLARE
    is_equal boolean;
BEGIN
    EXECUTE format(
        'SELECT count(*) = bayes._count_table_records($1, current_user, $2) FROM (%s) AS e (doc, label, weight)
         WHERE e.label IS NOT NULL AND bayes._get_example_error(e.label, e.weight) IS NULL',
        bayes._get_table_query(model, current_user, 'reconcile', relation, relation))
    INTO is_equal USING model, relation;
    IF is_equal IS NOT TRUE THEN
        PERFORM bayes._reconcile_table(
            model, relation, false,
            'DETACH or TRUNCATE the partition before you drop it. If it is empty, call bayes.rebuild first.');
    END IF;
END
$$;
