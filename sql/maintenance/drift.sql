-- Compares a model with its attached tables, for check_model. All of it is STABLE, so that it sees them in
-- one snapshot.

CREATE OR REPLACE FUNCTION bayes._engine_compute_checksum(delta bytea) RETURNS numeric
LANGUAGE plpython3u STABLE STRICT AS $$
return GD["@engine@"].deltas.compute_checksum(delta)
$$;

-- Returns sums over a batch of a table's valid rows: of their fingerprints and, with_counts, of their counts.
CREATE OR REPLACE FUNCTION bayes._summarize_rows(
    model text, caller bayes._caller, source regclass, batch bayes._batch, with_counts boolean,
    OUT documents bigint, OUT checksum numeric, OUT counts_checksum numeric, OUT unlabelled_digests bigint[]
)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._get_authorized_model(model, caller, 'read');
    settings CONSTANT pg_catalog.text[] := bayes._get_engine_settings(model_row);
    attachment bayes._attachments;
    valid pg_catalog.record;
BEGIN
    SELECT * INTO attachment FROM bayes._attachments AS a WHERE a.model_id = model_row.id AND a.source = $3
        AND a.active;
    SELECT array_agg(r.doc) FILTER (WHERE r.label IS NOT NULL) AS docs,
           array_agg(r.label) FILTER (WHERE r.label IS NOT NULL) AS labels,
           array_agg(r.weight) FILTER (WHERE r.label IS NOT NULL) AS weights,
           array_agg(r.digest) FILTER (WHERE r.label IS NULL) AS unlabelled_digests,
           count(r.label) AS documents, sum(bayes._compute_fingerprint(r.digest, r.label, r.weight)) AS checksum
    INTO valid
    FROM (
        SELECT array_agg(bayes._prepare_row_doc(attachment, e.doc)) AS docs, array_agg(e.weight) AS weights,
               array_agg(bayes._prepare_row_label(model_row, attachment, e.label)) AS labels
        FROM unnest(batch.docs, batch.labels, batch.weights) AS e (doc, label, weight)
        WHERE (e.label IS NOT NULL OR attachment.self_train IS NOT NULL)
          AND bayes._get_row_error(model_row, e.doc, e.label, e.weight) IS NULL
    ) AS b, unnest(
        b.docs, b.labels, b.weights,
        (bayes._engine_compute_digests(settings, attachment.doc_type, coalesce(b.docs, '{}'))).digests
    ) AS r (doc, label, weight, digest)
    WHERE r.digest IS NOT NULL;
    documents := valid.documents;
    checksum := coalesce(valid.checksum, 0);
    unlabelled_digests := valid.unlabelled_digests;
    counts_checksum := CASE WHEN NOT with_counts THEN NULL WHEN documents = 0 THEN 0
        ELSE bayes._engine_compute_checksum((bayes._engine_encode_batch(
            settings, attachment.doc_type, valid.docs, valid.labels, valid.weights,
            ARRAY[model_row.weight_scale::text])).delta) END;
END
$$;

-- Returns, for each table that the model learns from, the query that reads it and a summary of its records.
CREATE OR REPLACE FUNCTION bayes._summarize_training_records(model text, caller bayes._caller)
RETURNS TABLE (source regclass, query text, documents bigint, checksum numeric, pseudo_label_digests bigint[])
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT a.source, bayes._build_table_query(a, a.source), s.*
    FROM bayes._get_authorized_model(model, caller, 'read') AS m
    JOIN bayes._attachments AS a ON a.model_id = m.id AND a.active AND a.label_column IS NOT NULL,
    LATERAL (
        SELECT count(*) FILTER (WHERE NOT l.is_pseudo_label),
               coalesce(sum(bayes._compute_fingerprint(l.digest, l.label, l.weight))
                   FILTER (WHERE NOT l.is_pseudo_label), 0),
               array_agg(l.digest) FILTER (WHERE l.is_pseudo_label)
        FROM bayes._ledger AS l WHERE l.model_id = m.id AND l.attachment_id = a.id
    ) AS s
$$;

-- Returns the checksum of all counts, or NULL unless the tables' rows alone determine them.
CREATE OR REPLACE FUNCTION bayes._summarize_counts(model text, caller bayes._caller) RETURNS numeric
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._get_authorized_model(model, caller, 'read');
    training_ids CONSTANT integer[] := bayes._list_training_attachment_ids(model_row.id);
BEGIN
    -- Scaling down after much decay may have left residual counts.
    IF training_ids = '{}' OR model_row.weight_scale > 1e100 OR EXISTS (
        SELECT FROM bayes._ledger AS l WHERE l.model_id = model_row.id AND (
            (l.attachment_id = ANY (training_ids)) IS NOT TRUE OR l.is_pseudo_label OR l.prune_count > 0
            OR l.weight_scale <> model_row.weight_scale)
    ) THEN
        RETURN NULL;
    END IF;
    RETURN (SELECT coalesce(sum(bayes._engine_compute_checksum(d)), 0) FROM bayes._dump_counts(model_row) AS d);
END
$$;

CREATE OR REPLACE FUNCTION bayes._detect_drift(model text) RETURNS TABLE (source regclass, problem text, hint text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET row_security = off AS $$
DECLARE
    counts_checksum numeric := bayes._summarize_counts(model, current_user);
    trained pg_catalog.record;
    rows pg_catalog.refcursor;
    batch bayes._batch;
    summary pg_catalog.record;
    documents bigint;
BEGIN
    hint := 'Rows were skipped by the backfill, or changed without their triggers. bayes.rebuild repairs this.';
    FOR trained IN SELECT * FROM bayes._summarize_training_records(model, current_user) LOOP
        source := trained.source;
        documents := 0;
        OPEN rows NO SCROLL FOR EXECUTE trained.query;
        LOOP
            batch := bayes._read_batch(rows, bayes._get_batch_byte_limit());
            summary := bayes._summarize_rows(model, current_user, source, batch, counts_checksum IS NOT NULL);
            documents := documents + summary.documents;
            trained.checksum := trained.checksum - summary.checksum;
            counts_checksum := counts_checksum - summary.counts_checksum;
            trained.pseudo_label_digests := ARRAY(
                SELECT unnest(trained.pseudo_label_digests) EXCEPT ALL SELECT unnest(summary.unlabelled_digests));
            EXIT WHEN batch.is_last;
        END LOOP;
        CLOSE rows;
        IF trained.checksum <> 0 THEN
            problem := format(
                'drift: the table has %s labelled rows, and the model has learnt %s%s', documents, trained.documents,
                CASE WHEN documents = trained.documents THEN ' that are not all the same' END);
            counts_checksum := NULL;
            RETURN NEXT;
        END IF;
        IF trained.pseudo_label_digests <> '{}' THEN
            problem := format('drift: %s pseudo-labels have no unlabelled row',
                cardinality(trained.pseudo_label_digests));
            RETURN NEXT;
        END IF;
    END LOOP;
    IF counts_checksum <> 0 THEN
        RETURN QUERY SELECT NULL::regclass, 'the token counts differ from those of the attached tables'' rows',
            'The private tables were changed, or restored in part. bayes.rebuild repairs this.';
    END IF;
END
$$;
