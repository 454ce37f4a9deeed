DO $$
BEGIN
    -- One snapshot of an attached table. `rows` has what is to be applied, and `versions` the row versions
    -- that may differ in a later snapshot. The snapshot sees the outcome of every transaction before min_xid.
    IF pg_catalog.to_regtype('bayes._table_scan') IS NULL THEN
        CREATE TYPE bayes._table_scan AS (source regclass, rows refcursor, versions refcursor, min_xid xid);
    END IF;
END
$$;
