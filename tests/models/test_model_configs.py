"""Invariants that hold for every algorithm and document type."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from py_mini_racer import MiniRacer

from pg_bayes import Bayes
from tests.helpers.model_configs import MODEL_CONFIGS, get_log_scores, read_model_state

pytestmark = pytest.mark.parametrize("config", MODEL_CONFIGS, ids=str)

STEPS = st.lists(
    st.tuples(
        st.sampled_from(["train", "train", "train", "untrain", "compact", "rollback", "score"]),
        st.integers(0, 11),
        st.sampled_from([1, 0.3, 2]),
    ),
    min_size=10,
    max_size=30,
)


def test_any_operation_sequence_equals_training_from_scratch(db, bayes, config):
    examples = config.examples(1, 12)
    docs = [doc for doc, _ in examples[:6]]

    @settings(max_examples=4)
    @given(STEPS)
    def check_property(steps):
        model, trained_examples = config.create(bayes), {}
        for action, index, weight in steps:
            doc, label = examples[index]
            # Equal examples share a stack, as untrain takes the latest.
            weight_stack = trained_examples.setdefault(
                (str(model.tokenize(doc)), str(label), str(doc)), (doc, label, [])
            )[2]
            if action == "train":
                model.train(doc, label, weight)
                weight_stack.append(weight)
            elif action == "untrain" and weight_stack:
                model.untrain(doc, label)
                weight_stack.pop()
            elif action == "rollback":
                with db.connection.transaction(force_rollback=True):
                    model.train(doc, label)
                    model.scores(doc)
            elif action == "compact":
                model.compact()
            else:
                model.classify(doc)
        fresh = config.create(bayes, "fresh")
        for doc, label, weights in trained_examples.values():
            for weight in weights:
                fresh.train(doc, label, weight)
        fresh.compact()
        assert read_model_state(db, model, docs) == read_model_state(db, fresh, docs)

    check_property()


def test_untraining_all_documents_leaves_no_pages(db, bayes, config):
    model, examples = config.create(bayes), config.examples(2, 20)
    model.train_many(examples)
    model.compact()
    for doc, label in examples:
        model.untrain(doc, label)
    assert model.scores(examples[0][0]) == {}
    model.compact()
    assert db.rows("SELECT * FROM bayes._counts") == []


def test_classify_returns_top_score_for_any_cache_size(db, bayes, config):
    model = config.create(bayes)
    model.train_many(config.examples(3, 150))
    model.train_many(config.examples(4, 5))
    docs = [doc for doc, _ in config.examples(5, 40)]
    predictions = model.classify_many(docs)
    assert sum(prediction is not None for prediction in predictions) > 25
    for doc, prediction in zip(docs, predictions, strict=True):
        assert prediction in (None, next(iter(model.scores(doc))))
    small_cache_session = db.session()
    small_cache_session.run("SET bayes.cache_size = '12kB'")
    assert Bayes(small_cache_session.connection).model("m").classify_many(docs) == predictions


def test_explain_sums_to_log_score_difference(bayes, config):
    model = config.create(bayes)
    model.train_many(config.examples(6, 60))
    for doc, _ in config.examples(7, 10):
        scores = get_log_scores(model, doc)
        best, second, last = scores
        for label_arguments, (label, versus) in ((), (best, second)), ((last, best), (last, best)):
            rows = model.explain(doc, *label_arguments)
            magnitudes = [abs(evidence) for _, evidence in rows]
            assert magnitudes == sorted(magnitudes, reverse=True)
            assert [token for token, _ in rows].count(None) == 1
            if not math.isnan(difference := scores[label] - scores[versus]):
                assert sum(row[1] for row in rows) == pytest.approx(difference, abs=1e-7)


def test_formula_evaluates_to_top_probability(bayes, config):
    model = config.create(bayes)
    model.train_many(config.examples(8, 60))
    with MiniRacer() as javascript:
        for doc, _ in config.examples(9, 12):
            best = next(iter(model.scores(doc).values()))
            assert javascript.eval(model.explain_formula(doc)) == pytest.approx(best, abs=1e-7)
