-- Scores many documents at once, on the engine's batch path.

-- The result has a label, or with as_tags an array literal, and a probability for each document.
-- With as_tags, min_probability is the threshold.
CREATE OR REPLACE FUNCTION bayes._score_batch(
    model text, caller bayes._caller, docs text[], doc_type regtype, min_probability float8, among text[],
    as_tags boolean DEFAULT false, min_tags integer DEFAULT 0, max_tags integer DEFAULT NULL
) RETURNS bayes._job_step
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 AS $$
DECLARE
    model_row bayes._models := bayes._get_authorized_model(model, caller, 'score');
    type_id bigint := bayes._get_engine_doc_type(doc_type)::oid;
BEGIN
    PERFORM bayes._check_types(model_row, doc_type, 'text');
    IF array_ndims(docs) > 1 THEN
        PERFORM bayes._raise_invalid_batch();
    ELSIF as_tags AND bayes._check_tag_limits(min_probability, min_tags, max_tags) THEN
        RETURN bayes._run_job(model_row, 'tags', json_build_object(
            'doc_type', type_id, 'threshold', min_probability, 'min_tags', min_tags, 'max_tags', max_tags), docs, NULL);
    END IF;
    PERFORM bayes._check_min_probability(min_probability);
    RETURN bayes._run_job(model_row, 'classify', json_build_object(
        'doc_type', type_id, 'min_probability', min_probability, 'among', among), docs, NULL);
END
$$;

-- Runs as the caller. The query selects the document and, before or after it, optionally `id`.
CREATE OR REPLACE FUNCTION bayes._score_query(
    model text, query text, min_probability float8, among text[],
    as_tags boolean DEFAULT false, min_tags integer DEFAULT 0, max_tags integer DEFAULT NULL
) RETURNS TABLE (id text, label text, probability float8)
LANGUAGE plpgsql STABLE SET cursor_tuple_fraction = 1 AS $$
DECLARE
    subquery pg_catalog.text := bayes._format_subquery(query, 'SELECT body, id FROM tickets');
    columns pg_catalog.record := bayes._describe_columns(subquery);
    has_id boolean := pg_catalog.cardinality(columns.names) = 2 AND 'id' = ANY (columns.names);
    is_id_first boolean := has_id AND columns.names[2] <> 'id';
    doc_type pg_catalog.regtype := columns.types[1 + is_id_first::integer];
    rows pg_catalog.refcursor;
    batch bayes._batch;
    result bayes._job_step;
    row_count bigint := 0;
BEGIN
    IF pg_catalog.cardinality(columns.names) <> 1 + has_id::integer THEN
        PERFORM bayes._raise_error(
            '22023', pg_catalog.format(
                'the query has the columns (%s)', pg_catalog.array_to_string(columns.names, ', ')),
            'Select the document, and optionally a column named id.');
    END IF;
    -- An empty batch validates the model and the arguments before the query runs.
    PERFORM bayes._score_batch(
        model, current_user, '{}', doc_type, min_probability, among, as_tags, min_tags, max_tags);
    -- The id travels as the batch's label.
    OPEN rows NO SCROLL FOR EXECUTE pg_catalog.format(
        'SELECT %s %s FROM %s AS q (%s)',
        CASE WHEN doc_type = 'pg_catalog.text'::regtype THEN 'q.doc' ELSE 'bayes._format_doc(q.doc)' END,
        CASE WHEN has_id THEN ', q.id::text' END, subquery,
        CASE WHEN is_id_first THEN 'id, doc' ELSE 'doc' END);
    WHILE batch.is_last IS NOT TRUE LOOP
        batch := bayes._read_batch(rows, 4000000, has_weights => false);
        result := bayes._score_batch(
            model, current_user, batch.docs, doc_type, min_probability, among, as_tags, min_tags, max_tags);
        IF NOT has_id THEN
            batch.labels := ARRAY(
                SELECT pg_catalog.generate_series(row_count + 1, row_count + pg_catalog.cardinality(batch.docs))::text);
        END IF;
        RETURN QUERY SELECT pg_catalog.unnest(batch.labels), pg_catalog.unnest(result.labels),
                            pg_catalog.unnest(result.probabilities::float8[]);
        row_count := row_count + pg_catalog.cardinality(batch.docs);
    END LOOP;
    CLOSE rows;
END
$$;
