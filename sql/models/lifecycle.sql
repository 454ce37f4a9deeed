-- Creates, alters, renames and drops models. Settings are passed as a JSON object, by name.

CREATE OR REPLACE FUNCTION bayes._engine_resolve_settings(
    given jsonb, previous jsonb, OUT settings jsonb, OUT error_info text[]
)
LANGUAGE plpython3u STABLE PARALLEL SAFE AS $$
return GD["@engine@"].settings.resolve_settings(given, previous)
$$;

-- Validates the given settings, and returns all settings in their stored form. With `previous`, one
-- that is NULL keeps its value, unless the new kind of model would ignore it or read it differently.
CREATE OR REPLACE FUNCTION bayes._resolve_settings(given jsonb, previous jsonb DEFAULT NULL) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
DECLARE
    resolved pg_catalog.record;
BEGIN
    PERFORM bayes._load_engine();
    resolved := bayes._engine_resolve_settings(coalesce(given, '{}'), previous);
    PERFORM bayes._raise_if_error(resolved.error_info);
    RETURN resolved.settings;
END
$$;

CREATE OR REPLACE FUNCTION bayes._insert_model(model text, caller name, settings jsonb, if_not_exists boolean)
RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    new_id integer;
    handle pg_catalog.name;
BEGIN
    IF has_database_privilege(caller, current_database(), 'CREATE') IS NOT TRUE THEN
        PERFORM bayes._raise_error(
            '42501', 'permission denied to create a model',
            format('This needs the CREATE privilege on database "%s".', current_database()));
    END IF;
    PERFORM bayes._raise_if_error(bayes._get_name_error('model name', model));
    PERFORM bayes._record_write();
    handle := bayes._acquire_role_handle('owner', bayes._resolve_role_name(caller));
    INSERT INTO bayes._models (id, name, owner_handle, settings)
    VALUES (nextval('bayes._model_ids'), model, handle, settings)
    ON CONFLICT (name) DO NOTHING RETURNING id INTO new_id;
    IF FOUND THEN
        INSERT INTO bayes._compaction_state (model_id, generation) VALUES (new_id, nextval('bayes._ids'));
    ELSIF if_not_exists THEN
        PERFORM bayes._release_role_handle(handle);
    ELSE
        PERFORM bayes._raise_error(
            '42710', format('model "%s" already exists', model),
            'Choose another name, drop it first, or pass if_not_exists => true to create_model.');
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION bayes._create_model(model text, caller bayes._caller, settings jsonb, if_not_exists boolean)
RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT bayes._insert_model(model, caller, bayes._resolve_settings(settings), if_not_exists)
$$;

-- Only the settings that leave the counts as they are can be changed.
CREATE OR REPLACE FUNCTION bayes._alter_model(
    model text, caller bayes._caller, alpha float8, prior text, tfidf boolean, shares float8[]
) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 AS $$
DECLARE
    model_row bayes._models := bayes._lock_model_for_write(model, caller, 'manage');
    new_settings pg_catalog.jsonb := bayes._resolve_settings(
        jsonb_build_object('alpha', alpha, 'prior', prior, 'tfidf', tfidf, 'shares', shares), model_row.settings);
BEGIN
    IF model_row.settings -> 'has_frequencies' = 'false' THEN
        IF tfidf THEN
            PERFORM bayes._raise_error(
                '55000', format('model "%s" has had no document frequencies since a label was dropped', model),
                'Pass tfidf => true to bayes.rebuild.');
        END IF;
        new_settings := new_settings || '{"has_frequencies": false}';
    END IF;
    IF bayes._is_refined(model_row) THEN
        PERFORM bayes._erase_layer(model_row);
        RAISE NOTICE 'the refinement of model "%" was fitted to its old settings, and has been dropped', model;
    END IF;
    UPDATE bayes._models AS m SET settings = new_settings, calibration = NULL WHERE m.id = model_row.id;
END
$$;

-- A trigger finds its model by id and then predicts by name, so the tables' writers have to wait.
CREATE OR REPLACE FUNCTION bayes._rename_model(model text, caller bayes._caller, new_name text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._lock_model_and_tables(model, caller, 'SHARE ROW EXCLUSIVE');
BEGIN
    PERFORM bayes._raise_if_error(bayes._get_name_error('model name', new_name));
    UPDATE bayes._models AS m SET name = new_name WHERE m.id = model_row.id;
EXCEPTION WHEN unique_violation THEN
    PERFORM bayes._raise_error(
        '42710', format('model "%s" already exists', new_name),
        'Choose another name, or put this model in its place with bayes.replace_model.');
END
$$;

CREATE OR REPLACE FUNCTION bayes._drop_model(
    model text, caller bayes._caller, if_exists boolean, cascade boolean
) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    dropped bayes._models;
BEGIN
    IF if_exists AND NOT EXISTS (SELECT FROM bayes._models AS m WHERE m.name = model COLLATE "C") THEN
        RETURN;
    END IF;
    dropped := CASE WHEN cascade THEN bayes._lock_model_and_tables(model, caller, 'ACCESS EXCLUSIVE')
                    ELSE bayes._lock_model_for_write(model, caller, 'manage') END;
    PERFORM bayes._require_fresh_snapshot('drop_model');
    IF cascade IS NOT TRUE AND bayes._list_attached_tables(dropped.id) <> '{}' THEN
        PERFORM bayes._raise_error(
            '55000', format('model "%s" is attached to %s', model,
                array_to_string(bayes._list_attached_tables(dropped.id), ', ')),
            'Detach it first, or pass cascade => true.');
    END IF;
    PERFORM bayes._deactivate_attachment(a) FROM bayes._attachments AS a WHERE a.model_id = dropped.id AND a.active;
    PERFORM bayes._erase_training(dropped);
    DELETE FROM bayes._models AS m WHERE m.id = dropped.id;
    PERFORM bayes._delete_grants(dropped, NULL, 1), bayes._release_role_handle(dropped.owner_handle);
    DELETE FROM bayes._compaction_state AS f WHERE f.model_id = dropped.id;
END
$$;
