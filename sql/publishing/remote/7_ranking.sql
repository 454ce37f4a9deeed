-- Converts a document's scores to labels and probabilities. All of it runs as the caller.

-- Returns the ascending indices of `names` in `labels`, or all indices if `names` is NULL.
CREATE OR REPLACE FUNCTION bayes._find_label_indices(labels text[], names text[]) RETURNS integer[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    label pg_catalog.text;
BEGIN
    IF pg_catalog.array_ndims(names) > 1 THEN
        PERFORM bayes._raise_error('22023', 'the array of labels has several dimensions', 'Pass a flat text[].');
    END IF;
    FOREACH label IN ARRAY coalesce(names, '{}') LOOP
        IF pg_catalog.array_position(labels COLLATE "C", label) IS NULL THEN
            PERFORM bayes._raise_error(
                '42704', pg_catalog.format('the model has no label "%s"', coalesce(label, 'NULL')),
                'The view bayes.labels lists them.');
        END IF;
    END LOOP;
    RETURN ARRAY(
        SELECT l.index::integer FROM pg_catalog.unnest(labels) WITH ORDINALITY AS l (name, index)
        WHERE names IS NULL OR l.name COLLATE "C" = ANY (names));
END
$$;

-- exp() raises an error for a result that is out of range.
CREATE OR REPLACE FUNCTION bayes._exponentiate(exponent float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN exponent < -700 THEN 0 ELSE pg_catalog.exp(least(exponent, 700)) END
$$;

-- Returns the probabilities of the labels at `indices`, at those indices. They are independent in a
-- multi-label model. Otherwise they are the softmax over those labels or, if all are ruled out, their priors.
CREATE OR REPLACE FUNCTION bayes._compute_probabilities(scored bayes._document_scores, indices integer[])
RETURNS float8[]
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    scores pg_catalog.float8[] := scored.scores;
    sigmoids CONSTANT pg_catalog.float8[] := scored.sigmoids;
    factor CONSTANT pg_catalog.float8 := bayes._evaluate_power_law(scored.inverse_temperature, scored.known_count);
    best pg_catalog.float8 := '-Infinity';
    total pg_catalog.float8 := 0;
    index integer;
BEGIN
    IF scored.multilabel THEN
        FOREACH index IN ARRAY indices LOOP
            scores[index] := 1 / (1 + bayes._exponentiate(-sigmoids[index][1] * scores[index] - sigmoids[index][2]));
        END LOOP;
        RETURN scores;
    END IF;
    FOREACH index IN ARRAY indices LOOP
        best := greatest(best, scores[index]);
    END LOOP;
    IF best = '-Infinity' AND indices <> '{}' THEN
        scored.scores := scored.log_priors;
        scored.known_count := 0;
        RETURN bayes._compute_probabilities(scored, indices);
    END IF;
    FOREACH index IN ARRAY indices LOOP
        scores[index] := bayes._exponentiate((scores[index] - best) * factor);
        total := total + scores[index];
    END LOOP;
    FOREACH index IN ARRAY indices LOOP
        scores[index] := scores[index] / total;
    END LOOP;
    RETURN scores;
END
$$;

-- Returns the `top` labels `among` some, or only `label`. With tag_threshold, the labels are the tags.
CREATE OR REPLACE FUNCTION bayes._rank_labels(
    model text, doc text, doc_type regtype, among text[], label text, top integer,
    tag_threshold float8 DEFAULT NULL, min_tags integer DEFAULT 0
) RETURNS bayes._ranking
LANGUAGE plpgsql STABLE PARALLEL SAFE SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    scored CONSTANT bayes._document_scores := bayes._score_document(model, doc, doc_type);
    labels CONSTANT pg_catalog.text[] := scored.labels;
    scores CONSTANT pg_catalog.float8[] := scored.scores;
    is_tagging CONSTANT boolean := tag_threshold IS NOT NULL;
    candidates integer[] := '{}';
    selected integer[];
    probabilities pg_catalog.float8[];
    ranking bayes._ranking;
BEGIN
    IF is_tagging AND NOT scored.multilabel THEN
        PERFORM bayes._raise_error(
            '22023', 'tags needs a multi-label model',
            'Use bayes.classify or bayes.scores, or create the model with multilabel => true.');
    ELSIF labels IS NOT NULL THEN
        candidates := bayes._find_label_indices(labels, among);
        selected := CASE WHEN label IS NULL THEN candidates ELSE bayes._find_label_indices(labels, ARRAY[label]) END;
    END IF;
    IF doc IS NULL THEN
        RETURN ranking;
    END IF;
    probabilities := bayes._compute_probabilities(scored, candidates);
    SELECT coalesce(pg_catalog.array_agg(labels[r.index]), '{}'), pg_catalog.array_agg(probabilities[r.index]),
           pg_catalog.array_agg(scores[r.index]),
           scored.known_count > 0 AND pg_catalog.cardinality(labels) > 1
           AND pg_catalog.max(scores[r.index]) > '-Infinity'
    INTO ranking
    FROM (
        SELECT s.index, pg_catalog.row_number() OVER () AS rank FROM (
            SELECT i AS index FROM pg_catalog.unnest(selected) AS i
            ORDER BY CASE WHEN is_tagging THEN probabilities[i] END DESC, scores[i] DESC, i LIMIT abs(top)
        ) AS s
    ) AS r
    WHERE NOT is_tagging OR r.rank <= min_tags OR probabilities[r.index] >= tag_threshold;
    RETURN ranking;
END
$$;

-- Returns the best label, without computing any probability.
CREATE OR REPLACE FUNCTION bayes._find_best_label(scored bayes._document_scores) RETURNS text
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    best pg_catalog.float8 := '-Infinity';
    score pg_catalog.float8;
BEGIN
    IF scored.known_count = 0 OR pg_catalog.cardinality(scored.labels) < 2 THEN
        RETURN NULL;
    END IF;
    FOREACH score IN ARRAY scored.scores LOOP
        best := greatest(best, score);
    END LOOP;
    RETURN CASE WHEN best > '-Infinity' THEN (scored.labels)[pg_catalog.array_position(scored.scores, best)] END;
END
$$;

CREATE OR REPLACE FUNCTION bayes._classify_document(
    model text, doc text, doc_type regtype, min_probability float8, among text[], OUT label text, OUT probability float8
)
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    ranking CONSTANT bayes._ranking := bayes._rank_labels(model, doc, doc_type, among, NULL, 1);
BEGIN
    PERFORM bayes._check_min_probability(min_probability);
    probability := CASE WHEN ranking.is_decided THEN ranking.probabilities[1] END;
    label := CASE WHEN probability >= coalesce(min_probability, 0) THEN ranking.labels[1] END;
END
$$;

-- Returns a query that selects the `id` and the formatted `doc` of each row of a user's query, and the doc's type.
CREATE OR REPLACE FUNCTION bayes._plan_documents(query text, OUT documents text, OUT doc_type regtype)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    subquery CONSTANT pg_catalog.text := bayes._format_subquery(query, 'SELECT body, id FROM tickets');
    columns CONSTANT pg_catalog.record := bayes._describe_columns(subquery);
    id_index CONSTANT integer := CASE WHEN pg_catalog.cardinality(columns.names) = 2
        THEN 3 - pg_catalog.array_position(ARRAY[columns.names[2], columns.names[1]], 'id') END;
BEGIN
    IF id_index IS NULL AND pg_catalog.cardinality(columns.names) <> 1 THEN
        PERFORM bayes._raise_error(
            '22023',
            pg_catalog.format('the query has the columns (%s)', pg_catalog.array_to_string(columns.names, ', ')),
            'Select the document, and optionally a column named id.');
    END IF;
    doc_type := columns.types[coalesce(3 - id_index, 1)];
    documents := pg_catalog.format(
        '(SELECT %s::text AS id, bayes._format_doc(q.doc) AS doc FROM %s AS q (%s) OFFSET 0)',
        CASE WHEN id_index IS NULL THEN '(pg_catalog.row_number() OVER ())' ELSE 'q.id' END, subquery,
        CASE id_index WHEN 1 THEN 'id, doc' ELSE 'doc' END);
END
$$;
