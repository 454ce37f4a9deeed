-- Validates labels. A multi-label model's set of labels is passed and stored as one array literal.

-- Returns a label as training records store it. For a multi-label model that is a sorted array literal
-- without repeats or NULLs, or NULL if the text is not an array.
CREATE OR REPLACE FUNCTION bayes._canonicalize_label(model bayes._models, label text, label_type regtype DEFAULT 'text')
RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    labels pg_catalog.text[];
BEGIN
    IF label IS NULL OR NOT model.multilabel THEN
        RETURN label;
    END IF;
    BEGIN
        labels := label::text[];
    EXCEPTION WHEN data_exception OR program_limit_exceeded THEN
        RETURN NULL;
    END;
    -- Inside an array, booleans are written as t and f.
    IF labels && '{t,f}'
       AND bayes._get_base_type(bayes._get_element_type(label_type)) = 'boolean'::regtype THEN
        labels := labels::boolean[]::text[];
    ELSIF label_type = 'bpchar[]'::regtype THEN
        labels := labels::bpchar[]::text[];
    END IF;
    RETURN ARRAY(SELECT DISTINCT l COLLATE "C" FROM unnest(labels) AS l WHERE l IS NOT NULL ORDER BY 1)::text;
END
$$;

-- Like _get_example_error, for any kind of model. The label is canonical.
CREATE OR REPLACE FUNCTION bayes._get_training_error(model bayes._models, label text, weight float8) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    error_info pg_catalog.text[];
    element pg_catalog.text;
BEGIN
    IF NOT model.multilabel THEN
        RETURN bayes._get_example_error(label, weight);
    ELSIF label IS NULL THEN
        RETURN ARRAY[
            '22023', format('model "%s" is multi-label, and the label is not an array', model.name),
            'Pass one such as ARRAY[''a'', ''b''] or ''{a,b}''. An empty one means that no label fits.'];
    END IF;
    FOREACH element IN ARRAY label::text[] LOOP
        error_info := coalesce(error_info, bayes._get_name_error('label', element));
    END LOOP;
    RETURN coalesce(error_info, bayes._get_weight_error(weight));
END
$$;

-- Validates a multi-label model's batch, and returns its canonical labels.
CREATE OR REPLACE FUNCTION bayes._validate_label_sets(
    model bayes._models, labels text[], label_type regtype, weights float8[]
) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    labels := ARRAY(SELECT bayes._canonicalize_label(model, l, label_type) FROM unnest(labels) AS l);
    PERFORM bayes._raise_if_error(bayes._get_training_error(model, e.label, e.weight))
    FROM (SELECT DISTINCT unnest(labels) COLLATE "C" AS label, unnest(weights) AS weight) AS e;
    RETURN labels;
END
$$;

CREATE OR REPLACE FUNCTION bayes._get_label_limit() RETURNS integer
LANGUAGE sql IMMUTABLE AS $$ SELECT 10000 $$;

-- Counting labels means reading the model, so it is done only when there may be this many.
CREATE OR REPLACE FUNCTION bayes._get_label_check_threshold() RETURNS integer
LANGUAGE sql IMMUTABLE AS $$ SELECT 7500 $$;

CREATE OR REPLACE FUNCTION bayes._describe_label_limit(model bayes._models) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT ARRAY['54000', format('model "%s" would have more than %s labels', model.name, bayes._get_label_limit()),
                 'Check that the label is a class, and not an id or the document itself.']
$$;

-- Returns the error_info if adding the labels, which `delta` trains, would exceed the limit.
CREATE OR REPLACE FUNCTION bayes._get_label_limit_error(
    model bayes._models, state bayes._compaction_state, labels text[], delta bytea
) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF model.multilabel THEN
        labels := ARRAY(SELECT DISTINCT unnest(l::text[]) COLLATE "C" FROM unnest(labels) AS l);
    ELSIF cardinality(labels) > 1 THEN
        labels := ARRAY(SELECT DISTINCT unnest(labels) COLLATE "C");
    END IF;
    -- peak_label_count omits the pending deltas, which a few batches with many labels could overfill.
    IF cardinality(labels) <= 100 AND state.peak_label_count + cardinality(labels) <= bayes._get_label_check_threshold()
    THEN
        RETURN NULL;
    END IF;
    RETURN CASE WHEN bayes._run_operation(model, 'exceeds_label_limit', json_build_object(
        'labels', labels, 'limit', bayes._get_label_limit(),
        'delta', CASE WHEN bayes._has_tenants(model) THEN encode(delta, 'hex') END
    ))::text::boolean THEN bayes._describe_label_limit(model) END;
END
$$;
