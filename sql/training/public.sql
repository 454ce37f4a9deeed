-- The public interface to manual training. Each call has an overload for a text label, because an
-- untyped literal cannot be resolved as anyelement.

CREATE OR REPLACE FUNCTION bayes.train(model text, doc anycompatible, label text, weight float8 DEFAULT 1)
RETURNS void LANGUAGE sql AS $$ SELECT bayes._apply_document(model, 'train', doc, label, weight) $$;

CREATE OR REPLACE FUNCTION bayes.train(model text, doc anycompatible, label anyelement, weight float8 DEFAULT 1)
RETURNS void LANGUAGE sql AS $$ SELECT bayes._apply_document(model, 'train', doc, label, weight) $$;

COMMENT ON FUNCTION bayes.train(text, anycompatible, text, float8) IS 'Learns one document.';
COMMENT ON FUNCTION bayes.train(text, anycompatible, anyelement, float8) IS
'Learns one document, with an integer, boolean or enum label, or an array for a multi-label model.';

CREATE OR REPLACE FUNCTION bayes.untrain(model text, doc anycompatible, label text)
RETURNS void LANGUAGE sql AS $$ SELECT bayes._apply_document(model, 'untrain', doc, label, 1) $$;

CREATE OR REPLACE FUNCTION bayes.untrain(model text, doc anycompatible, label anyelement)
RETURNS void LANGUAGE sql AS $$ SELECT bayes._apply_document(model, 'untrain', doc, label, 1) $$;

COMMENT ON FUNCTION bayes.untrain(text, anycompatible, text) IS
'Withdraws the latest training of a document under a label, exactly.';
COMMENT ON FUNCTION bayes.untrain(text, anycompatible, anyelement) IS
'Withdraws the latest training of a document under an integer, boolean or enum label.';

CREATE OR REPLACE FUNCTION bayes.retrain(model text, doc anycompatible, label text, weight float8 DEFAULT 1)
RETURNS void LANGUAGE sql AS $$ SELECT bayes._apply_document(model, 'retrain', doc, label, weight) $$;

CREATE OR REPLACE FUNCTION bayes.retrain(model text, doc anycompatible, label anyelement, weight float8 DEFAULT 1)
RETURNS void LANGUAGE sql AS $$ SELECT bayes._apply_document(model, 'retrain', doc, label, weight) $$;

COMMENT ON FUNCTION bayes.retrain(text, anycompatible, text, float8) IS
'Withdraws a document from every label that it has, then learns it. Safe to repeat.';
COMMENT ON FUNCTION bayes.retrain(text, anycompatible, anyelement, float8) IS
'Withdraws a document from every label, then learns it with an integer, boolean or enum label.';

CREATE OR REPLACE FUNCTION bayes.train_from(model text, query text) RETURNS bigint
LANGUAGE plpgsql AS $$ BEGIN RETURN bayes._apply_query(model, 'train', query); END $$;

COMMENT ON FUNCTION bayes.train_from IS
'Learns every row of a SELECT of doc, label and optionally weight. Returns the number of documents.';

CREATE OR REPLACE FUNCTION bayes.untrain_from(model text, query text) RETURNS bigint
LANGUAGE plpgsql AS $$ BEGIN RETURN bayes._apply_query(model, 'untrain', query); END $$;

COMMENT ON FUNCTION bayes.untrain_from IS
'Withdraws every row of a SELECT of doc and label, or none. Returns the number of documents.';
