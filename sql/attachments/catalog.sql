-- Looks up attachments and the tables that they cover.

CREATE OR REPLACE FUNCTION bayes._list_attached_tables(model_id integer) RETURNS regclass[]
LANGUAGE sql STABLE AS $$
    SELECT ARRAY(
        SELECT a.source FROM bayes._attachments AS a WHERE a.model_id = $1 AND a.active ORDER BY a.source)
$$;

-- Returns the attached tables that the model learns from.
CREATE OR REPLACE FUNCTION bayes._list_training_tables(model_id integer) RETURNS regclass[]
LANGUAGE sql STABLE AS $$
    SELECT ARRAY(
        SELECT a.source FROM bayes._attachments AS a WHERE a.model_id = $1 AND a.active AND a.label_column IS NOT NULL)
$$;

-- A training record of any other attachment, or of none, is manual training.
CREATE OR REPLACE FUNCTION bayes._list_training_attachment_ids(model_id integer) RETURNS integer[]
LANGUAGE sql STABLE AS $$
    SELECT ARRAY(
        SELECT a.id FROM bayes._attachments AS a WHERE a.model_id = $1 AND a.active AND a.label_column IS NOT NULL)
$$;

-- Returns the active attachment of the table or of one of its ancestors, or a row of NULLs. Triggers
-- pass their trigger_key instead of a model_id.
CREATE OR REPLACE FUNCTION bayes._find_attachment(model_id integer, relation regclass, trigger_key integer DEFAULT NULL)
RETURNS bayes._attachments
LANGUAGE plpgsql AS $$
DECLARE
    attachment bayes._attachments;
BEGIN
    SELECT * INTO attachment FROM bayes._attachments AS a
    WHERE a.source = relation AND a.active AND (a.trigger_key = $3 OR a.model_id = $1);
    IF NOT FOUND THEN
        -- pg_partition_ancestors omits the parent of a partition that is being detached concurrently.
        SELECT * INTO attachment FROM bayes._attachments AS a
        WHERE a.active AND (a.trigger_key = $3 OR a.model_id = $1) AND a.source = ANY (ARRAY(
            SELECT pg_partition_ancestors(i.inhparent) FROM pg_catalog.pg_inherits AS i WHERE i.inhrelid = relation));
    END IF;
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        -- Raises 40001 if the attachment has changed since the snapshot.
        PERFORM FROM bayes._attachments AS a
        WHERE (a.model_id, a.id) = (attachment.model_id, attachment.id) AND a.xmax <> '0' FOR SHARE;
    END IF;
    RETURN attachment;
END
$$;

-- Returns a table and all its partitions. pg_partition_tree locks them, which deadlocks a parallel restore.
CREATE OR REPLACE FUNCTION bayes._list_partition_tree(source regclass) RETURNS TABLE (relid regclass)
LANGUAGE sql STABLE ROWS 10 AS $$
    WITH RECURSIVE tree (relation) AS (
        SELECT source::oid
        UNION ALL
        SELECT i.inhrelid FROM tree JOIN pg_catalog.pg_inherits AS i ON i.inhparent = tree.relation
        JOIN pg_catalog.pg_class AS c ON c.oid = i.inhrelid AND c.relispartition
    )
    SELECT relation::regclass FROM tree
$$;

-- Returns NULL for a table outside any hierarchy. Statement triggers fire only on the table that a statement
-- names, so any other needs row triggers, and a TRUNCATE trigger on each table that stores rows.
CREATE OR REPLACE FUNCTION bayes._list_leaves(source regclass) RETURNS regclass[]
LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN (SELECT c.relkind FROM pg_catalog.pg_class AS c WHERE c.oid = source) = 'p' THEN ARRAY(
            SELECT t.relid FROM bayes._list_partition_tree(source) AS t JOIN pg_catalog.pg_class AS c ON c.oid = t.relid
            WHERE c.relkind = 'r' ORDER BY t.relid)
        WHEN EXISTS (SELECT FROM pg_catalog.pg_inherits AS i WHERE source IN (i.inhrelid, i.inhparent))
            THEN ARRAY[source]
    END
$$;

CREATE OR REPLACE FUNCTION bayes._get_column(source regclass, name name) RETURNS pg_catalog.pg_attribute
LANGUAGE sql STABLE AS $$
    SELECT * FROM pg_catalog.pg_attribute AS a
    WHERE a.attrelid = source AND a.attname = name AND a.attnum > 0 AND NOT a.attisdropped
$$;

CREATE OR REPLACE FUNCTION bayes._list_doc_columns(attachment bayes._attachments) RETURNS name[]
LANGUAGE sql STABLE AS $$
    SELECT coalesce(attachment.fields, ARRAY[attachment.doc_column])
$$;

CREATE OR REPLACE FUNCTION bayes._list_example_columns(attachment bayes._attachments) RETURNS name[]
LANGUAGE sql STABLE AS $$
    SELECT array_remove(bayes._list_doc_columns(attachment)
        || ARRAY[attachment.label_column, attachment.only_if, attachment.weight_column], NULL)
$$;

CREATE OR REPLACE FUNCTION bayes._list_target_columns(attachment bayes._attachments) RETURNS name[]
LANGUAGE sql STABLE AS $$
    SELECT array_remove(ARRAY[attachment.predict_into, attachment.probability_into], NULL)
$$;

-- Inserts or updates the attachment. The search_path must have no user's schema, so that names are qualified.
CREATE OR REPLACE FUNCTION bayes._save_attachment(attachment bayes._attachments) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO bayes._attachments (model_id, id, trigger_key, doc_type)
    VALUES (attachment.model_id, attachment.id, attachment.trigger_key, attachment.doc_type) ON CONFLICT DO NOTHING;
    UPDATE bayes._attachments AS a
    SET (source_name, leaf_names, former_names, is_enabled, trigger_key, doc_column, label_column, only_if,
         weight_column, predict_into, probability_into, min_probability, self_train, backfill, fields, doc_type,
         label_type, rows_query, verifies_predictions, enum_values)
      = (attachment.source::text, attachment.leaves::text[], attachment.former_names, attachment.active,
         attachment.trigger_key, attachment.doc_column, attachment.label_column, attachment.only_if,
         attachment.weight_column, attachment.predict_into, attachment.probability_into, attachment.min_probability,
         attachment.self_train, attachment.backfill, attachment.fields, attachment.doc_type, attachment.label_type,
         attachment.rows_query, attachment.verifies_predictions, attachment.enum_values)
    WHERE (a.model_id, a.id) = (attachment.model_id, attachment.id);
$$;

-- Returns each value of each enum that the attachment reads, after its column's index.
CREATE OR REPLACE FUNCTION bayes._list_enum_values(attachment bayes._attachments) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT array_agg(concat(c.index, ' ', e.enumlabel) ORDER BY c.index, e.enumsortorder)
    FROM unnest(bayes._list_example_columns(attachment)) WITH ORDINALITY AS c (name, index),
         bayes._get_column(attachment.source, c.name) AS a
    JOIN pg_catalog.pg_enum AS e
        ON e.enumtypid = bayes._get_base_type(coalesce(bayes._get_element_type(a.atttypid), a.atttypid))
$$;

CREATE OR REPLACE FUNCTION bayes._list_readable_attachments(caller bayes._caller)
RETURNS TABLE (
    model text, source regclass, doc_column text, label_column text, only_if text, weight_column text,
    predict_into text, probability_into text, min_probability float8, self_train jsonb
)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp ROWS 10 AS $$
    SELECT m.name, a.source, a.doc_column, a.label_column, a.only_if, a.weight_column,
           a.predict_into, a.probability_into, a.min_probability, a.self_train
    FROM bayes._models AS m JOIN bayes._attachments AS a ON a.model_id = m.id
    WHERE a.active AND bayes._has_model_privilege(m, caller, 'read') ORDER BY m.name, a.source
$$;
