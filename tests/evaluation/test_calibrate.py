"""`calibrate` changes a model's probabilities, and not its ranking of labels."""

import numpy as np
import pytest
from py_mini_racer import MiniRacer
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

from tests.helpers.database import assert_sqlstate
from tests.helpers.evaluation import (
    EXAMPLES_QUERY,
    TOPICS,
    create_trained_model,
    fetch_first_row,
    generate_topic_corpus,
    load_examples,
)
from tests.helpers.model_configs import MODEL_CONFIGS, get_log_scores

CALIBRATE, EVALUATE = "calibrate('m', %s)", "evaluate('m', %s)"
IS_CALIBRATED = "SELECT calibrated FROM bayes.models"


def test_temperature_minimizes_log_loss(db, bayes):
    model = create_trained_model(
        db, bayes, generate_topic_corpus(1, 300), algorithm="multinomial", alpha=0.01
    )
    examples = [(doc + " new", label) for doc, label in generate_topic_corpus(2, 600)]
    load_examples(db, examples)
    scores = np.array(
        [[get_log_scores(model, doc)[name] for name in TOPICS] for doc, _ in examples]
    )
    true_label_scores = scores[range(len(examples)), [TOPICS.index(label) for _, label in examples]]
    best = minimize_scalar(
        lambda t: np.mean(logsumexp(scores / t, 1) - true_label_scores / t), bounds=(0.1, 50)
    )
    result = fetch_first_row(db, CALIBRATE, EXAMPLES_QUERY)
    assert result["temperature"] == pytest.approx(best.x, rel=0.02)
    assert result["log_loss_after"] == pytest.approx(best.fun, rel=1e-3)
    expected = np.exp(scores[0] / result["temperature"])
    probabilities = model.scores(examples[0][0])
    assert [probabilities[name] for name in TOPICS] == pytest.approx(expected / expected.sum())


@pytest.mark.parametrize("multilabel", [False, True])
def test_calibration_improves_held_out_metrics(db, bayes, multilabel):
    create_trained_model(
        db,
        bayes,
        generate_topic_corpus(1, 1500, multilabel),
        algorithm="multinomial",
        multilabel=multilabel,
        alpha=20,
    )
    load_examples(
        db,
        [(doc + " new", label) for doc, label in generate_topic_corpus(2, 1500, multilabel)],
        "held",
    )
    held_out_query = "SELECT doc, label FROM held"
    before, on_training = (
        fetch_first_row(db, EVALUATE, held_out_query),
        fetch_first_row(db, EVALUATE, EXAMPLES_QUERY),
    )
    result = fetch_first_row(db, CALIBRATE, EXAMPLES_QUERY)
    after = fetch_first_row(db, EVALUATE, held_out_query)
    assert after["log_loss"] < before["log_loss"]
    assert after["calibration_error"] < before["calibration_error"] / 2
    for stage, metrics in (
        ("before", on_training),
        ("after", fetch_first_row(db, EVALUATE, EXAMPLES_QUERY)),
    ):
        for name in "log_loss", "calibration_error":
            assert result[f"{name}_{stage}"] == pytest.approx(metrics[name])
    second_result = fetch_first_row(db, CALIBRATE, EXAMPLES_QUERY)
    assert (
        second_result["log_loss_before"]
        == second_result["log_loss_after"]
        == result["log_loss_after"]
    )


def test_calibration_preserves_ranking_and_formula_for_each_config(db, bayes):
    with MiniRacer() as javascript:
        for config in MODEL_CONFIGS[::3] + MODEL_CONFIGS[-4:]:
            model, examples = config.create(bayes), config.examples(1, 40)
            load_examples(db, examples)
            db.run("SELECT bayes.train_from('m', %s)", EXAMPLES_QUERY)
            docs = [doc for doc, _ in config.examples(2, 5)]
            before = [(model.classify(doc), get_log_scores(model, doc)) for doc in docs]
            db.run("SELECT bayes.calibrate('m', %s)", EXAMPLES_QUERY)
            assert [(model.classify(doc), get_log_scores(model, doc)) for doc in docs] == before
            for doc in docs:
                best = next(iter(model.scores(doc).values()))
                assert javascript.eval(model.explain_formula(doc)) == pytest.approx(best), config


def test_tags_use_calibrated_probabilities(db, bayes):
    model = create_trained_model(db, bayes, generate_topic_corpus(1, 400, True), multilabel=True)
    db.run("SELECT bayes.calibrate('m', %s)", EXAMPLES_QUERY)
    model.train("sky1 sky2", ["sky"])
    for doc, _ in [("sky1", None), *generate_topic_corpus(2, 60)]:
        probabilities = model.scores(doc)
        ranked = sorted(probabilities, key=probabilities.get, reverse=True)
        assert model.tags(doc, 0.2) == [tag for tag in ranked if probabilities[tag] >= 0.2]
        assert model.tags(doc, 1, min_tags=1)[0] == ranked[0]


@pytest.mark.parametrize("label", ["{}", "{{{}}}"])
def test_perfect_accuracy_does_not_give_certainty(db, bayes, label):
    examples = [
        (f"{word} {word}{n}", label.format(word)) for word in ("yes", "no") for n in range(30)
    ]
    model = create_trained_model(
        db, bayes, examples, algorithm="multinomial", alpha=30, multilabel=label != "{}"
    )
    db.run("SELECT bayes.calibrate('m', %s)", EXAMPLES_QUERY)
    assert 0.9 < model.scores("yes")["yes"] < 0.999


def test_calibration_persists_until_alter_model(db, bayes):
    model, other = create_trained_model(db, bayes, generate_topic_corpus(1, 100)), db.session()
    probability_query = "SELECT bayes.probability('m', 'art1 law2', 'art')"
    uncalibrated = other.value(probability_query)
    with db.connection.transaction(force_rollback=True):
        db.run("SELECT bayes.calibrate('m', %s)", EXAMPLES_QUERY)
        assert db.value(probability_query) != uncalibrated == other.value(probability_query)
    assert db.value(probability_query) == uncalibrated
    db.run("SELECT bayes.calibrate('m', %s)", EXAMPLES_QUERY)
    assert other.value(probability_query) == db.value(probability_query) != uncalibrated
    model.train("more", "art")
    assert db.value(IS_CALIBRATED)
    db.run("SELECT bayes.alter_model('m', 2)")
    assert not db.value(IS_CALIBRATED)


@pytest.mark.parametrize(
    "query", ["SELECT 'cash', 'a' WHERE false", "SELECT 'cash', 'eggs'", "SELECT 'zebra', 'ham'"]
)
def test_calibrate_requires_scorable_rows(db, small, query):
    with assert_sqlstate("22023", "nothing to calibrate on"):
        db.run("SELECT bayes.calibrate('small', %s)", query)
    assert not db.value(IS_CALIBRATED)


@pytest.mark.parametrize("call", ["calibrate", "tune"])
def test_calibrate_and_tune_require_manage_privilege(db, bayes, call):
    create_trained_model(db, bayes, generate_topic_corpus(1, 60), algorithm="multinomial", alpha=50)
    role = db.role()
    db.run(f"GRANT SELECT ON examples TO {role}; SELECT bayes.grant_model('m', '{role}', 'train')")
    user = db.session(role)
    with assert_sqlstate("42501", hint="manage"):
        user.run(f"SELECT bayes.{call}('m', %s)", EXAMPLES_QUERY)
    db.run("SELECT bayes.grant_model('m', %s, 'manage')", role)
    user.run(f"SELECT bayes.{call}('m', %s)", EXAMPLES_QUERY)
    assert db.value(IS_CALIBRATED)
