"""Multi-label models, and `tags`."""

import math

import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, MultinomialNB

from tests.helpers.database import assert_sqlstate
from tests.helpers.model_configs import LABELS, ModelConfig, get_log_scores

MULTILABEL_CONFIG = ModelConfig("weighted", "tokens", {"multilabel": True})
EXAMPLES, DOCS = (
    MULTILABEL_CONFIG.examples(1, 80),
    [doc for doc, _ in MULTILABEL_CONFIG.examples(2, 15)],
)


@pytest.fixture
def model(bayes):
    model = bayes.create_model("m", multilabel=True)
    model.train_many(
        [("wheat corn", ["grain"]), ("oil gas", ["fuel"]), ("corn ethanol", ["fuel", "grain"])]
    )
    model.train("football", [])
    return model


def compute_weighted_log_odds(doc, label):
    """Compute the log odds of `label` for `doc` directly from EXAMPLES."""

    def sum_token_counts(token, has_label):
        return sum(
            1 / math.sqrt(len(set(tokens)))
            for tokens, labels in EXAMPLES
            if token in tokens and (label in labels) == has_label
        )

    vocabulary = {token for tokens, _ in EXAMPLES for token in tokens}
    positive_total, negative_total = (
        sum(sum_token_counts(t, has_label) for t in vocabulary) for has_label in (True, False)
    )
    total, known_tokens = 0, vocabulary.intersection(doc)
    for token in known_tokens:
        positive_rate, negative_rate = (
            sum_token_counts(token, True) + 0.03,
            sum_token_counts(token, False) * positive_total / negative_total + 0.03,
        )
        entropy = -sum(
            r / (positive_rate + negative_rate) * math.log2(r / (positive_rate + negative_rate))
            for r in (positive_rate, negative_rate)
        )
        total += (
            6
            / math.sqrt(len(known_tokens))
            * (1 - entropy) ** 2
            * math.log(positive_rate / negative_rate)
        )
    positive_count = sum(label in labels for _, labels in EXAMPLES)
    return total + math.log((positive_count + 1) / (len(EXAMPLES) - positive_count + 1))


def test_weighted_matches_reference_formula(bayes):
    model = MULTILABEL_CONFIG.create(bayes)
    model.train_many(EXAMPLES)
    for doc in DOCS:
        expected = {label: compute_weighted_log_odds(doc, label) for label in LABELS}
        assert get_log_scores(model, doc) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("algorithm", "sklearn_class"), [("multinomial", MultinomialNB), ("bernoulli", BernoulliNB)]
)
def test_each_label_equals_scikit_learn_one_vs_rest(bayes, algorithm, sklearn_class):
    model = bayes.create_model("m", algorithm, multilabel=True)
    model.train_many(EXAMPLES)
    vectorizer = CountVectorizer(analyzer=list)
    counts = vectorizer.fit_transform([doc for doc, _ in EXAMPLES])
    for label in LABELS:
        has_label = [label in labels for _, labels in EXAMPLES]
        prior = (sum(has_label) + 1) / (len(has_label) + 2)
        sklearn_model = sklearn_class(class_prior=[1 - prior, prior]).fit(counts, has_label)
        expected = sklearn_model.predict_proba(vectorizer.transform(DOCS))[:, 1]
        assert [model.probability(doc, label) for doc in DOCS] == pytest.approx(expected, abs=1e-6)


def test_tags_are_sorted_by_probability_and_respect_bounds(model):
    assert model.tags("ethanol corn") == ["grain", "fuel"]
    assert model.tags("ethanol corn", max_tags=1) == ["grain"]
    assert model.tags("wheat") == ["grain"]
    assert model.tags("wheat", threshold=0) == ["grain", "fuel"]
    assert model.tags("football") == []
    assert len(model.tags("football", min_tags=1)) == 1
    assert model.tags(None) is None


def test_views_count_document_once_and_hide_reserved_label(db, model):
    assert model.labels() == {"fuel": 2, "grain": 2}
    assert db.rows("SELECT multilabel, alpha, labels, documents FROM bayes.models") == [
        (True, 0.03, 2, 4)
    ]


def test_labels_are_a_set_in_any_array_syntax(db, model):
    db.run("""SELECT bayes.untrain('m', 'corn ethanol', '{grain, "fuel", grain, NULL}')""")
    with assert_sqlstate("P0002"):
        model.untrain("wheat corn", ["grain", "fuel"])
    model.retrain("wheat corn", ["crop"])
    db.run("SELECT bayes.train('m', 'a', ARRAY[true]), bayes.train('m', 'a', ARRAY[7, 8])")
    assert set(model.labels()) == {"fuel", "crop", "true", "7", "8"}


def test_label_limit_counts_labels_and_not_combinations(model):
    query = "SELECT 'a', ARRAY[n % 101, 200 + n / 101] FROM generate_series(1, 10100) AS n"
    assert model.train_from(query) == 10100
    with assert_sqlstate("54000", "10000 labels"):
        model.train("a", list(range(10_001)))


@pytest.mark.parametrize(
    ("call", "sqlstate"),
    [
        ("train('m', 'a', 'grain')", "22023"),
        ("train('m', 'a', NULL)", "22023"),
        ("train('m', 'a', 7)", "22023"),
        ("train('m', 'a', ARRAY[1.5])", "22023"),
        ("train('m', 'a', ARRAY[''])", "22023"),
        ("train('m', 'a', ARRAY['a'], 0)", "22023"),
        ("train('m', 'a', ARRAY[repeat('x', 201)])", "54000"),
        ("train('small', 'a', ARRAY['a'])", "22023"),
        ("tags('small', 'cash')", "22023"),
        ("tags('m', 'a', 2)", "22023"),
        ("tags('m', 'a', min_tags => 2, max_tags => 1)", "22023"),
    ],
)
def test_invalid_arguments_are_rejected(db, model, small, call, sqlstate):
    with assert_sqlstate(sqlstate):
        db.run(f"SELECT bayes.{call}")


def test_tag_can_be_explained_against_rest(model):
    rows = model.explain("wheat gas", "fuel", versus="")
    assert sum(row[1] for row in rows) == pytest.approx(get_log_scores(model, "wheat gas")["fuel"])
