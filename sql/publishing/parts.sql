-- Reads a model in parts, for `publish`. One cursor calls both functions, so all parts have its snapshot.
-- The subdirectory `remote` is installed in the database that receives them, and not here.

-- The first part describes the model, with a checksum of its training. Each other part is the name and
-- the arguments of an operation that gives rows for `table`. The lookup tables of known_table_ids are omitted.
CREATE OR REPLACE FUNCTION bayes._list_published_parts(model text, caller bayes._caller, known_table_ids integer[])
RETURNS SETOF jsonb
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 AS $$
DECLARE
    model_row bayes._models := bayes._get_authorized_model(model, caller, 'read');
    description pg_catalog.jsonb := bayes._run_operation(model_row, 'describe_published_model', '{}');
BEGIN
    RETURN NEXT description || jsonb_build_object(
        'checksum', (
            SELECT concat(model_row.settings, model_row.calibration, model_row.weight_scale, ' ', sum(
                bayes._compute_fingerprint(l.digest, l.label, l.weight)
                # hash_numeric_extended(l.weight_scale, l.digest)))
            FROM bayes._ledger AS l WHERE l.model_id = model_row.id),
        'labels', (SELECT coalesce(jsonb_agg(t), '[]') FROM bayes._list_label_totals(model_row) AS t));
    RETURN QUERY
    SELECT jsonb_build_object('table', t -> 'table', 'operation', 'list_lookup_rows', 'arguments', t)
    FROM jsonb_array_elements(description -> 'tables') AS t WHERE (t -> 'table_id')::integer <> ALL (known_table_ids);
    RETURN QUERY
    SELECT jsonb_build_object(
        'table', '_published_scopes', 'operation', 'list_published_scopes', 'arguments', to_jsonb(s))
    FROM (SELECT bayes._list_scope_batches(model_row, false) AS scopes) AS s;
    RETURN QUERY
    SELECT jsonb_build_object(
        'table', '_published_weights', 'operation', 'list_published_weights', 'arguments', to_jsonb(r),
        'range_count', count(*) OVER ())
    FROM bayes._list_page_ranges(model_row, false) AS r;
END
$$;

-- Returns a part's rows: the weights as binary COPY data, and the others as JSON in UTF-8.
CREATE OR REPLACE FUNCTION bayes._read_published_part(
    model text, caller bayes._caller, part jsonb, published_id integer
) RETURNS bytea
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._get_authorized_model(model, caller, 'read');
    operation CONSTANT pg_catalog.text := part ->> 'operation';
    arguments CONSTANT pg_catalog.jsonb := (part -> 'arguments') || jsonb_build_object('model_id', published_id);
BEGIN
    RETURN CASE
        WHEN operation = 'list_published_weights' THEN
            decode(btrim(bayes._run_operation(model_row, operation, arguments::json)::text, '"'), 'base64')
        WHEN operation IN ('list_lookup_rows', 'list_published_scopes') THEN
            convert_to(bayes._run_operation(model_row, operation, arguments::json)::text, 'UTF8')
    END;
END
$$;

CREATE OR REPLACE FUNCTION bayes._check_publishable(model text, caller bayes._caller) RETURNS void
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM bayes._run_operation(bayes._get_authorized_model(model, caller, 'read'), 'describe_published_model', '{}');
END
$$;
