-- Finds and deletes the training record of a document, without waiting for other transactions.

CREATE OR REPLACE FUNCTION bayes._engine_get_exhausted_id_range(record_filter text) RETURNS bigint[]
LANGUAGE plpython3u AS $$
return GD["@engine@"].session.writes.get_exhausted_id_range(record_filter)
$$;

CREATE OR REPLACE FUNCTION bayes._engine_record_deletion(record_filter text, low_id bigint, high_id bigint)
RETURNS void
LANGUAGE plpython3u AS $$
GD["@engine@"].session.writes.record_deletion(record_filter, low_id, high_id)
$$;

-- In record_filter, a NULL label or weight matches any. A NULL attachment_id matches manual training, which
-- includes the records of a table that has been detached.
CREATE OR REPLACE FUNCTION bayes._matches_filter(candidate bayes._ledger, record_filter bayes._ledger) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT candidate.model_id = record_filter.model_id AND candidate.digest = record_filter.digest
        AND candidate.is_pseudo_label = record_filter.is_pseudo_label
       AND candidate.label = coalesce(record_filter.label, candidate.label)
       AND candidate.weight = coalesce(record_filter.weight, candidate.weight)
       AND CASE WHEN record_filter.attachment_id IS NOT NULL THEN candidate.attachment_id = record_filter.attachment_id
                WHEN candidate.attachment_id IS NULL THEN true
                ELSE candidate.attachment_id <> ALL (bayes._list_training_attachment_ids(candidate.model_id)) END
$$;

-- Like _matches_filter, for a table's row with a label and a weight, in a form that only the index
-- _ledger_rows can serve. Thousands of rows may have the same tokens and differ only in those two.
CREATE OR REPLACE FUNCTION bayes._matches_row_filter(candidate bayes._ledger, record_filter bayes._ledger)
RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT bayes._compute_fingerprint(candidate.digest, candidate.label, candidate.weight)
               = bayes._compute_fingerprint(record_filter.digest, record_filter.label, record_filter.weight)
       AND candidate.attachment_id IS NOT NULL AND NOT candidate.is_pseudo_label
           AND bayes._matches_filter(candidate, record_filter) IS TRUE
$$;

-- A visible row whose writer is still in progress is this transaction's. The row must be recent.
CREATE OR REPLACE FUNCTION bayes._is_own_row(writer xid) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    distance bigint := (writer::text::bigint - bayes._get_xid()) & 4294967295;
BEGIN
    RETURN CASE WHEN distance < 2147483648
                THEN pg_xact_status((bayes._get_xid() + distance)::text::xid8) = 'in progress' ELSE false END;
END
$$;

-- writer_filter is 'own' (this transaction inserted the row), 'undeleted' (nobody has deleted it) or 'any'.
CREATE OR REPLACE FUNCTION bayes._matches_writer_filter(writer_filter text, writer xid, deleter xid) RETURNS boolean
LANGUAGE sql AS $$
    SELECT CASE writer_filter WHEN 'own' THEN bayes._is_own_row(writer) WHEN 'undeleted'
        THEN deleter = '0' ELSE true END
$$;

-- Deletes and returns the latest match with an id in the range. It skips records that another
-- transaction is deleting.
CREATE OR REPLACE FUNCTION bayes._delete_record_in_range(
    record_filter bayes._ledger, writer_filter text, low_id bigint, high_id bigint
)
RETURNS bayes._ledger
LANGUAGE plpgsql AS $$
DECLARE
    deleted bayes._ledger;
BEGIN
    IF record_filter.weight IS NOT NULL AND record_filter.attachment_id IS NOT NULL THEN
        DELETE FROM bayes._ledger AS target WHERE target.ctid = (
            SELECT l.ctid FROM bayes._ledger AS l
            WHERE bayes._matches_row_filter(l, record_filter) AND l.id BETWEEN low_id AND high_id
                AND bayes._matches_writer_filter(writer_filter, l.xmin, l.xmax)
            ORDER BY l.id DESC LIMIT 1 FOR UPDATE SKIP LOCKED
        ) RETURNING target.* INTO deleted;
    ELSE
        DELETE FROM bayes._ledger AS target WHERE target.ctid = (
            SELECT l.ctid FROM bayes._ledger AS l
            WHERE bayes._matches_filter(l, record_filter) AND l.id BETWEEN low_id AND high_id
                AND bayes._matches_writer_filter(writer_filter, l.xmin, l.xmax)
            ORDER BY l.id DESC LIMIT 1 FOR UPDATE SKIP LOCKED
        ) RETURNING target.* INTO deleted;
    END IF;
    RETURN deleted;
END
$$;

-- A scan visits every row that its own transaction has deleted, which would make a long run of equal
-- documents quadratic. So this searches only on either side of exhausted_id_range.
CREATE OR REPLACE FUNCTION bayes._delete_record_outside_range(
    record_filter bayes._ledger, writer_filter text, low_id bigint, exhausted_id_range bigint[]
)
RETURNS bayes._ledger
LANGUAGE plpgsql AS $$
DECLARE
    deleted bayes._ledger :=
        bayes._delete_record_in_range(
            record_filter, writer_filter, greatest(low_id, exhausted_id_range[2] + 1), 9223372036854775807);
BEGIN
    RETURN CASE WHEN deleted.id IS NULL AND exhausted_id_range[1] > low_id
                THEN bayes._delete_record_in_range(record_filter, writer_filter, low_id, exhausted_id_range[1] - 1)
                    ELSE deleted END;
END
$$;

CREATE OR REPLACE FUNCTION bayes._delete_latest_record(record_filter bayes._ledger) RETURNS bayes._ledger
LANGUAGE plpgsql AS $$
DECLARE
    exhausted_id_range bigint[] := bayes._engine_get_exhausted_id_range(record_filter::text);
    deleted bayes._ledger;
BEGIN
    -- Equal rows of a table share their records. This transaction's own are deleted first, since others
    -- cannot see them and would be left with none. Next are those that nobody has deleted since the snapshot.
    IF record_filter.attachment_id IS NOT NULL AND bayes._get_first_own_record_id() IS NOT NULL THEN
        deleted := bayes._delete_record_outside_range(
            record_filter, 'own', bayes._get_first_own_record_id(), exhausted_id_range);
    END IF;
    IF deleted.id IS NULL AND record_filter.attachment_id IS NOT NULL
       AND current_setting('transaction_isolation') <> 'read committed' THEN
        deleted := bayes._delete_record_outside_range(record_filter, 'undeleted', 0, exhausted_id_range);
    END IF;
    IF deleted.id IS NULL THEN
        deleted := bayes._delete_record_outside_range(record_filter, 'any', 0, exhausted_id_range);
    END IF;
    IF deleted.id IS NULL AND exhausted_id_range IS NOT NULL THEN
        deleted := bayes._delete_record_outside_range(record_filter, 'any', 0, NULL);
    END IF;
    -- The search has visited all newer records, up to the highest allocated id.
    RETURN CASE WHEN deleted.id IS NOT NULL AND bayes._engine_record_deletion(
        record_filter::text, deleted.id, CASE WHEN exhausted_id_range IS NULL
            THEN deleted.id ELSE bayes._allocate_record_ids() END
    ) IS NOT NULL THEN deleted END;
END
$$;

-- A table's row has a record even if other transactions have momentarily locked all the visible ones.
-- If the records stop changing and none is free, the row was never trained.
CREATE OR REPLACE FUNCTION bayes._delete_record_with_retry(record_filter bayes._ledger) RETURNS bayes._ledger
LANGUAGE plpgsql AS $$
DECLARE
    id_checksum numeric;
    previous_checksum numeric;
    deleted bayes._ledger;
BEGIN
    LOOP
        SELECT sum(hashint8extended(l.id, 0)) INTO id_checksum FROM bayes._ledger AS l
        WHERE bayes._matches_row_filter(l, record_filter);
        EXIT WHEN id_checksum IS NULL OR id_checksum = previous_checksum;
        previous_checksum := id_checksum;
        deleted := bayes._delete_latest_record(record_filter);
        EXIT WHEN deleted.id IS NOT NULL;
    END LOOP;
    IF deleted.id IS NULL AND id_checksum IS NOT NULL
       AND current_setting('transaction_isolation') <> 'read committed' THEN
        PERFORM bayes._raise_error(
            '40001', 'could not serialize access to the training of equal rows', 'Retry the transaction.');
    END IF;
    RETURN deleted;
END
$$;
