-- Reads a model's counts through the engine's named operations, which api/operations.py lists.

CREATE OR REPLACE FUNCTION bayes._engine_run_operation(model_id integer, operation text, arguments json)
RETURNS bayes._operation_result
LANGUAGE plpython3u STABLE PARALLEL SAFE AS $$
api = GD["@engine@"]
return api.operations.run_operation(api.session, model_id, operation, arguments)
$$;

-- Returns the operation's result for the model as the snapshot sees it. `arguments` is an object.
CREATE OR REPLACE FUNCTION bayes._run_operation(model bayes._models, operation text, arguments json) RETURNS json
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    result bayes._operation_result;
BEGIN
    PERFORM bayes._sync_model_cache(model);
    LOOP
        result := bayes._engine_run_operation(model.id, operation, arguments);
        EXIT WHEN NOT bayes._fetch_missing_pages(model, result.page_request);
    END LOOP;
    PERFORM bayes._raise_if_error(result.error_info);
    RETURN result.value;
END
$$;

CREATE OR REPLACE FUNCTION bayes._has_tenants(model bayes._models) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT (model.fields @? '$.* ? (@ == "tenant")') IS TRUE
$$;

-- Returns scope names in arrays that are small enough for one operation. The views show each tenant's
-- scope, or else only the shared one. With include_hidden, the scopes of a `scope` field are listed too.
CREATE OR REPLACE FUNCTION bayes._list_scope_batches(model bayes._models, include_hidden boolean)
RETURNS SETOF text[]
LANGUAGE plpgsql STABLE ROWS 1 AS $$
BEGIN
    IF NOT (include_hidden OR bayes._has_tenants(model)) THEN
        RETURN NEXT ARRAY[''];
        RETURN;
    END IF;
    RETURN QUERY
    SELECT array_agg(s.scope ORDER BY s.index)
    FROM json_array_elements_text(bayes._run_operation(model, 'list_scopes', json_build_object(
        'stored_scopes', ARRAY(SELECT c.scope FROM bayes._counts AS c WHERE c.model_id = model.id AND c.bucket = -1)
    ))) WITH ORDINALITY AS s (scope, index)
    GROUP BY s.index / 500 ORDER BY s.index / 500;
END
$$;

-- A page range is small enough to hold in memory. A scope's ranges come in order.
CREATE OR REPLACE FUNCTION bayes._list_page_ranges(model bayes._models, include_hidden boolean)
RETURNS TABLE (scope text, range_index integer)
LANGUAGE sql STABLE ROWS 10 AS $$
    SELECT r.* FROM bayes._list_scope_batches(model, include_hidden) AS scopes,
        json_to_recordset(bayes._run_operation(model, 'list_page_ranges', json_build_object('scopes', scopes)))
            AS r (scope text, range_index integer)
$$;

CREATE OR REPLACE FUNCTION bayes._list_label_totals(model bayes._models)
RETURNS TABLE (label text, documents float8, tenant text)
LANGUAGE sql STABLE ROWS 10 AS $$
    SELECT r.* FROM bayes._list_scope_batches(model, false) AS scopes, json_to_recordset(bayes._run_operation(
        model, 'list_labels', json_build_object('scopes', scopes, 'encoding', getdatabaseencoding())
    )) AS r (label text, documents float8, tenant text)
$$;

-- Returns deltas that would train an empty model to equal this one, pending training included.
-- The scaled counts lose dropped_digits digits.
CREATE OR REPLACE FUNCTION bayes._dump_counts(model bayes._models, dropped_digits integer DEFAULT 0)
RETURNS SETOF bytea
LANGUAGE sql STABLE AS $$
    SELECT decode(d.delta #>> '{}', 'hex') FROM bayes._list_page_ranges(model, true) AS r, bayes._run_operation(
        model, 'dump_counts',
        json_build_object('scope', r.scope, 'range_index', r.range_index, 'dropped_digits', dropped_digits)
    ) AS d (delta)
    WHERE d.delta::text <> '""'
$$;
