-- The checks of check_model that read no attached table.

CREATE OR REPLACE FUNCTION bayes._check_integrity(model text, caller bayes._caller)
RETURNS TABLE (source regclass, problem text, hint text)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._get_authorized_model(model, caller, 'read');
BEGIN
    RETURN QUERY
    SELECT a.source, format('trigger %s on %s is missing or disabled', n.name, r.relation),
           'Enable it, or detach the table and attach it again.'
    FROM bayes._attachments AS a, bayes._list_required_triggers(a) AS n,
         LATERAL (SELECT n.relation UNION SELECT unnest(a.leaves) WHERE n.routine <> 'bayes._on_truncate'::regproc)
             AS r (relation)
    WHERE a.model_id = model_row.id AND NOT EXISTS (
        SELECT FROM pg_catalog.pg_trigger AS t
        WHERE t.tgrelid = r.relation AND t.tgname = n.name AND t.tgenabled IN ('O', 'A', n.mode));
    RETURN QUERY
    SELECT NULL::regclass, format('attached table %s is missing', a.source_name),
           'A restore has left it out. Its rows count as manual training until a table of that name is attached.'
    FROM bayes._attachments AS a WHERE a.model_id = model_row.id AND a.is_enabled AND NOT a.active;
    RETURN QUERY
    SELECT a.source, format('the rows of inheritance child %s are not trained', c.oid::regclass),
        'Attach that table too.'
    FROM bayes._attachments AS a JOIN pg_catalog.pg_inherits AS i ON i.inhparent = a.source
    JOIN pg_catalog.pg_class AS c ON c.oid = i.inhrelid AND c.relkind = 'r' AND NOT c.relispartition
    WHERE a.model_id = model_row.id AND a.active AND a.label_column IS NOT NULL AND pg_relation_size(c.oid) > 0
      AND c.oid <> ALL (bayes._list_training_tables(model_row.id)::oid[]);
    RETURN QUERY
    SELECT a.source, format('double counting: %s manually trained documents are also rows of the table', d.copy_count),
           'Withdraw them with bayes.untrain_from, or detach the table with forget => true and attach it again.'
    FROM bayes._attachments AS a, LATERAL (
        SELECT count(*) AS copy_count FROM bayes._list_manual_records(model_row.id) AS r, LATERAL (
            SELECT FROM bayes._ledger AS l
            WHERE bayes._compute_fingerprint(l.digest, l.label, l.weight)
                      = bayes._compute_fingerprint(r.digest, r.label, r.weight)
              AND l.attachment_id IS NOT NULL AND NOT l.is_pseudo_label
              AND (l.model_id = model_row.id AND l.attachment_id = a.id) IS TRUE LIMIT 1
        ) AS duplicate
    ) AS d
    WHERE a.model_id = model_row.id AND a.active AND a.label_column IS NOT NULL AND d.copy_count > 0;
    RETURN QUERY
    SELECT NULL::regclass, format('the counts of label "%s" do not match the ledger', s.label),
           'The private tables were changed, or restored in part. bayes.rebuild repairs this.'
    FROM (
        SELECT t.label COLLATE "C", t.documents, t.documents * 1e-9
        FROM bayes._list_label_totals(model_row) AS t
        UNION ALL
        SELECT unnest(CASE WHEN model_row.multilabel THEN l.label::text[] ELSE ARRAY[l.label] END),
               -l.weight * (l.weight_scale / model_row.weight_scale)::float8, 1e-9
        FROM bayes._ledger AS l WHERE l.model_id = model_row.id AND l.weight_scale > model_row.weight_scale * 1e-100
    ) AS s (label, documents, rounding)
    GROUP BY s.label HAVING abs(sum(s.documents)) > sum(s.rounding) + 1e-9;
END
$$;
