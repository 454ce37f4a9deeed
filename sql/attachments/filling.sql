-- Fills the prediction columns of existing rows in batches, with the values that the trigger would write.

CREATE OR REPLACE FUNCTION bayes._plan_fill(
    model text, caller bayes._caller, source regclass,
    OUT attachment bayes._attachments, OUT rows_query text, OUT needs_triggers boolean
)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._get_authorized_model(model, caller, 'score');
BEGIN
    SELECT * INTO attachment FROM bayes._attachments AS a
    WHERE a.model_id = model_row.id AND a.source = $3 AND a.active;
    IF has_any_column_privilege(caller, source, 'UPDATE') IS false THEN
        PERFORM bayes._raise_error(
            '42501', format('permission denied to update table %s', source), 'This needs SELECT and UPDATE on it.');
    ELSIF bayes._list_target_columns(attachment) = '{}' THEN
        PERFORM bayes._raise_error(
            '55000', format('model "%s" writes no predictions to table %s', model, coalesce(source::text, 'NULL')),
            'Attach it with predict_into or probability_into.');
    END IF;
    rows_query := CASE WHEN attachment.label_column IS NOT NULL THEN bayes._build_rows_query(attachment, ', _bayes_ctid')
        ELSE format('SELECT %s, NULL, NULL, _bayes_ctid FROM _bayes_rows', bayes._format_doc_expression(attachment)) END;
    -- Only the trigger checks constraints and finds pseudo-labels. Leaving out a row shows what was trained.
    needs_triggers := attachment.verifies_predictions OR attachment.self_train IS NOT NULL
        OR attachment.label_column IS NOT NULL AND NOT bayes._has_model_privilege(model_row, caller, 'read');
END
$$;

-- Returns a row for the labelled rows of the batch and one for the others. Its labels are NULL if a document
-- is invalid, which the trigger then reports.
CREATE OR REPLACE FUNCTION bayes._predict_rows(model text, caller bayes._caller, source regclass, batch bayes._batch)
RETURNS TABLE (row_ctids tid[], labels text[], probabilities float8[])
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 AS $$
DECLARE
    model_row bayes._models := bayes._get_authorized_model(model, caller, 'score');
    attachment bayes._attachments := (bayes._plan_fill(model, caller, source)).attachment;
    threshold CONSTANT pg_catalog.float8 :=
        coalesce(attachment.min_probability, CASE WHEN model_row.multilabel THEN 0.5 ELSE 0 END);
    part pg_catalog.record;
    result bayes._job_step;
BEGIN
    FOR part IN
        SELECT r.label IS NOT NULL AS is_labelled, array_agg(r.id::tid) AS row_ctids, array_agg(r.doc) AS docs,
               array_agg(r.label) FILTER (WHERE r.label IS NOT NULL) AS labels,
               array_agg(r.weight) FILTER (WHERE r.label IS NOT NULL) AS weights
        FROM (
            SELECT e.id, bayes._prepare_row_doc(attachment, e.doc) AS doc, e.weight, CASE
                WHEN e.label IS NULL OR bayes._get_row_error(model_row, e.doc, e.label, e.weight) IS NOT NULL THEN NULL
                ELSE bayes._prepare_row_label(model_row, attachment, e.label) END AS label
            FROM (SELECT unnest(batch.ids), unnest(batch.docs), unnest(batch.labels), unnest(batch.weights))
                AS e (id, doc, label, weight)
            OFFSET 0
        ) AS r GROUP BY 1
    LOOP
        BEGIN
            result := CASE WHEN part.is_labelled THEN bayes._run_job(
                bayes._get_authorized_model(model, caller, 'read'), 'predict_trained',
                json_build_object('table_row_count', 0, 'min_probability', threshold), part.docs,
                array_fill(attachment.doc_type::oid, ARRAY[cardinality(part.docs)]), part.labels, part.weights)
            ELSE bayes._score_batch(
                model, caller, part.docs, attachment.doc_type, threshold, NULL, model_row.multilabel) END;
        EXCEPTION WHEN data_exception OR program_limit_exceeded THEN
            result := NULL;
        END;
        RETURN QUERY SELECT part.row_ctids, result.labels, result.probabilities::float8[];
    END LOOP;
END
$$;

-- `type` may have a modifier, as in varchar(5).
CREATE OR REPLACE FUNCTION bayes._fits_type(value text, type text) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    EXECUTE pg_catalog.format('SELECT r.value FROM pg_catalog.jsonb_to_record($1) AS r (value %s)', type)
    USING pg_catalog.jsonb_build_object('value', value);
    RETURN true;
EXCEPTION WHEN data_exception THEN
    RETURN false;
END
$$;

-- Returns the FROM item and the condition that select the rows of `relation`: `source` or one of its partitions.
-- The privileges, policies and statement triggers of `source` must apply, so a partition is named directly only
-- where that is equivalent. It is faster, since the constraint of a hash partition does not prune the others.
-- The settings make the text of the constraint's bounds exact.
CREATE OR REPLACE FUNCTION bayes._format_fill_scan(
    source regclass, relation regclass, OUT from_item text, OUT condition text
)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 SET datestyle = 'ISO' AS $$
    SELECT CASE WHEN p.is_direct THEN format('ONLY %s', relation) ELSE source::text END,
           CASE WHEN p.is_direct THEN 'true' ELSE concat_ws(
               ' AND ', format('tableoid = %L', relation::oid), pg_get_partition_constraintdef(relation)) END
    FROM pg_class AS c, LATERAL (
        SELECT relation = source OR pg_has_role(c.relowner, 'USAGE') AND has_schema_privilege(c.relnamespace, 'USAGE')
            AND NOT row_security_active(source) AND NOT row_security_active(relation)
            -- In tgtype, 16 is UPDATE and 1 is FOR EACH ROW.
            AND NOT EXISTS (SELECT FROM pg_trigger AS t WHERE t.tgrelid IN (source, relation) AND t.tgtype & 17 = 16)
    ) AS p (is_direct)
    WHERE c.oid = relation
$$;

-- Writes to the locked rows at row_ctids. Without `labels`, it sets NULL, so that the trigger predicts.
CREATE OR REPLACE FUNCTION bayes._write_predictions(
    attachment bayes._attachments, relation regclass, row_ctids tid[], labels text[], probabilities float8[]
) RETURNS void
LANGUAGE plpgsql SET extra_float_digits = 1 SET enable_seqscan = off SET enable_hashjoin = off
SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    scan pg_catalog.record := bayes._format_fill_scan(attachment.source, relation);
    target pg_catalog.record;
    invalid pg_catalog.text;
    assignments pg_catalog.text[];
    differences pg_catalog.text[];
BEGIN
    FOR target IN
        SELECT a.attname AS name, pg_catalog.format_type(a.atttypid, a.atttypmod) AS type,
               CASE a.attname WHEN attachment.predict_into THEN 'label' ELSE 'probability' END AS value
        FROM pg_catalog.pg_attribute AS a
        WHERE a.attrelid = relation AND a.attname IN (attachment.predict_into, attachment.probability_into)
    LOOP
        IF target.value = 'probability' AND NOT bayes._fits_type('1', target.type) THEN
            labels := NULL;
        ELSIF target.value = 'label' AND target.type NOT IN ('text', 'text[]') THEN
            FOR invalid IN SELECT DISTINCT pg_catalog.unnest(labels) LOOP
                CONTINUE WHEN bayes._fits_type(invalid, target.type);
                labels := pg_catalog.array_replace(labels, invalid, NULL);
            END LOOP;
        END IF;
        assignments := assignments || pg_catalog.format('%I = _bayes_%s::%s', target.name, target.value, target.type);
        differences := differences || pg_catalog.format(
            'pg_catalog.record_image_ne(ROW(t.%I), ROW(_bayes_%s::%s))', target.name, target.value, target.type);
    END LOOP;
    IF labels IS NULL THEN
        probabilities := NULL;
        differences := '{true}';
    ELSE
        PERFORM pg_catalog.set_config('bayes._filling_trigger_key', attachment.trigger_key::text, true);
    END IF;
    EXECUTE pg_catalog.format(
        'UPDATE %s AS t SET %s
         FROM (SELECT pg_catalog.unnest($1), pg_catalog.unnest($2), pg_catalog.unnest($3))
             AS p (_bayes_ctid, _bayes_label, _bayes_probability)
         WHERE t.ctid = _bayes_ctid AND %s AND (%s)',
        scan.from_item, pg_catalog.array_to_string(assignments, ', '), scan.condition,
        pg_catalog.array_to_string(differences, ' OR '))
    USING row_ctids, labels, probabilities;
    PERFORM pg_catalog.set_config('bayes._filling_trigger_key', '', true);
END
$$;

-- Fills the rows at row_ctids that meet `condition` and that no other transaction has locked.
CREATE OR REPLACE FUNCTION bayes._fill_rows(
    model text, source regclass, relation regclass, row_ctids tid[], condition text,
    OUT row_count integer, OUT batch_count integer
)
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET cursor_tuple_fraction = 1 AS $$
DECLARE
    plan pg_catalog.record := bayes._plan_fill(model, current_user, source);
    scan pg_catalog.record := bayes._format_fill_scan(source, relation);
    rows pg_catalog.refcursor;
    batch bayes._batch;
    part pg_catalog.record;
BEGIN
    SELECT 0, 0 INTO row_count, batch_count;
    OPEN rows NO SCROLL FOR EXECUTE pg_catalog.format(
        'WITH _bayes_rows AS MATERIALIZED (
             SELECT *, ctid::text AS _bayes_ctid FROM %s WHERE ctid = ANY ($1) AND %s AND %s
             FOR NO KEY UPDATE SKIP LOCKED
         ) %s', scan.from_item, scan.condition, condition, plan.rows_query)
    USING row_ctids;
    WHILE batch.is_last IS NOT TRUE LOOP
        batch := bayes._read_batch(rows, 4000000);
        row_count := row_count + pg_catalog.cardinality(batch.ids);
        batch_count := batch_count + 1;
        IF plan.needs_triggers THEN
            PERFORM bayes._write_predictions(plan.attachment, relation, batch.ids::tid[], NULL, NULL);
        ELSE
            FOR part IN SELECT * FROM bayes._predict_rows(model, current_user, source, batch) LOOP
                PERFORM bayes._write_predictions(
                    plan.attachment, relation, part.row_ctids, part.labels, part.probabilities);
            END LOOP;
        END IF;
    END LOOP;
    CLOSE rows;
END
$$;

-- Returns the condition on the rows that need a prediction.
CREATE OR REPLACE FUNCTION bayes._format_fill_condition(attachment bayes._attachments, overwrite boolean) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT concat_ws(
        ' AND ', 'true', CASE WHEN attachment.fields IS NULL THEN format('%I IS NOT NULL', attachment.doc_column) END,
        CASE WHEN overwrite IS NOT TRUE THEN format('pg_catalog.num_nulls(%s) > 0', concat_ws(
            ', ', quote_ident(attachment.predict_into), quote_ident(attachment.probability_into))) END)
$$;

-- Rows are found by position, so no index is needed. A concurrent update can move a row to a page that has
-- been passed, so further passes take the rows that other transactions have written or locked meanwhile.
CREATE OR REPLACE PROCEDURE bayes.fill_predictions(
    model text, source regclass, batch_size integer DEFAULT 5000, overwrite boolean DEFAULT false
)
LANGUAGE plpgsql AS $$
DECLARE
    window_pages CONSTANT integer := 1024;
    attachment bayes._attachments := (bayes._plan_fill(model, current_user, source)).attachment;
    condition CONSTANT pg_catalog.text := bayes._format_fill_condition(attachment, overwrite);
    relation pg_catalog.regclass;
    scan pg_catalog.record;
    file_node pg_catalog.oid;
    horizon pg_catalog.xid;
    previous_horizon pg_catalog.xid;
    own_xids bigint[] := '{}';
    row_ctids pg_catalog.tid[];
    slice pg_catalog.tid[];
    slice_size integer := least(batch_size, 500);
    filled pg_catalog.record;
    done_count bigint := 0;
    locked_count bigint;
    notice_time pg_catalog.timestamptz := pg_catalog.clock_timestamp();
BEGIN
    IF (batch_size > 0) IS NOT TRUE THEN
        PERFORM bayes._raise_error('22023', 'batch_size must be at least 1', 'Omit it for the default, 5000.');
    END IF;
    -- This fails in a transaction block, before anything has been written.
    COMMIT;
    FOREACH relation IN ARRAY coalesce(attachment.leaves, ARRAY[source]) LOOP
        horizon := NULL;
        scan := bayes._format_fill_scan(source, relation);
        FOR pass IN 1 .. 4 LOOP
            -- A rewrite of the table moves every row.
            previous_horizon := CASE WHEN file_node = pg_catalog.pg_relation_filenode(relation) THEN horizon END;
            file_node := pg_catalog.pg_relation_filenode(relation);
            horizon := pg_catalog.pg_snapshot_xmin(pg_catalog.pg_current_snapshot())::pg_catalog.xid;
            locked_count := 0;
            FOR first_page IN 0 .. pg_catalog.pg_relation_size(relation)
                / pg_catalog.current_setting('block_size')::integer BY window_pages
            LOOP
                EXECUTE pg_catalog.format(
                    'SELECT ARRAY(SELECT ctid FROM %s WHERE ctid >= $1 AND ctid < $2 AND %s AND %s
                         AND ($3 IS NULL OR age(xmin) <= age($3) OR age(xmax) <= age($3))
                         AND xmin::text::bigint <> ALL ($4))', scan.from_item, scan.condition, condition)
                INTO row_ctids
                USING pg_catalog.format('(%s,0)', first_page)::tid,
                      pg_catalog.format('(%s,0)', first_page + window_pages)::tid, previous_horizon, own_xids;
                WHILE row_ctids <> '{}' LOOP
                    slice := row_ctids[:slice_size];
                    row_ctids := row_ctids[pg_catalog.cardinality(slice) + 1:];
                    COMMIT;
                    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
                    filled := bayes._fill_rows(model, source, relation, slice, condition);
                    own_xids := own_xids || pg_catalog.pg_current_xact_id()::pg_catalog.xid::text::bigint;
                    COMMIT;
                    -- Long documents take smaller slices, so that rows are locked briefly.
                    slice_size := CASE WHEN filled.batch_count > 1 THEN greatest(slice_size / filled.batch_count, 1)
                        ELSE least(batch_size, slice_size * 2::bigint) END;
                    done_count := done_count + filled.row_count;
                    locked_count := locked_count + pg_catalog.cardinality(slice) - filled.row_count;
                    IF pg_catalog.clock_timestamp() > notice_time + interval '5 s' THEN
                        RAISE NOTICE 'rows scored: %', done_count;
                        notice_time := pg_catalog.clock_timestamp();
                    END IF;
                END LOOP;
            END LOOP;
            EXIT WHEN locked_count = 0 AND pass > 1;
            PERFORM pg_catalog.pg_sleep(0.05 * pass) WHERE locked_count > 0;
        END LOOP;
        IF locked_count > 0 THEN
            RAISE WARNING 'rows of table % that other transactions have locked were not filled: %',
                relation, locked_count USING HINT = 'Call bayes.fill_predictions again.';
        END IF;
    END LOOP;
END
$$;

COMMENT ON PROCEDURE bayes.fill_predictions IS
'Fills the prediction columns of an attached table''s existing rows, and commits after each batch.';
