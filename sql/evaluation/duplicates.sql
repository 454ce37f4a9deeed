-- Counts the rows of a query that a model has already been trained on, for `pg-bayes train`.

CREATE OR REPLACE FUNCTION bayes._count_batch_duplicates(model text, caller bayes._caller, batch bayes._batch)
RETURNS bigint
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(sum(e.copy_count), 0)::bigint
    FROM bayes._get_authorized_model(model, caller, 'read') AS m, bayes._validate_batch(m, batch) AS b, LATERAL (
        SELECT g.digest, g.label COLLATE "C", count(*) AS copy_count FROM unnest(
            (bayes._engine_compute_digests(
                bayes._get_engine_settings(m), b.doc_types[1], coalesce(b.docs, '{}'))).digests, b.labels
        ) AS g (digest, label) GROUP BY 1, 2
    ) AS e, LATERAL (
        SELECT FROM bayes._ledger AS l
        WHERE l.model_id = m.id AND l.digest = e.digest AND l.label = e.label AND NOT l.is_pseudo_label LIMIT 1
    ) AS trained
$$;

CREATE OR REPLACE FUNCTION bayes._count_duplicates(model text, query text) RETURNS bigint
LANGUAGE sql STABLE AS $$
    SELECT pg_catalog.sum(bayes._count_batch_duplicates(model, current_user, b))::bigint
    FROM bayes._read_examples(model, query, bayes._get_batch_byte_limit()) AS b
$$;
