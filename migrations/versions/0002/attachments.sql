-- A regclass column fails a restore's whole COPY if one table is missing. So a dump has the tables'
-- names, which event triggers keep current, and generated columns resolve those that exist.
CREATE FUNCTION bayes._resolve_tables(names text[]) RETURNS regclass[]
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT array_remove(ARRAY(SELECT to_regclass(unnest(names))), NULL)
$$;

CREATE SEQUENCE bayes._attachment_ids AS integer;

ALTER TABLE bayes._attachments RENAME active TO is_enabled;

ALTER TABLE bayes._attachments
    ADD id integer,
    -- The first argument of the triggers: the id that the model had when the table was attached.
    ADD trigger_key integer,
    ADD source_name text,
    ADD leaf_names text[],
    -- The names that the table had when it was attached, and when it was dropped.
    ADD former_names text[],
    -- False if the rows from before the attachment are not trained.
    ADD backfill boolean NOT NULL DEFAULT true,
    -- Whether a foreign key or an expression may reject a prediction.
    ADD verifies_predictions boolean NOT NULL DEFAULT false,
    -- The values of the enums that the attachment reads.
    ADD enum_values text[],
    -- When a restore of the data alone loaded this row.
    ADD restored_at timestamptz;

UPDATE bayes._attachments SET
    id = source::oid::integer, trigger_key = model_id, source_name = source::text, leaf_names = leaves::text[],
    former_names = ARRAY[source::text];

DO $$ BEGIN PERFORM setval('bayes._attachment_ids', max(id)) FROM bayes._attachments WHERE id > 0; END $$;

ALTER TABLE bayes._attachments DROP source, DROP leaves;

ALTER TABLE bayes._attachments
    ALTER trigger_key SET NOT NULL,
    ADD PRIMARY KEY (model_id, id),
    ADD source regclass GENERATED ALWAYS AS ((bayes._resolve_tables(ARRAY[source_name]))[1]) STORED,
    ADD leaves regclass[] GENERATED ALWAYS AS (bayes._resolve_tables(leaf_names)) STORED,
    ADD active boolean GENERATED ALWAYS AS (
        is_enabled AND pg_catalog.cardinality(bayes._resolve_tables(ARRAY[source_name])) = 1) STORED;

CREATE INDEX _attachments_source ON bayes._attachments (source);

ALTER TABLE bayes._ledger RENAME source TO attachment_id;
ALTER TABLE bayes._ledger ALTER attachment_id TYPE integer USING attachment_id::oid::integer;
CREATE INDEX _ledger_manual ON bayes._ledger (model_id) WHERE attachment_id IS NULL;

-- The nesting depth of the statement that deleted the row.
ALTER TABLE bayes._tombstones ADD depth integer NOT NULL DEFAULT 0;
CREATE INDEX _tombstones_statement ON bayes._tombstones (statement, id);

-- An id that a model had before a rewrite, while training records from min_digest up remain under it.
CREATE TABLE bayes._retired_ids (
    model_id integer,
    retired_id integer,
    min_digest bigint NOT NULL DEFAULT -9223372036854775808,
    PRIMARY KEY (model_id, retired_id)
);
