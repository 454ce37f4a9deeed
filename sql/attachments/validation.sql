-- Whatever could make a later write fail is refused when the table is attached.

CREATE OR REPLACE FUNCTION bayes._check_source(source regclass, caller name) RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    class pg_catalog.pg_class := (SELECT c FROM pg_catalog.pg_class AS c WHERE c.oid = source);
BEGIN
    IF class.relkind IS NULL OR class.relkind NOT IN ('r', 'p') THEN
        PERFORM bayes._raise_error(
            '22023', format('%s is not a table', coalesce(source::text, 'NULL')),
            'Attach the table that holds the rows. bayes.train_from can read a view or a foreign table once.');
    ELSIF NOT bayes._is_table_owner(caller, source) THEN
        PERFORM bayes._raise_error(
            '42501', format('must be owner of table %s', source),
            'Only a table''s owner may choose what a model reads of it.');
    ELSIF class.relpersistence = 't' OR class.relnamespace IN ('bayes'::regnamespace, 'pg_catalog'::regnamespace) THEN
        PERFORM bayes._raise_error(
            '22023', format('table %s is temporary or a system table', source), 'Use bayes.train_from for it.');
    ELSIF EXISTS (
        SELECT FROM pg_catalog.pg_inherits AS i WHERE i.inhparent = source AND class.relkind = 'r'
        UNION ALL
        SELECT FROM bayes._list_partition_tree(source) AS t JOIN pg_catalog.pg_class AS c ON c.oid = t.relid
        WHERE c.relkind = 'f'
    ) THEN
        PERFORM bayes._raise_error(
            '22023', format('table %s has inheritance children or foreign partitions', source),
            'Attach each local table that holds rows.');
    END IF;
END
$$;

-- Returns text, boolean, integer, enum, real_number or jsonb, any of those followed by [], or NULL.
CREATE OR REPLACE FUNCTION bayes._get_type_category(type regtype) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    base pg_catalog.regtype := bayes._get_base_type(type);
BEGIN
    RETURN CASE
        WHEN base = ANY ('{int2,int4,int8}'::regtype[]) THEN 'integer'
        WHEN base = ANY ('{float4,float8,numeric}'::regtype[]) THEN 'real_number'
        WHEN base = ANY ('{json,jsonb}'::regtype[]) THEN 'jsonb'
        WHEN bayes._get_element_type(base) IS NOT NULL
            THEN bayes._get_type_category(bayes._get_element_type(base)) || '[]'
        ELSE (SELECT CASE t.typcategory WHEN 'S' THEN 'text' WHEN 'B' THEN 'boolean' WHEN 'E' THEN 'enum' END
              FROM pg_catalog.pg_type AS t WHERE t.oid = base)
    END;
END
$$;

-- Returns the column's type category. A NULL name is valid, and NULL categories allow any type.
CREATE OR REPLACE FUNCTION bayes._check_column(source regclass, role text, name name, categories text[]) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    attribute pg_catalog.pg_attribute := bayes._get_column(source, name);
    names pg_catalog.text[];
BEGIN
    IF name IS NULL THEN
        RETURN NULL;
    ELSIF attribute.attnum IS NULL THEN
        names := ARRAY(SELECT a.attname FROM pg_catalog.pg_attribute AS a
                       WHERE a.attrelid = source AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum);
        PERFORM bayes._raise_error(
            '22023', format('table %s has no column "%s" for %s', source, name, role),
            bayes._engine_suggest_closest_name(
                name, names) || format('Its columns are: %s.', array_to_string(names, ', ')));
    ELSIF categories IS NOT NULL AND (bayes._get_type_category(attribute.atttypid) = ANY (categories)) IS NOT TRUE THEN
        PERFORM bayes._raise_error(
            '22023', format('%s "%s" cannot be of type %s', role, name, attribute.atttypid::regtype),
            format('Choose a column that holds: %s.', array_to_string(categories, ', ')));
    ELSIF (SELECT t.typcategory FROM pg_catalog.pg_type AS t
           WHERE t.oid = coalesce(bayes._get_element_type(attribute.atttypid), attribute.atttypid)) = 'C' THEN
        PERFORM bayes._raise_error(
            '22023', format('%s "%s" is of the composite type %s', role, name, attribute.atttypid::regtype),
            'Give its parts columns of their own, which may be generated.');
    ELSIF attribute.attgenerated = 'v' THEN
        PERFORM bayes._raise_error(
            '22023', format('%s "%s" is a virtual column, which triggers cannot read', role, name), 'Make it STORED.');
    END IF;
    RETURN bayes._get_type_category(attribute.atttypid);
END
$$;

-- Returns why a prediction could not always be written to the column, in the table or any partition.
CREATE OR REPLACE FUNCTION bayes._get_target_error(source regclass, name name) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT min(CASE
        WHEN a.attnotnull THEN 'is NOT NULL'
        WHEN a.attgenerated <> '' THEN 'is generated'
        WHEN NOT bayes._is_plain_type(a.atttypid) THEN 'is of a domain'
        WHEN EXISTS (SELECT FROM pg_catalog.pg_constraint AS c
                     WHERE c.conrelid = a.attrelid AND c.conkey && ARRAY[a.attnum, 0::int2]
                       AND (c.contype <> 'f' OR cardinality(c.conkey) > 1))
            THEN 'has a constraint'
        WHEN EXISTS (
            SELECT FROM pg_catalog.pg_depend AS d
            LEFT JOIN pg_catalog.pg_index AS i ON d.classid = 'pg_class'::regclass AND i.indexrelid = d.objid
            WHERE (d.refclassid, d.refobjid, d.refobjsubid) = ('pg_class'::regclass, a.attrelid, a.attnum)
              AND (i.indisunique OR i.indisexclusion)
        ) THEN 'is in a unique index'
        WHEN EXISTS (
            SELECT FROM pg_catalog.pg_depend AS d
            WHERE (d.classid, d.objid, d.objsubid, d.deptype) = ('pg_class'::regclass, a.attrelid, a.attnum, 'i')
        ) THEN 'is in a partition key'
        WHEN EXISTS (
            SELECT FROM pg_catalog.pg_attrdef AS d
            JOIN pg_catalog.pg_attribute AS g ON (g.attrelid, g.attnum) = (d.adrelid, d.adnum)
            WHERE d.adrelid = a.attrelid AND d.adbin::text LIKE format('%%:varattno %s %%', a.attnum) AND (
                g.attnotnull
                OR EXISTS (SELECT FROM pg_catalog.pg_constraint AS c
                    WHERE c.conrelid = g.attrelid AND g.attnum = ANY (c.conkey))
                OR EXISTS (SELECT FROM pg_catalog.pg_index AS i
                           WHERE i.indrelid = g.attrelid AND i.indisunique AND g.attnum = ANY (i.indkey)))
        ) THEN 'feeds a generated column that has a constraint'
    END)
    FROM bayes._list_partition_tree(source) AS t (relation),
         bayes._get_column(t.relation, name) AS a
$$;

CREATE OR REPLACE FUNCTION bayes._check_targets(attachment bayes._attachments) RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    target pg_catalog.name;
    error pg_catalog.text;
BEGIN
    FOREACH target IN ARRAY bayes._list_target_columns(attachment) LOOP
        error := CASE
            WHEN target = ANY (bayes._list_example_columns(attachment))
                 OR attachment.predict_into = attachment.probability_into THEN 'has another use'
            ELSE bayes._get_target_error(attachment.source, target)
        END;
        IF error IS NOT NULL THEN
            PERFORM bayes._raise_error(
                '22023', format('column "%s" of table %s cannot take predictions, as it %s', target, attachment.source,
                    error),
                'Predictions need a column of their own that takes any label, and NULL. '
                'An index made CONCURRENTLY stays behind, and has to be dropped.');
        END IF;
    END LOOP;
END
$$;

-- A model must not write a column that another model learns from or writes.
CREATE OR REPLACE FUNCTION bayes._check_attachment_conflicts(attachment bayes._attachments) RETURNS void
LANGUAGE plpgsql STABLE AS $$
DECLARE
    other bayes._attachments;
BEGIN
    FOR other IN
        SELECT * FROM bayes._attachments AS a
        -- A staging model has copies of its model's attachments, with the trigger_key negated.
        WHERE a.active AND (abs(a.trigger_key), a.id) <> (abs(attachment.trigger_key), attachment.id) AND a.source IN (
            SELECT pg_partition_ancestors(attachment.source)
            UNION SELECT t.relid FROM bayes._list_partition_tree(attachment.source) AS t)
    LOOP
        IF other.model_id = attachment.model_id THEN
            PERFORM bayes._raise_error(
                '42710', format('the model is already attached to %s, which shares rows with %s', other.source,
                    attachment.source),
                'Detach that table first.');
        ELSIF bayes._list_target_columns(attachment) && (bayes._list_target_columns(other) || other.label_column)
              OR attachment.label_column = ANY (bayes._list_target_columns(other)) THEN
            PERFORM bayes._raise_error(
                '22023', format('one model''s predictions would go to a column of %s that another uses',
                    attachment.source),
                'Give each model its own predict_into and probability_into.');
        END IF;
    END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION bayes._check_self_train(rules jsonb) RETURNS void
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF (CASE WHEN jsonb_typeof(rules) <> 'object' OR rules = '{}' THEN true ELSE EXISTS (
        SELECT FROM jsonb_each(rules) AS r (label, rule)
        WHERE (r.rule @@ 'strict $.above >= 0 && $.above < 1 && $.weight >= 0.000001 && $.weight <= 1e12') IS NOT TRUE
           OR CASE WHEN jsonb_typeof(r.rule) = 'object' THEN r.rule - 'above' - 'weight' <> '{}' END
    ) END) THEN
        PERFORM bayes._raise_error(
            '22023', format('self_train cannot be %s', rules),
            'Give each label "above", from 0 to below 1, and a positive "weight": '
            '{"spam": {"above": 0.9, "weight": 0.1}}.');
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION bayes._get_options_error(model bayes._models, attachment bayes._attachments) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN attachment.doc_column IS NULL AND model.fields IS NULL THEN 'attach needs a doc_column'
        WHEN model.multilabel AND num_nonnulls(attachment.probability_into, attachment.self_train) > 0
            THEN 'a multi-label model has no one best label for probability_into or self_train'
        WHEN attachment.label_column IS NULL AND bayes._list_target_columns(attachment) = '{}'
            THEN 'attach needs a label_column to learn from, or a column to predict into'
        WHEN attachment.label_column IS NULL
             AND num_nonnulls(attachment.only_if, attachment.weight_column, attachment.self_train) > 0
            THEN 'only_if, weight_column and self_train need a label_column'
        WHEN attachment.label_column = ANY (bayes._list_doc_columns(attachment))
            THEN 'label_column is part of the document'
        WHEN attachment.min_probability IS NOT NULL AND attachment.predict_into IS NULL
            THEN 'min_probability needs predict_into'
        WHEN attachment.min_probability NOT BETWEEN 0 AND 1 THEN 'min_probability must be from 0 to 1'
        WHEN bayes._list_target_columns(attachment) <> '{}' AND EXISTS (
            SELECT FROM unnest(bayes._list_doc_columns(attachment)) AS c
            WHERE (bayes._get_column(attachment.source, c)).attgenerated <> ''
        ) THEN 'a generated column has no value yet when the prediction is made, so it cannot be the document'
    END
$$;

CREATE OR REPLACE FUNCTION bayes._derive_attachment_columns(attachment bayes._attachments) RETURNS bayes._attachments
LANGUAGE plpgsql STABLE AS $$
BEGIN
    attachment.leaves := bayes._list_leaves(attachment.source);
    attachment.rows_query := CASE WHEN attachment.label_column IS NOT NULL THEN bayes._build_rows_query(attachment) END;
    attachment.enum_values := bayes._list_enum_values(attachment);
    -- It stays true, because a restore adds indexes and constraints one at a time.
    attachment.verifies_predictions := attachment.verifies_predictions IS TRUE OR EXISTS (
        SELECT FROM bayes._list_partition_tree(attachment.source) AS t,
            unnest(bayes._list_target_columns(attachment)) AS c,
                    bayes._list_prediction_checks(t.relid, c));
    RETURN attachment;
END
$$;

-- Returns the attachment with the columns that derive from its model and table filled in.
CREATE OR REPLACE FUNCTION bayes._validate_attachment(attachment bayes._attachments) RETURNS bayes._attachments
LANGUAGE plpgsql STABLE AS $$
DECLARE
    model CONSTANT bayes._models := (SELECT m FROM bayes._models AS m WHERE m.id = attachment.model_id);
    source CONSTANT pg_catalog.regclass := attachment.source;
    label_type CONSTANT pg_catalog.regtype := bayes._get_base_type(
        (bayes._get_column(source, attachment.label_column)).atttypid);
    label_categories CONSTANT pg_catalog.text[] := CASE WHEN model.multilabel THEN '{text[],boolean[],integer[],enum[]}'
                                        ELSE '{text,boolean,integer,enum}' END::text[];
BEGIN
    attachment.fields := CASE WHEN attachment.doc_column IS NULL AND model.fields IS NOT NULL
                              THEN ARRAY(SELECT jsonb_object_keys(model.fields)) END;
    PERFORM bayes._check_column(source, 'field', f, NULL) FROM unnest(attachment.fields) AS f;
    attachment.doc_type := coalesce(bayes._check_column(
        source, 'doc_column', attachment.doc_column,
        CASE WHEN model.fields IS NULL THEN '{text,text[]}' ELSE '{jsonb}' END::text[]), 'jsonb');
    attachment.label_type := regexp_replace(
        bayes._check_column(source, 'label_column', attachment.label_column, label_categories), 'enum|integer', 'text');
    -- The padding of char(n) is no part of a label.
    IF label_type = ANY ('{bpchar,bpchar[]}'::regtype[]) THEN
        attachment.label_type := label_type;
    END IF;
    PERFORM bayes._check_column(source, 'only_if', attachment.only_if, '{boolean}'),
            bayes._check_column(source, 'weight_column', attachment.weight_column, '{integer,real_number}'),
            bayes._check_column(source, 'predict_into', attachment.predict_into, label_categories),
            bayes._check_column(source, 'probability_into', attachment.probability_into, '{real_number}');
    IF bayes._get_options_error(model, attachment) IS NOT NULL THEN
        PERFORM bayes._raise_error(
            '22023', bayes._get_options_error(model, attachment),
            'A usual call is attach(model, table, doc_column => ''body'', label_column => ''team'').');
    END IF;
    PERFORM bayes._check_targets(attachment), bayes._check_attachment_conflicts(attachment),
            bayes._check_self_train(attachment.self_train);
    RETURN bayes._derive_attachment_columns(attachment);
END
$$;
