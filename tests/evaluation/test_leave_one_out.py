"""Leave-one-out scores equal the scores after untraining every copy of the document."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers.evaluation import (
    EXAMPLES_QUERY,
    create_trained_model,
    generate_topic_corpus,
    load_examples,
)
from tests.helpers.model_configs import CHAIN, MODEL_CONFIGS

SUSPECTS = "SELECT id::integer, predicted, probability FROM bayes.suspects('m', %s, top => NULL)"


def score_after_untraining(db, model, doc, label, copies):
    """Return the prediction (`...` for a tie) and probability that `suspects` should report."""
    with db.connection.transaction(force_rollback=True):
        for copy in copies:
            model.untrain(*copy)
        rows = list(model.scores(doc).items())
        probabilities = dict(rows)
        if not isinstance(label, list):
            is_tie = len(rows) > 1 and rows[0][1] - rows[1][1] < 1e-5
            return ... if is_tie else model.classify(doc), probabilities.get(label, 0)
        true_class_probabilities = [
            probability if name in label else 1 - probability for name, probability in rows
        ]
        true_class_probabilities += [0 for name in label if name not in probabilities]
        is_tie = any(abs(probability - 0.5) < 1e-6 for probability in true_class_probabilities)
        tags = "{" + ",".join(sorted(model.tags(doc) or [])) + "}"
        return ... if is_tie else tags, min(true_class_probabilities, default=1)


def assert_equals_untraining(db, model, examples, rows=None, tolerance=1e-7):
    suspects = {row[0]: row[1:] for row in db.rows(SUSPECTS, EXAMPLES_QUERY)}
    assert len(suspects) == len(examples)
    has_scope = {"scope", "tenant"} & set((model.describe()["fields"] or {}).values())
    keys = [(model.tokenize(doc), has_scope and doc.get("who")) for doc, _ in examples]
    for index in rows or range(len(examples)):
        copies = [each for each, key in zip(examples, keys, strict=True) if key == keys[index]]
        predicted, probability = score_after_untraining(db, model, *examples[index], copies)
        assert suspects[index][1] == pytest.approx(probability, abs=tolerance)
        assert predicted in (..., suspects[index][0])


@pytest.mark.parametrize("config", MODEL_CONFIGS, ids=str)
def test_leave_one_out_equals_untraining(db, bayes, config):
    model, examples = config.create(bayes), config.examples(3, 15)
    # A label that disappears when its only document is left out.
    examples[0] = examples[0][0], ["d"] if config.settings.get("multilabel") else "d"
    for index, (doc, label) in enumerate(examples):
        model.train(doc, label, [1, 0.3, 2][index % 3])
        if index == 8:
            db.run("SELECT bayes.compact('m')")
    load_examples(db, examples)
    assert_equals_untraining(db, model, examples)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"prior": "uniform", "alpha": 0.01},
        {"tokenizer": CHAIN},
        {"multilabel": True},
        {"algorithm": "multinomial"},
        {"algorithm": "complement", "tfidf": True},
        {"algorithm": "bernoulli", "tokenizer": CHAIN},
    ],
    ids=str,
)
def test_leave_one_out_equals_untraining_in_large_model(db, bayes, options):
    examples = generate_topic_corpus(1, 2500, multilabel=options.get("multilabel"))
    model = create_trained_model(db, bayes, examples, **options)
    assert_equals_untraining(
        db, model, examples, random.Random(0).sample(range(len(examples)), 25), 2e-6
    )


@pytest.mark.parametrize("config", MODEL_CONFIGS, ids=str)
def test_leave_one_out_equals_untraining_after_decay_and_pruning(db, bayes, config):
    model, examples = config.create(bayes), config.examples(4, 12)
    maintenance_calls = {
        2: "decay('m', 0.001)",
        4: "prune('m', 4)",
        7: "decay('m', 0.7)",
        9: "prune('m', 9)",
    }
    for index, (doc, label) in enumerate(examples):
        model.train(doc, label)
        if index in maintenance_calls:
            db.run(f"SELECT bayes.{maintenance_calls[index]}")
    load_examples(db, examples)
    assert_equals_untraining(db, model, examples)


@pytest.mark.parametrize("algorithm", ["weighted", "multinomial", "bernoulli"])
def test_leave_one_out_equals_untraining_in_large_decayed_and_pruned_model(db, bayes, algorithm):
    examples = generate_topic_corpus(1, 3000)
    model = create_trained_model(db, bayes, examples[:10], algorithm=algorithm)
    load_examples(db, examples)
    train_statement = (
        "SELECT bayes.train_from('m', 'SELECT doc, label FROM examples WHERE id BETWEEN %s')"
    )
    for _ in range(18):
        db.run("SELECT bayes.decay('m', 1e-20)")
    db.run(train_statement % "10 AND 2499")
    db.run("SELECT bayes.prune('m', 60), bayes.decay('m', 0.9)")
    db.run(train_statement % "2500 AND 2999")
    assert_equals_untraining(db, model, examples, range(0, 3000, 150), 2e-6)


def test_leave_one_out_equals_untraining_for_any_small_corpus(db, bayes):
    docs = st.lists(st.sampled_from("uvwxyz"), max_size=4).map(" ".join)
    corpora = st.lists(st.tuples(docs, st.sampled_from("abc")), min_size=1, max_size=7)

    @settings(max_examples=25)
    @given(corpora, st.sampled_from(["weighted", "multinomial", "bernoulli", "complement"]))
    def check_property(examples, algorithm):
        assert_equals_untraining(
            db, create_trained_model(db, bayes, examples, algorithm=algorithm), examples
        )

    check_property()


def test_small_cache_gives_same_results(db, bayes):
    create_trained_model(db, bayes, generate_topic_corpus(2, 1500), tokenizer=["words", "pairs"])
    expected = db.rows(SUSPECTS, EXAMPLES_QUERY)
    other = db.session()
    other.run("SET bayes.cache_size = '60kB'")
    actual = other.rows(SUSPECTS, EXAMPLES_QUERY)
    # Each session hashes tokens with its own seed, which changes the order of summation.
    assert {row[:2]: row[2] for row in actual} == pytest.approx(
        {row[:2]: row[2] for row in expected}, rel=1e-12
    )


def test_evaluation_does_not_modify_cached_model(db, bayes):
    examples = generate_topic_corpus(3, 40)
    model = create_trained_model(db, bayes, examples, algorithm="bernoulli")
    before = [model.scores(doc) for doc, _ in examples]
    db.run("SELECT bayes.evaluate('m', %s)", EXAMPLES_QUERY)
    assert [model.scores(doc) for doc, _ in examples] == before
