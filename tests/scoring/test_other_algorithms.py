"""Each algorithm against reference values and scikit-learn, and the settings that affect it."""

import math
import random

import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, ComplementNB, MultinomialNB

from pg_bayes import Bayes
from tests.helpers.database import assert_sqlstate
from tests.helpers.model_configs import get_log_scores

MIN_LENGTH_TOKENIZER = {"type": "words", "min_length": 2}
MAIL = [
    ("Claim a free voucher today!!!", "spam"),
    ("Free spins, free credit, no deposit", "spam"),
    ("Is the invoice due today?", "ham"),
    ("I moved the call to Friday.", "ham"),
    ("No update on the credit note yet", "ham"),
]
OFFER = "Free credit, FREE voucher: is the offer due today?"
WEATHER = ("outlook", "temp", "humidity", "wind")
# Quinlan's textbook table.
TENNIS = """
    Sunny Hot High Weak No, Sunny Hot High Strong No, Overcast Hot High Weak Yes,
    Rain Mild High Weak Yes, Rain Cool Normal Weak Yes, Rain Cool Normal Strong No,
    Overcast Cool Normal Strong Yes, Sunny Mild High Weak No, Sunny Cool Normal Weak Yes,
    Rain Mild Normal Weak Yes, Sunny Mild Normal Strong Yes, Overcast Mild High Strong Yes,
    Overcast Hot Normal Weak Yes, Rain Mild High Strong No
"""


def parse_weather(words):
    return dict(zip(WEATHER, words.split(), strict=False))


@pytest.mark.parametrize(
    ("algorithm", "tfidf", "expected"),
    [("multinomial", True, 0.9565685), ("bernoulli", False, 0.6437482)],
)
def test_spam_reference_values(bayes, algorithm, tfidf, expected):
    model = bayes.create_model("m", algorithm, tokenizer=MIN_LENGTH_TOKENIZER, tfidf=tfidf)
    model.train_many(MAIL)
    assert model.probability(OFFER, "spam") == pytest.approx(expected, abs=1e-6)


def test_tennis_reference_values(bayes):
    model = bayes.create_model("m", "categorical", fields=dict.fromkeys(WEATHER, "category"))
    model.train_many((parse_weather(row), row.split()[-1]) for row in TENNIS.split(","))
    sunny, overcast = (
        parse_weather("Sunny Cool High Strong"),
        parse_weather("Overcast Cool High Strong"),
    )
    assert model.probability(sunny, "No") == pytest.approx(0.7200667, abs=1e-6)
    assert model.probability(overcast, "Yes") == pytest.approx(0.7215831, abs=1e-6)
    model.alter_model(alpha=0)
    assert model.probability(sunny, "No") == pytest.approx(0.7954173, abs=1e-6)
    assert model.scores(overcast) == {"Yes": 1, "No": 0}


def test_classify_abstains_when_every_label_has_zero_likelihood(bayes):
    model = bayes.create_model("m", "categorical", fields=dict.fromkeys("xy", "category"), alpha=0)
    model.train({"x": 1, "y": 1}, "one", 3)
    model.train({"x": 2, "y": 2}, "two")
    mixed = {"x": 1, "y": 2}
    assert model.classify_many([mixed, mixed, {"x": 2}]) == [None, None, "two"]
    assert model.classify({"x": 2}, among=["one"]) is None
    assert model.scores(mixed) == pytest.approx({"one": 0.75, "two": 0.25})


@pytest.mark.parametrize("compacted_count", [0, 100, 200])
@pytest.mark.parametrize(
    ("algorithm", "sklearn_class"),
    [("bernoulli", BernoulliNB), ("complement", ComplementNB), ("multinomial", MultinomialNB)],
)
def test_text_algorithms_equal_scikit_learn(bayes, algorithm, sklearn_class, compacted_count):
    rng = random.Random(1)
    docs = [[f"w{int(rng.expovariate(0.03))}" for _ in range(n % 15)] for n in range(240)]
    labels, weights = rng.choices("abcd", [1, 2, 3, 4], k=200), rng.choices([1, 2.5], k=200)
    model = bayes.create_model("m", algorithm, alpha=0.4)
    for index, example in enumerate(zip(docs, labels, weights, strict=False), 1):
        model.train(*example)
        if index == compacted_count:
            model.compact()
    vectorizer = CountVectorizer(analyzer=list).fit(docs[:200])
    sklearn_model = sklearn_class(alpha=0.4).fit(vectorizer.transform(docs[:200]), labels, weights)
    for doc, row in zip(
        docs[200:], sklearn_model.predict_proba(vectorizer.transform(docs[200:])), strict=True
    ):
        assert model.scores(doc) == pytest.approx(dict(zip("abcd", row, strict=True)), abs=1e-6)


def test_categorical_equals_scikit_learn(bayes):
    rng = random.Random(2)
    rows = [[rng.randrange(values) for values in (2, 5, 9)] for _ in range(330)]
    docs, labels = (
        [dict(zip("xyz", row, strict=True)) for row in rows],
        rng.choices("abc", k=300),
    )
    model = bayes.create_model("m", "categorical", fields=dict.fromkeys("xyz", "category"), alpha=2)
    model.train_many(zip(docs, labels, strict=False))
    sklearn_model = CategoricalNB(alpha=2).fit(rows[:300], labels)
    for doc, row in zip(docs[300:], sklearn_model.predict_proba(rows[300:]), strict=True):
        assert model.scores(doc) == pytest.approx(dict(zip("abc", row, strict=True)), abs=1e-6)


def test_categorical_counts_only_documents_that_have_the_field(bayes):
    model = bayes.create_model("m", "categorical", fields={"x": "category"}, prior="uniform")
    model.train_many([({"x": "u"}, "a"), ({}, "a"), ({"x": None}, "a"), ({"x": ["u", "v"]}, "b")])
    expected = {"b": math.log(2 / 3), "a": math.log(1 / 3)}
    assert get_log_scores(model, {"x": "v"}) == pytest.approx(expected)
    assert [row["tokens"] for row in bayes.models()] == [2]


def test_uniform_prior_ignores_label_frequencies(small):
    small.train("", "ham", 4)
    assert small.probability("cash", "spam") == pytest.approx(0.5)
    small.alter_model(prior="uniform")
    assert small.probability("cash", "spam") == pytest.approx(0.75)


def test_altered_model_equals_model_created_with_those_settings(db, bayes):
    altered = bayes.create_model("altered", "multinomial", tokenizer=["words", "pairs"])
    chain = [{"type": "words", "share": 0.7}, {"type": "pairs", "share": 0.3}]
    created = bayes.create_model("made", "multinomial", tokenizer=chain, alpha=0.2, tfidf=True)
    altered.train_many(MAIL)
    created.train_many(MAIL)
    other_session_model = Bayes(db.session().connection).model("altered")
    before = other_session_model.scores(OFFER)
    with db.connection.transaction(force_rollback=True):
        altered.alter_model(alpha=5)
        assert altered.scores(OFFER) != before
    assert altered.scores(OFFER) == before
    altered.alter_model(alpha=0.2, tfidf=True, shares=[0.7, 0.3])
    assert other_session_model.scores(OFFER) == created.scores(OFFER) != before
    altered.untrain(*MAIL[0])


def test_alter_model_keeps_training_of_its_transaction(db, small):
    with db.connection.transaction():
        small.compact()
        small.train("cash", "other")
        small.alter_model(alpha=2)
    assert small.labels() == {"ham": 2, "other": 1, "spam": 2}


def test_alter_model_requires_manage_privilege(db, small):
    with assert_sqlstate("42501"):
        db.session(db.role()).run("SELECT bayes.alter_model('small', 2)")


@pytest.mark.parametrize(
    ("settings", "hint"),
    [
        ({"algorithm": "gaussian"}, "bernoulli, complement, categorical"),
        ({"tfidf": True}, "multinomial, complement"),
        ({"algorithm": "complement", "prior": "uniform"}, "weighted"),
        ({"algorithm": "categorical"}, "fields =>"),
        ({"algorithm": "bernoulli", "alpha": 0}, "categorical"),
        ({"algorithm": "categorical", "alpha": 0, "fields": {"a": "text", "u": "scope"}}, "scope"),
    ],
)
def test_incompatible_settings_are_rejected(bayes, settings, hint):
    with assert_sqlstate("22023", hint=hint):
        bayes.create_model("m", **settings)


@pytest.mark.parametrize(
    "change",
    [
        "alpha => -1",
        "prior => 'flat'",
        "shares => '{1,1}'",
        "shares => '{NULL}'",
        "shares => '{NaN}'",
        "shares => '{{1}}'",
    ],
)
def test_invalid_alteration_is_rejected(db, small, change):
    with assert_sqlstate("22023"):
        db.run(f"SELECT bayes.alter_model('small', {change})")


def test_quality_is_zero_for_neutral_token_and_positive_for_discriminative_token(bayes):
    model = bayes.create_model("m")
    model.train_many([("the cash", "spam"), ("the menu", "ham")])
    quality = {row["token"]: row["quality"] for row in model.tokens()}
    # Each label's token count sum is scaled to 2, which makes cash's rates 1.3 and 0.3.
    entropy = -sum(rate / 1.6 * math.log2(rate / 1.6) for rate in (1.3, 0.3))
    assert quality == pytest.approx({"the": 0, "cash": 1 - entropy, "menu": 1 - entropy})
