-- Ranks a document's labels: from the connection's cache if possible, and otherwise through a definer function.

-- The *_cached functions are executable by PUBLIC. They return NULL unless a definer function has
-- already authorized this caller under this snapshot key.

-- Returns the best label, or '' for an abstention.
CREATE OR REPLACE FUNCTION bayes._classify_cached(
    model text, doc text, doc_type oid, caller bayes._caller, snapshot_key bytea, min_probability float8
) RETURNS text
LANGUAGE plpython3u STABLE PARALLEL SAFE AS $$
try:
    return GD["@engine@"].session.classifiers[model, doc_type, caller, snapshot_key].classify(doc, min_probability)
except LookupError:
    return None
$$;

CREATE OR REPLACE FUNCTION bayes._get_probability_cached(
    model text, doc text, doc_type oid, caller bayes._caller, snapshot_key bytea, label text
) RETURNS float8
LANGUAGE plpython3u STABLE PARALLEL SAFE AS $$
try:
    return GD["@engine@"].session.classifiers[model, doc_type, caller, snapshot_key].get_probability(doc, label)
except LookupError:
    return None
$$;

CREATE OR REPLACE FUNCTION bayes._rank_labels_cached(
    model text, doc text, doc_type oid, caller bayes._caller, snapshot_key bytea,
    among text[], label text, top integer, tag_threshold float8, min_tags integer
) RETURNS bayes._ranking
LANGUAGE plpython3u STABLE PARALLEL SAFE AS $$
api = GD.get("@engine@")
return api and api.scoring.rank_cached(
    api.session, (model, doc_type, caller, snapshot_key), doc,
    among=among, label=label, top=top, tag_threshold=tag_threshold, min_tags=min_tags)
$$;

CREATE OR REPLACE FUNCTION bayes._engine_rank_labels(
    model_id integer, model text, doc text, doc_type oid, caller name, snapshot_key bytea, is_cacheable boolean,
    among text[], label text, top integer, tag_threshold float8, min_tags integer
) RETURNS bayes._ranking
LANGUAGE plpython3u STABLE PARALLEL SAFE AS $$
api = GD["@engine@"]
return api.scoring.rank(
    api.session, model_id, (model, doc_type, caller, snapshot_key), is_cacheable, doc,
    among=among, label=label, top=top, tag_threshold=tag_threshold, min_tags=min_tags)
$$;

-- The engine must be loaded, and `caller` authorized.
CREATE OR REPLACE FUNCTION bayes._rank_model_labels(
    model_row bayes._models, doc text, doc_type regtype, caller name,
    among text[], label text, top integer, tag_threshold float8, min_tags integer
) RETURNS bayes._ranking
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    is_ready boolean := bayes._check_types(model_row, doc_type, 'text') AND bayes._sync_model_cache(model_row);
    ranking bayes._ranking;
BEGIN
    LOOP
        ranking := bayes._engine_rank_labels(
            model_row.id, model_row.name, doc, bayes._get_engine_doc_type(doc_type), caller,
            bayes._get_snapshot_key(), bayes._is_snapshot_key_cacheable(), among, label, top, tag_threshold, min_tags);
        EXIT WHEN NOT bayes._fetch_missing_pages(model_row, ranking.page_request);
    END LOOP;
    IF ranking.error_info IS NOT NULL THEN
        PERFORM bayes._raise_if_error(ranking.error_info);
    END IF;
    RETURN ranking;
END
$$;

CREATE OR REPLACE FUNCTION bayes._rank_labels_uncached(
    model text, doc text, doc_type regtype, caller bayes._caller,
    among text[], label text, top integer, tag_threshold float8, min_tags integer
) RETURNS bayes._ranking
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN bayes._rank_model_labels(
        bayes._get_authorized_model(model, caller, 'score'), doc, doc_type, caller, among, label, top, tag_threshold,
        min_tags);
END
$$;

-- Returns the `top` labels `among` some, or only `label`. With tag_threshold, the labels are the tags.
CREATE OR REPLACE FUNCTION bayes._rank_labels(
    model text, doc text, doc_type regtype, among text[], label text, top integer,
    tag_threshold float8 DEFAULT NULL, min_tags integer DEFAULT 0
) RETURNS bayes._ranking
LANGUAGE sql PARALLEL SAFE AS $$
    SELECT coalesce(
        bayes._rank_labels_cached(
            model, doc, doc_type, current_user, bayes._get_snapshot_key(), among, label, top, tag_threshold, min_tags),
        bayes._rank_labels_uncached(model, doc, doc_type, current_user, among, label, top, tag_threshold, min_tags))
$$;

CREATE OR REPLACE FUNCTION bayes._check_min_probability(min_probability float8) RETURNS void
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF min_probability NOT BETWEEN 0 AND 1 THEN
        PERFORM bayes._raise_error(
            '22023', pg_catalog.format('min_probability cannot be %s', min_probability), 'Pass a number from 0 to 1.');
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION bayes._check_tag_limits(threshold float8, min_tags integer, max_tags integer) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF (threshold BETWEEN 0 AND 1 AND min_tags BETWEEN 0 AND coalesce(max_tags, min_tags)) IS NOT TRUE THEN
        PERFORM bayes._raise_error(
            '22023',
            pg_catalog.format(
                'tags cannot take threshold %L, min_tags %L and max_tags %L', threshold, min_tags, max_tags),
            'The threshold is from 0 to 1, and min_tags is from 0 to max_tags.');
    END IF;
    RETURN true;
END
$$;

CREATE OR REPLACE FUNCTION bayes._select_best_label(
    model text, doc anycompatible, min_probability float8, among text[]
) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    text_doc pg_catalog.text := bayes._format_doc(doc);
    ranking bayes._ranking := bayes._rank_labels(model, text_doc, pg_catalog.pg_typeof(doc), among, NULL, 1);
BEGIN
    IF min_probability NOT BETWEEN 0 AND 1 THEN
        PERFORM bayes._check_min_probability(min_probability);
    END IF;
    RETURN CASE WHEN ranking.is_decided AND ranking.probabilities[1] >= coalesce(min_probability, 0)
                THEN ranking.labels[1] END;
END
$$;
