"""`BayesClassifier` in scikit-learn's model selection tools."""

import copy
import gc
import pickle
import subprocess
import sys

import numpy
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from pg_bayes import BadArgument
from pg_bayes.sklearn import BayesClassifier
from tests.helpers.commands import SAMPLE

FRAME = pandas.read_csv(SAMPLE)
DOCS = ["cash prize", "win cash", "lunch menu"]
LABELS = ["spam", "spam", "ham"]


def count_models(db):
    gc.collect()
    return db.value("SELECT count(*) FROM bayes.models")


def test_probabilities_equal_multinomial_nb(db):
    doc = st.lists(st.sampled_from(["aa", "bb", "cc", "dd"]), min_size=1, max_size=4).map(" ".join)

    @settings(max_examples=20)
    @given(st.lists(st.tuples(doc, st.integers(8, 11)), min_size=1, max_size=8), st.lists(doc))
    def check(pairs, new_docs):
        docs, labels = zip(*pairs, strict=True)
        actual = BayesClassifier(db.dsn, algorithm="multinomial", alpha=1).fit(docs, labels)
        expected = make_pipeline(CountVectorizer(), MultinomialNB()).fit(docs, labels)
        new_docs += ["unknown"]
        probabilities = expected.predict_proba(new_docs)
        assert actual.classes_.tolist() == expected.classes_.tolist()
        assert actual.predict_proba(new_docs) == pytest.approx(probabilities)
        indices = actual.classes_.searchsorted(actual.predict(new_docs))
        assert probabilities[range(len(new_docs)), indices] == pytest.approx(probabilities.max(1))

    check()


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_cross_val_score_leaves_no_model(db, n_jobs):
    scores = cross_val_score(BayesClassifier(db.dsn), FRAME.text, FRAME.label, n_jobs=n_jobs)
    assert scores.mean() > 0.5
    assert count_models(db) == 0


def test_grid_search_over_pipeline(db):
    select_text = make_column_transformer(("passthrough", ["text"]))
    grid = {"bayesclassifier__alpha": numpy.array([0.1, 1000])}
    pipeline = make_pipeline(select_text, BayesClassifier(db.dsn, algorithm="multinomial"))
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss", error_score="raise")
    search.fit(FRAME, FRAME.label)
    assert search.best_params_ == {"bayesclassifier__alpha": 0.1}
    assert search.predict(pandas.DataFrame({"text": ["charged twice"]})).tolist() == ["billing"]
    assert count_models(db) == 1
    del search
    assert count_models(db) == 0


@pytest.mark.parametrize(
    "labels",
    [[10, 10, 9], [True, True, False], [1.0, 1.0, 2.0], pandas.Series(LABELS, dtype="category")],
)
def test_labels_keep_their_type(db, labels):
    classifier = BayesClassifier(db.dsn).fit(DOCS, labels)
    predictions = classifier.predict(pandas.DataFrame({"text": [*DOCS, None, "zebra"]})).tolist()
    assert predictions[:4] == [*labels, labels[0]]
    assert {type(label) for label in predictions} == {type(labels[0])}
    assert classifier.classes_.tolist() == sorted(set(labels))
    assert classifier.predict_proba([]).shape == (0, 2)
    assert classifier.predict([]).shape == (0,)


def test_partial_fit_equals_fit(db):
    classifier = BayesClassifier(db.dsn).partial_fit(DOCS[:2], LABELS[:2], classes=["spam", "zoo"])
    assert classifier.predict_proba(["cash"]).tolist() == [[1, 0]]
    classifier.partial_fit(DOCS[2:], LABELS[2:])
    assert classifier.classes_.tolist() == ["ham", "spam", "zoo"]
    expected = clone(classifier).fit(DOCS, LABELS).predict_proba(DOCS)
    assert classifier.predict_proba(DOCS)[:, :2] == pytest.approx(expected)
    assert classifier.fit(DOCS, [1, 1, 2]).classes_.tolist() == [1, 2]
    assert count_models(db) == 1


def test_fields_read_data_frame(db):
    frame = pandas.DataFrame({"amount": [900, 12, None], "city": ["Oslo", None, "Rome"]})
    classifier = BayesClassifier(db.dsn, fields={"amount": "number", "city": "category"})
    assert classifier.fit(frame, [1, 0, 0]).predict(frame).tolist() == [1, 0, 0]
    with pytest.raises(ValueError, match="city"):
        classifier.predict(frame[["amount"]])


def test_copy_and_pickle_are_independent(db, bayes):
    original = BayesClassifier(db.dsn).fit([*DOCS, "it's 100% \\"], [*LABELS, "o'\\%s"])
    expected = original.predict_proba(DOCS)
    pickled, copied = pickle.dumps(original), copy.deepcopy(original)
    copied.partial_fit(["cash"], ["ham"])
    original.copy_model("kept")
    with pytest.raises(NotFittedError):
        clone(original).predict(DOCS)
    del original, copied
    assert count_models(db) == 1
    assert bayes.model("kept").classify("cash") == "spam"
    assert pickle.loads(pickled).predict_proba(DOCS) == pytest.approx(expected)


def test_invalid_input_leaves_fitted_model_unchanged(db):
    classifier = BayesClassifier(db.dsn).fit(DOCS, LABELS)
    for docs, labels, error_class, message in [
        (DOCS, LABELS[:2], ValueError, "inconsistent"),
        (DOCS, [0.5, 1, 2], TypeError, "float"),
        (DOCS, ["a", None, "b"], ValueError, "missing"),
        (DOCS, ["a", "", "b"], BadArgument, "label"),
        (FRAME, FRAME.label, ValueError, "2 columns"),
        (CountVectorizer().fit_transform(DOCS), LABELS, TypeError, "vectorizer"),
    ]:
        with pytest.raises(error_class, match=message):
            classifier.fit(docs, labels)
    assert classifier.predict(DOCS).tolist() == LABELS
    assert count_models(db) == 1


def test_model_survives_lost_connection(db):
    classifier = BayesClassifier(db.dsn).fit(DOCS, LABELS)
    db.run(
        """SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
           WHERE datname = current_database() AND application_name = 'pg_bayes.sklearn'"""
    )
    assert classifier.predict(DOCS).tolist() == LABELS


def test_models_of_exited_and_killed_processes_are_dropped(db):
    program = f"""if True:
        import os, sys
        from pg_bayes.sklearn import BayesClassifier
        classifier = BayesClassifier({db.dsn!r}).fit({DOCS}, {LABELS})
        if sys.argv[1] == "crash":
            os._exit(0)"""
    live = BayesClassifier(db.dsn).fit(DOCS, LABELS)
    subprocess.run([sys.executable, "-c", program, "crash"], check=True)
    assert count_models(db) == 2
    subprocess.run([sys.executable, "-c", program, "exit"], check=True)
    assert count_models(db) == 1
    assert live.predict(DOCS).tolist() == LABELS
