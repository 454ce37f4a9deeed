-- Trains on tables while they are written to, by comparing successive snapshots. All of it runs as the caller.
--
-- A cursor keeps its snapshot, but reads the current xmax of each row version. So one that is opened now and
-- fetched later finds the rows that were deleted in between. Writers do nothing extra, and nothing is stored.

CREATE OR REPLACE FUNCTION bayes._fetch_row_versions(versions refcursor)
RETURNS TABLE (doc text, label text, weight float8, version text)
LANGUAGE plpgsql STABLE AS $$
BEGIN
    LOOP
        FETCH versions INTO doc, label, weight, version;
        EXIT WHEN NOT FOUND;
        RETURN NEXT;
    END LOOP;
    CLOSE versions;
END
$$;

-- Returns a SELECT of doc, label, weight and action for the changes since the scan, deletions first.
-- Its parameter is the scan's `versions`. An update of other columns cancels out.
CREATE OR REPLACE FUNCTION bayes._build_changes_query(model text, scan bayes._table_scan) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format(
        'WITH _bayes_old AS MATERIALIZED (SELECT * FROM bayes._fetch_row_versions($1))
         SELECT c.doc, c.label, c.weight, CASE WHEN c.difference < 0 THEN ''untrain'' ELSE ''train'' END
         FROM (
             SELECT v.doc, v.label, v.weight, sum(v.sign) AS difference FROM (
                 SELECT o.doc COLLATE "C", o.label COLLATE "C", o.weight, -1 FROM _bayes_old AS o
                 UNION ALL
                 SELECT n.doc COLLATE "C", n.label COLLATE "C", n.weight, 1 FROM (%s) AS n (doc, label, weight)
             ) AS v (doc, label, weight, sign) GROUP BY 1, 2, 3
         ) AS c, generate_series(1, abs(c.difference)) ORDER BY c.difference',
        bayes._get_table_query(model, current_user, 'train', scan.source, scan.source, format(
            'age(xmin) <= %s OR xmax <> 0 AND concat(tableoid, ctid) IN (SELECT o.version FROM _bayes_old AS o)',
            age(scan.min_xid))))
$$;

-- Opens each table in the calling statement's snapshot. `rows` has the changes since the given scan, or
-- all the rows if that has only a source.
CREATE OR REPLACE FUNCTION bayes._open_table_scans(model text, previous_scans bayes._table_scan[])
RETURNS bayes._table_scan[]
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp SET row_security = off SET cursor_tuple_fraction = 1 SET jit = off AS $$
DECLARE
    min_xid CONSTANT pg_catalog.xid := coalesce(
        (SELECT min(x::text::bigint)::text::xid8 FROM pg_snapshot_xip(pg_current_snapshot()) AS x),
        pg_snapshot_xmax(pg_current_snapshot()))::xid;
    -- xmax is a transaction id or a multixact id, and SQL cannot tell which.
    version_filter CONSTANT pg_catalog.text := format(
        'age(xmin) <= %1$s OR xmax <> 0 AND (age(xmax) <= %1$s OR mxid_age(xmax) BETWEEN 0 AND mxid_age(%2$L))',
        age(min_xid), (SELECT d.datminmxid FROM pg_catalog.pg_database AS d WHERE d.datname = current_database()));
    scans bayes._table_scan[] := '{}';
    scan bayes._table_scan;
    rows pg_catalog.refcursor;
    versions pg_catalog.refcursor;
BEGIN
    FOREACH scan IN ARRAY previous_scans LOOP
        SELECT NULL, NULL INTO rows, versions;
        OPEN rows NO SCROLL FOR EXECUTE CASE WHEN scan.versions IS NULL
            THEN bayes._get_table_query(model, current_user, 'train', scan.source, scan.source)
            ELSE bayes._build_changes_query(model, scan) END USING scan.versions;
        OPEN versions NO SCROLL FOR EXECUTE
            bayes._get_table_query(model, current_user, 'train', scan.source, scan.source, version_filter);
        scans := scans || ROW(scan.source, rows, versions, min_xid)::bayes._table_scan;
    END LOOP;
    RETURN scans;
END
$$;

-- Opens only_table, or else all the tables that the model learns from.
CREATE OR REPLACE FUNCTION bayes._open_training_tables(model text, only_table regclass DEFAULT NULL)
RETURNS bayes._table_scan[]
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT bayes._open_table_scans(model, ARRAY(
        SELECT ROW(a.source, NULL, NULL, NULL)::bayes._table_scan
        FROM bayes._list_readable_attachments(current_user) AS a
        WHERE a.model = $1 AND a.label_column IS NOT NULL AND a.source = coalesce(only_table, a.source)))
$$;

-- Applies the action, unless it is NULL, to all the rows of the scans.
CREATE OR REPLACE FUNCTION bayes._apply_table_scans(model text, action text, scans bayes._table_scan[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    scan bayes._table_scan;
BEGIN
    FOREACH scan IN ARRAY scans LOOP
        PERFORM bayes._stream_batches(model, action, scan.rows, scan.source, NULL, NULL) WHERE action IS NOT NULL;
        EXECUTE format('CLOSE %I', scan.rows);
    END LOOP;
END
$$;

-- Applies the changes since the scans, and returns the next scans.
CREATE OR REPLACE FUNCTION bayes._apply_table_changes(model text, scans bayes._table_scan[])
RETURNS bayes._table_scan[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    scan bayes._table_scan;
    batch bayes._batch;
    deleted_count integer;
BEGIN
    scans := bayes._open_table_scans(model, scans);
    FOREACH scan IN ARRAY scans LOOP
        LOOP
            batch := bayes._read_batch(scan.rows, bayes._get_batch_byte_limit());
            deleted_count := cardinality(array_remove(batch.ids, 'train'));
            PERFORM bayes._apply_table_batch(
                model, current_user, 'untrain', scan.source,
                batch.docs[:deleted_count], batch.labels[:deleted_count], batch.weights[:deleted_count], false);
            PERFORM bayes._apply_table_batch(
                model, current_user, 'train', scan.source, batch.docs[deleted_count + 1:],
                batch.labels[deleted_count + 1:], batch.weights[deleted_count + 1:], false);
            EXIT WHEN batch.is_last;
        END LOOP;
    END LOOP;
    PERFORM bayes._apply_table_scans(model, NULL, scans);
    RETURN scans;
END
$$;

CREATE OR REPLACE FUNCTION bayes._close_table_scans(scans bayes._table_scan[]) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT bayes._execute_statements(ARRAY(SELECT format('CLOSE %I', s.versions) FROM unnest(scans) AS s))
$$;

-- Applies changes to trained_model until few remain, locks out the writers of `model` (or of only_table)
-- until the commit, and applies the rest.
CREATE OR REPLACE FUNCTION bayes._catch_up(
    model text, trained_model text, scans bayes._table_scan[], only_table regclass DEFAULT NULL
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    round_started_at pg_catalog.timestamptz;
    locking_started_at pg_catalog.timestamptz;
    duration pg_catalog.interval;
    previous_duration pg_catalog.interval;
BEGIN
    LOOP
        round_started_at := clock_timestamp();
        PERFORM bayes.compact(trained_model) WHERE cardinality(scans) > 0 OR trained_model <> model;
        scans := bayes._apply_table_changes(trained_model, scans);
        duration := clock_timestamp() - round_started_at;
        -- Another round is useful only while each is shorter than the one before.
        IF duration < interval '50 ms' OR duration > previous_duration * 0.9 THEN
            locking_started_at := coalesce(locking_started_at, clock_timestamp());
            EXIT WHEN bayes._try_lock_writers(model, current_user, only_table, locking_started_at);
            duration := NULL;
        END IF;
        previous_duration := duration;
    END LOOP;
    PERFORM bayes._close_table_scans(bayes._apply_table_changes(trained_model, scans));
END
$$;
