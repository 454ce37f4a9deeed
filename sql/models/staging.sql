-- A rewrite builds a staging model, which no other transaction sees, while writers go on with the model.
-- It then locks them out, and the model takes the staging model's id, and with it all of its training.

CREATE OR REPLACE FUNCTION bayes._get_staging_name(model bayes._models) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format('%s (staging %s)', model.name, pg_current_xact_id())
$$;

-- Excludes the model's other maintenance and its tables' DDL until the commit. It blocks no writer.
CREATE OR REPLACE FUNCTION bayes._begin_rewrite(model text, caller name, action text) RETURNS bayes._models
LANGUAGE plpgsql AS $$
DECLARE
    model_row bayes._models;
BEGIN
    PERFORM bayes._get_authorized_model(model, caller, 'manage'), bayes._require_read_committed(action);
    model_row := bayes._lock_model_for_maintenance(model, caller, true);
    PERFORM bayes._lock_table_definitions(bayes._list_attached_tables(model_row.id));
    RETURN model_row;
END
$$;

-- Creates an empty model with the settings, calibration and weight scale of `target`, and with the
-- privileges and attachments of `model`. A negative trigger_key has no triggers.
CREATE OR REPLACE FUNCTION bayes._create_staging_model(model bayes._models, target bayes._models, caller name)
RETURNS bayes._models
LANGUAGE plpgsql AS $$
DECLARE
    staging bayes._models;
    attachment bayes._attachments;
BEGIN
    INSERT INTO bayes._models (id, name, owner_handle, settings, calibration)
    VALUES (nextval('bayes._model_ids'), bayes._get_staging_name(model), model.owner_handle, target.settings,
            target.calibration)
    RETURNING * INTO staging;
    UPDATE bayes._models AS m SET weight_scale = target.weight_scale, base_weight_scale = target.base_weight_scale
    WHERE m.id = staging.id AND target.weight_scale IS NOT NULL;
    INSERT INTO bayes._compaction_state (model_id, generation) VALUES (staging.id, nextval('bayes._ids'));
    INSERT INTO bayes._grants (model_id, grantee_handle, privilege)
    SELECT staging.id, g.grantee_handle, g.privilege FROM bayes._grants AS g WHERE g.model_id = model.id;
    FOR attachment IN SELECT * FROM bayes._attachments AS a WHERE a.model_id = model.id AND a.active LOOP
        -- Other fields would show the model's readers other parts of the table.
        IF staging.fields IS DISTINCT FROM model.fields THEN
            PERFORM bayes._check_source(attachment.source, caller);
        END IF;
        attachment.model_id := staging.id;
        attachment.trigger_key := -attachment.trigger_key;
        PERFORM bayes._save_attachment(bayes._validate_attachment(attachment));
    END LOOP;
    RETURN bayes._get_model_for_write(staging.id);
END
$$;

-- Returns the statements that update the tables' triggers. `is_copy` says that the staging model has the
-- model's own training records, and was not trained from scratch.
CREATE OR REPLACE FUNCTION bayes._swap_staging_model(model text, caller bayes._caller, is_copy boolean)
RETURNS text[]
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    previous bayes._models := bayes._lock_model_for_rewrite(model, caller, 'a rewrite');
    staging bayes._models := bayes._lock_model_for_write(bayes._get_staging_name(previous), caller, 'manage');
    manual_checksum numeric;
    stored bayes._attachments;
    attachment bayes._attachments;
    statements pg_catalog.text[] := '{}';
BEGIN
    manual_checksum := CASE WHEN is_copy THEN bayes._sum_manual_record_ids(previous.id) END;
    UPDATE bayes._attachments AS a SET model_id = staging.id
    WHERE a.model_id = previous.id AND NOT a.active AND is_copy;
    IF is_copy AND manual_checksum <> bayes._sum_manual_record_ids(staging.id) THEN
        PERFORM bayes._raise_error(
            '40001', format('model "%s" was trained while it was being rewritten', model), 'Repeat the call.');
    END IF;
    UPDATE bayes._retired_ids AS r SET model_id = staging.id WHERE r.model_id = previous.id;
    PERFORM bayes._erase_training(previous, keeps_records => true);
    DELETE FROM bayes._compaction_state AS s WHERE s.model_id = previous.id;
    DELETE FROM bayes._grants AS g WHERE g.model_id = previous.id;
    DELETE FROM bayes._models AS m WHERE m.id = previous.id;
    UPDATE bayes._models AS m SET name = previous.name, created_at = previous.created_at WHERE m.id = staging.id;
    FOR stored IN DELETE FROM bayes._attachments AS a WHERE a.model_id = previous.id RETURNING a.* LOOP
        SELECT * INTO STRICT attachment FROM bayes._attachments AS a WHERE (a.model_id, a.id) = (staging.id, stored.id);
        attachment.trigger_key := stored.trigger_key;
        attachment.backfill := stored.backfill OR NOT is_copy;
        PERFORM bayes._save_attachment(attachment);
        statements := statements || bayes._plan_trigger_changes(
            attachment, stored.leaves, recreate => attachment.fields IS DISTINCT FROM stored.fields);
    END LOOP;
    PERFORM bayes._retire_training_records(staging.id, previous.id);
    RETURN statements;
END
$$;
