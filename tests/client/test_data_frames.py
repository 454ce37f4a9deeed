"""pandas and NumPy values, and pairs in place of a query."""

import numpy
import pandas
import pytest

from pg_bayes.client import batches
from tests.helpers.database import assert_sqlstate
from tests.helpers.reference import approximate_value

DOCS = ["cash prize", None, "lunch menu"]
PAIRS = [("cash", "spam"), ("lunch", "ham"), ("lunch menu", "spam"), (None, "ham")]
QUERY = "VALUES ('cash', 'spam'), ('lunch', 'ham'), ('lunch menu', 'spam')"


@pytest.mark.parametrize(
    "docs",
    [
        pandas.Series(DOCS, index=[9, 3, 5]),
        pandas.Series(DOCS, dtype="string"),
        pandas.Series(DOCS, dtype="category"),
        pandas.DataFrame({"text": DOCS}),
        numpy.array(["cash prize", numpy.nan, "lunch menu"], dtype=object),
        numpy.array([["cash prize"], [""], ["lunch menu"]]),
        [numpy.array(["cash"]), pandas.NA, numpy.array(["lunch"])],
    ],
)
def test_collections_of_docs_give_one_result_for_each_row(small, docs):
    assert small.classify_many(docs) == ["spam", None, "ham"]
    assert [next(iter(scores), None) for scores in small.scores_many(docs)][::2] == ["spam", "ham"]


def test_several_columns_are_rejected_without_fields(small):
    with assert_sqlstate("22023"):
        small.classify_many(pandas.DataFrame({"id": [1], "text": ["cash"]}))
    with pytest.raises(TypeError, match="shape"):
        small.classify_many(numpy.array([["a", "b"]]))


def test_scores_many_equals_scores(small):
    docs = ["cash", None, "zebra", ["lunch"], "cash " * 500]
    for options in ({}, {"top": numpy.int64(1)}, {"among": numpy.array(["ham"])}):
        actual = [list(scores.items()) for scores in small.scores_many(docs, **options)]
        assert actual == [list(small.scores(doc, **options).items()) for doc in docs]
    assert small.scores_many([]) == []


def test_numpy_and_missing_labels(bayes):
    model = bayes.create_model("m")
    labels = [numpy.int8(7), 7.0, numpy.True_, numpy.str_("a"), numpy.nan, pandas.NA, pandas.NaT]
    assert model.train_many(("doc", label) for label in labels) == 4
    model.train("doc", numpy.False_, weight=numpy.float32(0.1))
    assert model.labels() == {"7": 2, "true": 1, "a": 1, "false": approximate_value(0.1)}
    assert model.classify(numpy.nan) is None
    tags = bayes.create_model("tags", multilabel=True)
    assert tags.train_many([("a", numpy.array([1, 2])), ("b", numpy.nan)]) == 1
    assert set(tags.labels()) == {"1", "2"}


def test_numpy_field_values_equal_python_values(db, bayes):
    fields = {"count": "category", "flag": "category", "size": "number", "note": "text"}
    doc = {"count": 3, "flag": True, "size": 0.5, "note": None}
    frame = pandas.DataFrame([doc]).astype({"count": "Int8", "size": "float32", "note": "string"})
    numpy_doc = {name: frame[name].iloc[0] for name in frame}
    model = bayes.create_model("m", fields=fields)
    assert model.tokenize(numpy_doc) == model.tokenize(frame.iloc[0]) == model.tokenize(doc)
    model.train_many([(numpy_doc, "x"), ({"count": 4, "flag": False}, "y")])
    assert model.scores_many(frame) == [model.scores(doc)]
    # pandas stores an integer column as floats once it has a missing value.
    assert model.classify_many(pandas.DataFrame({"count": [4, None, 3]})) == ["y", None, "x"]


def test_data_frame_of_pairs_needs_doc_then_label(bayes):
    frame, model = pandas.DataFrame(PAIRS, columns=["text", "label"]), bayes.create_model("m")
    for invalid in (frame[["label", "text"]], frame.assign(id=1)):
        with pytest.raises(ValueError, match="doc column and then a label column"):
            model.train_many(invalid)
    assert model.train_many(frame) == 3


def test_pairs_give_same_results_as_query(small, monkeypatch):
    monkeypatch.setattr(batches, "_MAX_BATCH_SIZE", 1)
    for name in ("evaluate", "label_report", "confusion_matrix", "thresholds", "reliability"):
        assert getattr(small, name)(iter(PAIRS)) == getattr(small, name)(QUERY)
    assert [row["id"] for row in small.suspects(PAIRS, top=1)] == ["2"]
    tokens = [(None, None), (["cash"], "spam"), (["lunch"], "spam")]
    assert small.evaluate(tokens)["accuracy"] == 0.5
    with pytest.raises(TypeError, match="index 3"):
        small.evaluate([*tokens, ("cash", "spam")])
    assert small.calibrate(PAIRS)["documents"] == 3


def test_pairs_train_untrain_rebuild_and_tune(db, small):
    before = db.contents("small")
    with db.connection.transaction():
        assert small.train_from(PAIRS) == small.untrain_from(PAIRS) == 3
        assert db.contents("small") == before
        small.rebuild(PAIRS, force=True)
        assert small.labels() == {"spam": 2, "ham": 1}
    assert any(trial["chosen"] for trial in small.tune(PAIRS * 10, force=True))


def test_conditional_probability_takes_series(bayes):
    event = pandas.Series([True, False, None], dtype="boolean")
    assert bayes.conditional_probability(event, numpy.ones(3, bool))["probability"] == 0.5
