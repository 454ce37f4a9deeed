-- The rows of the views: pending training is included, and models that the caller may not read are omitted.

CREATE OR REPLACE FUNCTION bayes._list_readable_models(caller bayes._caller)
RETURNS TABLE (model text, owner name, settings jsonb, calibrated boolean, created_at timestamptz)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp ROWS 10 AS $$
BEGIN
    RETURN QUERY
    SELECT m.name COLLATE "default", bayes._get_role_name(m.owner_handle), m.settings, m.calibration IS NOT NULL,
           m.created_at
    FROM bayes._models AS m WHERE bayes._has_model_privilege(m, caller, 'read') ORDER BY m.name;
END
$$;

CREATE OR REPLACE FUNCTION bayes._list_labels(model text, caller bayes._caller)
RETURNS TABLE (label text, documents float8, tenant text)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp ROWS 10 AS $$
    SELECT * FROM bayes._list_label_totals(bayes._get_authorized_model(model, caller, 'read'))
$$;

CREATE OR REPLACE FUNCTION bayes._list_tokens(model text, caller bayes._caller)
RETURNS TABLE (token text, label text, count float8, quality float8, tenant text)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._get_authorized_model(model, caller, 'read');
BEGIN
    RETURN QUERY
    SELECT t.* FROM bayes._list_page_ranges(model_row, false) AS r, json_to_recordset(bayes._run_operation(
        model_row, 'list_tokens',
        json_build_object('scope', r.scope, 'range_index', r.range_index, 'encoding', getdatabaseencoding())
    )) AS t (token text, label text, count float8, quality float8, tenant text);
END
$$;

CREATE OR REPLACE FUNCTION bayes._measure_model(
    model text, caller bayes._caller,
    OUT labels bigint, OUT documents float8, OUT tokens bigint, OUT pending bigint, OUT bytes bigint,
    OUT refinement float8
)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._get_authorized_model(model, caller, 'read');
BEGIN
    SELECT coalesce(sum(t.labels), 0), coalesce(sum(t.documents), 0), coalesce(sum(t.tokens), 0), max(t.refinement)
    INTO labels, documents, tokens, refinement
    FROM bayes._list_scope_batches(model_row, false) AS scopes,
         json_to_record(bayes._run_operation(model_row, 'measure_scopes', json_build_object('scopes', scopes)))
             AS t (labels bigint, documents float8, tokens bigint, refinement float8);
    SELECT count(*) INTO pending FROM bayes._compaction_state AS s, bayes._list_pending_deltas(s, 0)
    WHERE s.model_id = model_row.id;
    SELECT coalesce(sum(pg_column_size(c.page)), 0) INTO bytes FROM bayes._counts AS c
    WHERE c.model_id = model_row.id;
END
$$;
