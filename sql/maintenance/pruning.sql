-- A pruned token can come back. So a document whose record has prune_count n is still counted only under
-- the tokens that the last n prunes all retained.

CREATE OR REPLACE FUNCTION bayes._engine_list_token_digests(delta bytea) RETURNS bigint[]
LANGUAGE plpython3u STABLE AS $$
return GD["@engine@"].deltas.list_token_digests(delta)
$$;

CREATE OR REPLACE FUNCTION bayes._engine_filter_tokens(settings text[], delta bytea, digests bigint[]) RETURNS bytea
LANGUAGE plpython3u STABLE AS $$
api = GD["@engine@"]
return api.deltas.filter_tokens(api.session, settings, delta, digests)
$$;

-- `information` is NULL for an internal token, which is always retained.
CREATE OR REPLACE FUNCTION bayes._list_mutual_information(model bayes._models)
RETURNS TABLE (scope text, digest bigint, information float8)
LANGUAGE sql STABLE AS $$
    SELECT r.scope, t.* FROM bayes._list_page_ranges(model, true) AS r,
        json_to_recordset(bayes._run_operation(model, 'list_mutual_information', to_json(r)))
            AS t (digest bigint, information float8)
$$;

-- Returns the delta with only the tokens that the last prune_count prunes retained.
CREATE OR REPLACE FUNCTION bayes._filter_pruned_tokens(model bayes._models, delta bytea, prune_count integer)
RETURNS bytea
LANGUAGE sql STABLE AS $$
    SELECT bayes._engine_filter_tokens(bayes._get_engine_settings(model), delta, ARRAY(
        SELECT d.digest FROM unnest(bayes._engine_list_token_digests(delta)) AS d (digest)
        WHERE (SELECT s.prune_count FROM bayes._retained_tokens AS s
            WHERE (s.model_id, s.digest) = (model.id, d.digest)) >= $3))
$$;

-- Selects the tokens to retain. If any is dropped, it creates a staging model that lists the retained ones.
CREATE OR REPLACE FUNCTION bayes._begin_prune(
    model text, caller bayes._caller, max_tokens bigint, is_online boolean, OUT staging_name text,
        OUT dropped_count bigint
)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._begin_rewrite(model, caller, 'prune');
    staging bayes._models;
    retained_digests bigint[];
BEGIN
    IF (max_tokens > 0) IS NOT TRUE THEN
        PERFORM bayes._raise_error(
            '22023', format('max_tokens cannot be %s', coalesce(max_tokens::text, 'NULL')),
            'Give the number of tokens to keep, such as 20000.');
    ELSIF is_online IS NOT TRUE THEN
        PERFORM bayes._lock_model_for_rewrite(model, caller, 'prune');
    END IF;
    SELECT array_agg(r.digest) FILTER (WHERE r.is_retained), count(*) FILTER (WHERE NOT r.is_retained)
    INTO retained_digests, dropped_count
    FROM (
        SELECT u.digest, u.information IS NULL OR max_tokens >= row_number() OVER (
            PARTITION BY u.scope COLLATE "C" ORDER BY u.information DESC NULLS LAST, u.digest) AS is_retained
        FROM bayes._list_mutual_information(model_row) AS u
    ) AS r;
    IF dropped_count > 0 THEN
        staging := bayes._create_staging_model(model_row, model_row, caller);
        staging_name := staging.name;
        INSERT INTO bayes._retained_tokens (model_id, digest, prune_count)
        SELECT staging.id, d.digest, 1 + coalesce(
            (SELECT s.prune_count FROM bayes._retained_tokens AS s
            WHERE (s.model_id, s.digest) = (model_row.id, d.digest)), 0)
        FROM (SELECT DISTINCT unnest(retained_digests)) AS d (digest);
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION bayes._insert_pruned_records(model_id integer, records bayes._ledger[]) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO bayes._ledger (
        model_id, id, digest, label, weight, weight_scale, prune_count, attachment_id, is_pseudo_label)
    SELECT $1, r.id, r.digest, r.label, r.weight, r.weight_scale, r.prune_count + 1, r.attachment_id, r.is_pseudo_label
    FROM unnest(records) AS r
$$;

-- Copies the retained counts and the records to the staging model. It is STABLE, so that it reads them in
-- the snapshot of the calling statement.
CREATE OR REPLACE FUNCTION bayes._copy_pruned_training(model text, caller bayes._caller) RETURNS void
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._get_authorized_model(model, caller, 'manage');
    staging bayes._models := bayes._lock_model_for_write(bayes._get_staging_name(model_row), caller, 'manage');
    delta pg_catalog.bytea;
BEGIN
    FOR delta IN SELECT * FROM bayes._dump_counts(model_row) LOOP
        PERFORM bayes._append_bulk_delta(staging, bayes._filter_pruned_tokens(staging, delta, 1));
    END LOOP;
    PERFORM bayes._insert_pruned_records(staging.id, array_agg(r.training_record))
    FROM (
        SELECT l, row_number() OVER (ORDER BY l.digest) / 10000 FROM bayes._ledger AS l WHERE l.model_id = model_row.id
    ) AS r (training_record, chunk)
    GROUP BY r.chunk;
END
$$;

-- Only changes to tables can be caught up with, so manual training in the meantime raises 40001.
CREATE OR REPLACE FUNCTION bayes._run_prune(model text, max_tokens bigint, is_online boolean) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    prune pg_catalog.record := bayes._begin_prune(model, current_user, max_tokens, is_online);
    snapshot pg_catalog.record;
BEGIN
    IF prune.dropped_count > 0 THEN
        SELECT bayes._copy_pruned_training(model, current_user)::text AS copied,
               CASE WHEN is_online THEN bayes._open_training_tables(prune.staging_name) ELSE '{}' END AS scans
        INTO snapshot;
        PERFORM bayes._apply_table_scans(prune.staging_name, NULL, snapshot.scans);
        PERFORM bayes._catch_up(model, prune.staging_name, snapshot.scans);
        PERFORM bayes._execute_statements(bayes._swap_staging_model(model, current_user, true));
    END IF;
    RETURN prune.dropped_count;
END
$$;

-- Writers wait for the whole prune only if the caller cannot read the tables, or if manual training goes on.
CREATE OR REPLACE FUNCTION bayes._prune_model(model text, max_tokens bigint) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN bayes._run_prune(model, max_tokens, NOT EXISTS (
        SELECT FROM bayes._list_readable_attachments(current_user) AS a
        WHERE a.model = $1 AND a.label_column IS NOT NULL
          AND (NOT has_table_privilege(a.source, 'SELECT') OR row_security_active(a.source))));
EXCEPTION WHEN serialization_failure THEN
    RETURN bayes._run_prune(model, max_tokens, false);
END
$$;
