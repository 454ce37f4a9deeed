"""Scores and counts, compared with scikit-learn and with the reference formulas."""

import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

from tests.helpers.reference import (
    ALGORITHMS,
    ReferenceModel,
    approximate_value,
    create_examples_table,
    generate_corpus,
)

UNSEEN_DOCS = [doc for doc, _ in generate_corpus(30, words=400, max_length=40, seed=1)] + [
    "",
    "zebra",
]
SETTINGS = [(2, None, "learned"), (5, 0.01, "learned"), (20, 2.5, "uniform")]


def train_with_weights(db, examples):
    """Train `m`, with some of the training compacted and some pending."""
    create_examples_table(db, "examples", examples)
    query = "SELECT doc, label, 0.5 + id % 3 AS weight FROM examples WHERE id "
    db.run("SELECT bayes.train_from('m', %s)", query + "> 40")
    db.run("SELECT bayes.train_from('m', %s)", query + "<= 40")
    return [0.5 + number % 3 for number in range(1, len(examples) + 1)]


@pytest.mark.parametrize(("labels", "alpha", "prior"), SETTINGS)
def test_multinomial_equals_scikit_learn(db, bayes, labels, alpha, prior):
    examples = generate_corpus(300, labels, words=300)
    model = bayes.create_model("m", "multinomial", alpha=alpha, prior=prior)
    weights = train_with_weights(db, examples)
    docs, names = zip(*examples, strict=True)
    vectorizer = CountVectorizer(analyzer=str.split)
    sklearn_model = MultinomialNB(alpha=alpha or 1, fit_prior=prior == "learned")
    sklearn_model.fit(vectorizer.fit_transform(docs), names, weights)
    for doc, row in zip(
        UNSEEN_DOCS, sklearn_model.predict_proba(vectorizer.transform(UNSEEN_DOCS)), strict=True
    ):
        assert model.scores(doc) == approximate_value(
            dict(zip(sklearn_model.classes_, row, strict=True))
        )


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(("labels", "alpha", "prior"), SETTINGS)
def test_counts_and_scores_match_reference(db, bayes, algorithm, labels, alpha, prior):
    examples = generate_corpus(300, labels, words=300)
    bayes.create_model("m", algorithm, alpha=alpha, prior=prior)
    weights = train_with_weights(db, examples)
    weighted_examples = [(*pair, weight) for pair, weight in zip(examples, weights, strict=True)]
    expected = ReferenceModel(weighted_examples, algorithm, alpha, prior)
    expected.assert_matches(db, "m", UNSEEN_DOCS)
    for doc in UNSEEN_DOCS:
        rows = db.rows("SELECT label, log_score FROM bayes.scores('m', %s)", doc)
        assert dict(rows) == approximate_value(expected.compute_log_scores(doc))
        assert [score for _, score in rows] == sorted(dict(rows).values(), reverse=True)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    "examples",
    [
        [],
        [("a b", "x")],
        [("", "x"), ("", "y")],
        [("a b", "x"), ("", "y"), ("", "y")],
        [("a", "x"), ("a", "y"), ("a", "z")],
        [("a b", "x", 1e6), ("b c", "y", 0.25)],
    ],
    ids=["empty", "one label", "no tokens", "label without tokens", "neutral token", "imbalanced"],
)
def test_degenerate_models_match_reference(db, bayes, algorithm, examples):
    model = bayes.create_model("m", algorithm)
    for example in examples:
        model.train(*example)
    for _ in ("pending", "compacted"):
        ReferenceModel(examples, algorithm).assert_matches(
            db, "m", ["a", "a b c", "c", "", "zebra"]
        )
        model.compact()
