-- The public interface to attachments.

CREATE OR REPLACE FUNCTION bayes.attach(
    model text,
    source regclass,
    doc_column text DEFAULT NULL,
    label_column text DEFAULT NULL,
    only_if text DEFAULT NULL,
    weight_column text DEFAULT NULL,
    predict_into text DEFAULT NULL,
    probability_into text DEFAULT NULL,
    min_probability float8 DEFAULT NULL,
    self_train jsonb DEFAULT NULL,
    backfill boolean DEFAULT true,
    if_not_exists boolean DEFAULT false
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    given bayes._attachments;
    attached pg_catalog.record;
    scans bayes._table_scan[] := '{}';
BEGIN
    SELECT source, doc_column, label_column, only_if, weight_column, predict_into, probability_into, min_probability,
           self_train, backfill IS NOT FALSE
    INTO given.source, given.doc_column, given.label_column, given.only_if, given.weight_column, given.predict_into,
         given.probability_into, given.min_probability, given.self_train, given.backfill;
    attached := bayes._create_attachment(model, current_user, given, if_not_exists);
    IF attached.statements IS NULL THEN
        RETURN;
    ELSIF attached.action IS NOT NULL THEN
        scans := bayes._open_training_tables(model, source);
        PERFORM bayes._apply_table_scans(model, attached.action, scans);
    END IF;
    -- Either branch ends by locking out writers, so each row is trained by a scan or by a trigger, not both.
    IF attached.action IS NOT DISTINCT FROM 'reconcile' AND bayes._end_reconciliation(
        model, current_user, source, true,
        'First call bayes.rebuild with force => true, and with a query that gives any manual training.')
    THEN
        PERFORM bayes._close_table_scans(scans), bayes.rebuild(model);
    ELSE
        PERFORM bayes._catch_up(model, model, scans, source);
    END IF;
    PERFORM bayes._execute_statements(attached.statements);
END
$$;

COMMENT ON FUNCTION bayes.attach IS
'Makes the model follow a table: it learns and forgets with every write, and can fill in predictions.';

CREATE OR REPLACE FUNCTION bayes.detach(model text, source regclass, forget boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF bayes._remove_attachment(model, current_user, source, deactivate => false) AND forget THEN
        PERFORM bayes._scan_attached_table(model, 'untrain', source);
    END IF;
    PERFORM bayes._remove_attachment(model, current_user, source, deactivate => true);
END
$$;

COMMENT ON FUNCTION bayes.detach IS 'Stops following a table. With forget, also withdraws its rows.';

CREATE OR REPLACE VIEW bayes.attachments AS
SELECT
    a.model, a.source, a.doc_column, a.label_column, a.only_if, a.weight_column,
    a.predict_into, a.probability_into, a.min_probability, a.self_train
FROM bayes._list_readable_attachments(current_user) AS a;

COMMENT ON VIEW bayes.attachments IS 'The tables that each model follows, and how.';
