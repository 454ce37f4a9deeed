"""`classify`, its options, and its agreement with `scores`."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers.database import assert_sqlstate
from tests.helpers.reference import ALGORITHMS, approximate_value, generate_corpus

WORDS = st.sampled_from("abcdefgh")
DOCS = st.lists(WORDS, max_size=6).map(" ".join)
WEIGHTS = st.sampled_from([1, 1, 1, 1.00001, 1.0003, 2, 1e-6, 1e9])


def list_disagreements(db, model, docs):
    """Return docs where `classify` and `scores` differ. Rows after the first use the fast path."""
    return db.rows(
        """SELECT left(doc, 80), classified, best FROM (
               SELECT doc, bayes.classify(%s, doc) AS classified, (
                   SELECT (SELECT label FROM bayes.scores(%s, doc, top => 1))
                   WHERE string_to_array(doc, ' ') && ARRAY(
                             SELECT token FROM bayes.tokens WHERE model = %s)
                     AND (SELECT count(*) FROM bayes.labels WHERE model = %s) > 1) AS best
               FROM unnest(%s::text[]) AS doc) AS results
           WHERE classified IS DISTINCT FROM best""",
        *[model] * 4,
        docs[:1] + docs,
    )


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("labels", [1, 2, 3, 12])
def test_classify_returns_top_row_of_scores(db, bayes, algorithm, labels):
    @settings(max_examples=25)
    @given(
        training=st.lists(st.tuples(DOCS, WEIGHTS), min_size=labels, max_size=2 * labels + 2),
        docs=st.lists(st.tuples(DOCS, st.sampled_from([1, 1, 50, 3000])), min_size=4, max_size=9),
        alpha=st.sampled_from([None, 1e-10, 1000.0]),
        prior=st.sampled_from(["learned", "uniform"]),
    )
    def check_property(training, docs, alpha, prior):
        bayes.drop_model("m", if_exists=True)
        model = bayes.create_model("m", algorithm, alpha=alpha, prior=prior)
        for index, (doc, weight) in enumerate(training):
            model.train(doc, f"label{index % labels}", weight)
        assert not list_disagreements(
            db, "m", [f"{doc} z " * repeat_count for doc, repeat_count in docs]
        )

    check_property()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("labels", [2, 3, 77])
def test_classify_agrees_with_scores_on_large_model(db, bayes, algorithm, labels):
    bayes.create_model("m", algorithm).train_many(generate_corpus(600, labels))
    docs = generate_corpus(500, labels, seed=1) + generate_corpus(
        10, labels, max_length=5000, seed=2
    )
    assert not list_disagreements(db, "m", [doc for doc, _ in docs])


@pytest.mark.parametrize(("algorithm", "alpha"), [("weighted", 100), ("multinomial", 30_000)])
@pytest.mark.parametrize("labels", [2, 3, 12])
def test_classify_agrees_with_scores_when_evidence_is_weak(db, bayes, algorithm, alpha, labels):
    bayes.create_model("m", algorithm, alpha=alpha, prior="uniform").train_many(
        generate_corpus(150, labels)
    )
    assert not list_disagreements(
        db, "m", [doc for doc, _ in generate_corpus(600, 7, max_length=40, seed=1)]
    )


@pytest.mark.parametrize("labels", [2, 3])
def test_document_too_long_for_approximate_sums_is_classified_correctly(bayes, labels):
    model = bayes.create_model("m", "multinomial", alpha=1e-10)
    model.train_many((f"w{n}", f"label{n}") for n in range(labels))
    docs = ["w0", "w0 " * 20_000 + "w1 " * 20_001, "w0 " * 20_001 + "w1 " * 20_000]
    assert model.classify_many(docs) == ["label0", "label1", "label0"]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("labels", ["aB", "éaZ", "éaZbY_"])
def test_ties_select_first_label_in_c_collation(bayes, algorithm, labels):
    model = bayes.create_model("m", algorithm)
    model.train_many(("same words", label) for label in labels)
    assert model.classify_many(["same"] * 3) == [min(labels)] * 3
    assert list(model.scores("same")) == sorted(labels)


def test_classify_abstains_below_min_probability(small):
    assert small.classify("cash", min_probability=0.74) == "spam"
    assert small.classify("cash", min_probability=0.76) is None


def test_among_restricts_softmax_and_keeps_log_scores(db, small):
    small.train("cash cash cash invoice", "bill")
    all_scores = small.scores("cash")
    among_total = all_scores["spam"] + all_scores["ham"]
    among = ["ham", "spam"]
    assert small.scores("cash", among) == approximate_value(
        {c: all_scores[c] / among_total for c in among}
    )
    assert (small.classify("cash"), small.classify("cash", among=among)) == ("spam", "spam")
    assert small.classify("cash", among=["ham", "bill"]) == "bill"
    query = "SELECT label, log_score FROM bayes.scores('small', 'cash', %s::text[])"
    assert set(db.rows(query, among)) < set(db.rows(query, None))


def test_top_limits_rows_and_keeps_probabilities(small):
    assert small.scores("cash", top=1) == approximate_value({"spam": 0.75})
    assert small.scores("cash", top=0) == {}


def test_null_document_scores_as_null(small):
    assert small.classify_many([None, None]) == [None, None]
    assert small.probability(None, "spam") is None
    assert small.scores(None) == {}
    assert small.tokenize(None) is None


def test_default_model_is_configurable(db, bayes, small):
    with assert_sqlstate("42704", '"default"'):
        bayes.classify("cash")
    bayes.create_model("default").train_many([("cash", "money"), ("lunch", "food")])
    assert bayes.classify("cash") == "money"
    db.run("SET bayes.default_model = 'small'")
    assert bayes.classify("cash") == "spam"
    db.run("SET bayes.default_model = ''")
    db.run("SET search_path = bayes")
    assert db.value("SELECT classify('cash')") == "money"
