-- Trains or untrains one valid text, tokenizing it once. For the usual write to an attached table, each
-- query and each call is a measurable cost.

-- Returns NULL if the engine lacks the settings with this key, or if the document is invalid.
CREATE OR REPLACE FUNCTION bayes._engine_encode_document(
    settings_key text, doc text, label text, weight float8, xid text, statement_time float8, write_sequence text
) RETURNS bayes._encoded_document
LANGUAGE plpython3u AS $$
api = GD.get("@engine@")
return api and api.training.encode_document(
    api.session, settings_key, doc, label, weight, xid, statement_time, write_sequence)
$$;

CREATE OR REPLACE FUNCTION bayes._engine_store_settings(settings_key text, settings text[]) RETURNS void
LANGUAGE plpython3u AS $$
api = GD["@engine@"]
api.training.store_settings(api.session, settings_key, settings)
$$;

-- Returns false if the row has no free record. `encoded` subtracts it as if it had been trained just now.
CREATE OR REPLACE FUNCTION bayes._remove_single_training(
    model bayes._models, encoded bayes._encoded_document, doc text, label text, weight float8, attachment_id integer
) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    training_record bayes._ledger;
BEGIN
    training_record.model_id := model.id;
    training_record.attachment_id := attachment_id;
    training_record.is_pseudo_label := false;
    training_record.digest := encoded.digest;
    training_record.label := label;
    training_record.weight := weight;
    training_record := bayes._delete_latest_record(training_record);
    IF training_record.weight_scale = model.weight_scale AND training_record.prune_count = 0 THEN
        RETURN bayes._append_negative_delta(model, encoded.delta, ARRAY[encoded.digest]);
    ELSIF training_record.weight_scale > 0 THEN
        RETURN bayes._subtract_counts(
            model, 'text', ARRAY[doc], ARRAY[label], ARRAY[-weight], ARRAY[training_record.weight_scale::text],
            training_record.prune_count);
    END IF;
    RETURN training_record.id IS NOT NULL;
END
$$;

-- A negative weight untrains. Returns false if it did nothing, and the document has to go through a batch.
CREATE OR REPLACE FUNCTION bayes._apply_single_training(
    model bayes._models, state bayes._compaction_state, doc text, label text, weight float8, attachment_id integer
) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    settings_key CONSTANT pg_catalog.text :=
        concat_ws(' ', jsonb_hash_extended(model.settings, 0), model.weight_scale, model.base_weight_scale);
    encoded bayes._encoded_document;
    record_id bigint;
BEGIN
    FOR attempt IN 1 .. CASE WHEN state.peak_label_count < bayes._get_label_check_threshold() THEN 2 ELSE 0 END LOOP
        encoded := bayes._engine_encode_document(
            settings_key, doc, label, weight, pg_current_xact_id()::text, date_part('epoch', statement_timestamp()),
            current_setting('bayes._write_sequence', true));
        IF encoded.delta IS NOT NULL AND set_config('bayes._write_sequence', encoded.write_sequence, true) <> '' THEN
            IF weight < 0 THEN
                RETURN bayes._remove_single_training(model, encoded, doc, label, -weight, attachment_id);
            END IF;
            INSERT INTO bayes._ledger AS l (model_id, id, digest, label, weight, weight_scale, attachment_id)
            VALUES (
                model.id, bayes._allocate_record_ids(), encoded.digest, label, weight, model.weight_scale,
                attachment_id)
            RETURNING l.id INTO record_id;
            RETURN bayes._register_own_record_id(record_id) AND bayes._append_delta(state, encoded.delta, 1)
               AND (NOT bayes._has_erasure() OR bayes._track_erasure(model.id, ARRAY[encoded.digest], -1));
        END IF;
        PERFORM bayes._engine_store_settings(settings_key, bayes._get_engine_settings(model))
        WHERE bayes._load_engine();
    END LOOP;
    RETURN false;
END
$$;
