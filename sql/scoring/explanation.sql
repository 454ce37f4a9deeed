-- Shows how a model reads and scores one document.

CREATE OR REPLACE FUNCTION bayes._engine_tokenize(
    settings text[], doc text, doc_type oid, encoding name, OUT tokens text[], OUT error_info text[]
)
LANGUAGE plpython3u STABLE PARALLEL SAFE AS $$
api = GD["@engine@"]
return api.settings.tokenize(api.session, settings, doc, doc_type, encoding)
$$;

-- Returns the rows of bayes.explain or, with as_formula, the script of bayes.explain_formula.
CREATE OR REPLACE FUNCTION bayes._explain_document(
    model text, caller bayes._caller, doc text, doc_type regtype, label text, versus text, as_formula boolean
) RETURNS json
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._get_authorized_model(model, caller, 'read');
    type_id bigint := bayes._get_engine_doc_type(doc_type)::oid;
BEGIN
    PERFORM bayes._check_types(model_row, doc_type, 'text');
    IF as_formula THEN
        RETURN bayes._run_operation(model_row, 'explain_formula', json_build_object('doc', doc, 'doc_type', type_id));
    END IF;
    RETURN bayes._run_operation(model_row, 'explain', json_build_object(
        'doc', doc, 'doc_type', type_id, 'label', label, 'versus', versus, 'encoding', getdatabaseencoding()));
END
$$;

CREATE OR REPLACE FUNCTION bayes._tokenize_document(model text, doc text, doc_type regtype, caller bayes._caller)
RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    model_row bayes._models := bayes._get_authorized_model(model, caller, 'read');
    result pg_catalog.record;
BEGIN
    IF bayes._check_types(model_row, doc_type, 'text') AND doc IS NULL THEN
        RETURN NULL;
    END IF;
    result := bayes._engine_tokenize(
        bayes._get_engine_settings(model_row), doc, bayes._get_engine_doc_type(doc_type), getdatabaseencoding());
    PERFORM bayes._raise_if_error(result.error_info);
    RETURN result.tokens;
END
$$;
