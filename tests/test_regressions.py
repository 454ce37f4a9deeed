"""Regression tests for defects that users of other classifiers have reported."""

import pytest

from tests.helpers.database import assert_sqlstate
from tests.helpers.reference import ALGORITHMS, approximate_value, generate_corpus


def test_unknown_document_abstains_and_scores_as_prior(small):
    assert small.classify_many(["zebra"] * 2) == [None] * 2
    assert small.scores("zebra") == approximate_value({"ham": 0.5, "spam": 0.5})


def test_unknown_tokens_do_not_affect_scores(small):
    small.train("minutes of the long weekly meeting " * 50, "ham")
    assert small.scores("cash zebra yak") == small.scores("cash")


def test_empty_document_abstains_and_counts_toward_prior(small):
    assert small.classify_many(["", "!!!", None, ""]) == [None] * 4
    small.train("", "ham")
    assert small.scores("") == approximate_value({"ham": 0.6, "spam": 0.4})


def test_long_document_has_finite_probabilities(small):
    assert small.scores("cash " * 100_000) == {"spam": 1, "ham": 0}


def test_scoring_writes_nothing(db, small):
    before = db.contents("small"), db.rows("TABLE bayes.models")
    db.run("BEGIN")
    db.run(
        """SELECT bayes.classify('small', doc), bayes.scores('small', doc)
           FROM unnest(array_fill('unseen cash'::text, '{1000}')) AS doc"""
    )
    assert (db.contents("small"), db.rows("TABLE bayes.models")) == before
    assert db.value("SELECT pg_current_xact_id_if_assigned()") is None


def test_untrain_rejects_document_that_was_not_trained(db, small):
    before = db.contents("small")
    small.train("once", "ham")
    small.untrain("once", "ham")
    for doc, label in (("never", "ham"), ("cash", "spam"), ("cash prize", "ham"), ("once", "ham")):
        with assert_sqlstate("P0002"):
            small.untrain(doc, label)
    assert db.contents("small") == before


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_repeated_retraining_equals_training_once(db, bayes, algorithm):
    bayes.create_model("once", algorithm).train("one two three", "0")
    bayes.create_model("often", algorithm)
    db.run("SELECT bayes.retrain('often', 'one two three', n % 2) FROM generate_series(1, 1000) n")
    assert db.contents("often") == db.contents("once")


def test_untraining_all_documents_of_label_removes_it(small):
    small.compact()
    small.untrain("team lunch today", "ham")
    small.untrain("lunch menu", "ham")
    for _ in ("pending", "compacted"):
        assert small.labels() == {"spam": 2}
        assert {row["token"] for row in small.tokens()} == {"win", "cash", "now", "prize"}
        assert small.classify_many(["cash", "cash", "lunch"]) == [None] * 3
        assert small.scores("cash") == {"spam": 1}
        small.compact()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_training_order_of_labels_does_not_affect_model(db, bayes, algorithm):
    two_label_examples, third_label_examples = (
        generate_corpus(10_000, labels=2),
        [("w1 w2 new", "a third")],
    )
    early, late = (bayes.create_model(name, algorithm) for name in ("early", "late"))
    for model, batches in (
        (early, (third_label_examples, two_label_examples)),
        (late, (two_label_examples, third_label_examples)),
    ):
        for batch in batches:
            model.train_many(batch)
    assert db.contents("early") == db.contents("late")
    assert early.scores("w1 new") == late.scores("w1 new")


def test_special_tokens_and_labels_are_stored_verbatim(db, bayes):
    special_texts = [
        "constructor",
        "__class__",
        "NULL",
        "NaN",
        "{a,b}",
        "it's",
        "\\",
        "%s",
        '"',
        " ",
        "ÿþ",
    ]
    model = bayes.create_model("it's %s", "multinomial")
    model.train_many(([text], text) for text in special_texts)
    for _ in ("pending", "compacted"):
        assert db.contents(model.name)[1] == sorted((text, text, 1) for text in special_texts)
        assert model.classify_many([text] for text in special_texts) == special_texts
        assert [next(iter(model.scores([text]))) for text in special_texts] == special_texts
        model.compact()
    for text in special_texts:
        model.untrain([text], text)
    assert db.contents(model.name) == ([], [])


@pytest.mark.parametrize(
    "call",
    [
        "classify('smal', 'cash')",
        "classify('smal', NULL)",
        "scores('smal', 'cash')",
        "probability('smal', 'cash', 'spam')",
        "tokenize('smal', 'cash')",
        "train('smal', 'cash', 'spam')",
        "untrain_from('smal', 'SELECT ''a'', ''b'' WHERE false')",
        "compact('smal')",
        "drop_model('smal')",
    ],
)
def test_unknown_model_error_suggests_closest_name(db, small, call):
    with assert_sqlstate("42704", '"smal"', '"small"'):
        db.run(f"SELECT bayes.{call}")
