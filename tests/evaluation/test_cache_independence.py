"""No figure depends on `bayes.cache_size`, and a calibration is stored only if it is better."""

import random

import pytest

from tests.helpers.evaluation import (
    EXAMPLES_QUERY,
    create_trained_model,
    fetch_first_row,
    generate_topic_corpus,
)

CHAIN = ["words", "pairs", {"type": "chars", "n": 3}, "opening"]


def generate_examples(label_count, count):
    rng = random.Random(0)
    labels = [rng.randrange(label_count) for _ in range(count)]
    return [
        (" ".join(f"w{label + rng.randrange(9)}x{rng.randrange(3)}" for _ in range(6)), str(label))
        for label in labels
    ]


def test_calibration_of_many_labels_is_independent_of_cache_size(db, bayes):
    create_trained_model(db, bayes, generate_examples(150, 900), tokenizer=CHAIN)
    results = []
    for cache_size in "1GB", "2MB", "50kB":
        session = db.session()
        session.run(f"SET bayes.cache_size = '{cache_size}'")
        session.run("SELECT bayes.alter_model('m')")
        results.append(fetch_first_row(session, "calibrate('m', %s)", EXAMPLES_QUERY))
    assert results[0]["log_loss_after"] < results[0]["log_loss_before"]
    assert results[1:] == [pytest.approx(results[0])] * 2


def test_calibration_on_few_rows_stays_near_one(db, bayes):
    create_trained_model(db, bayes, generate_topic_corpus(1, 300))
    query = "VALUES ('art1 art2', 'law'), ('sea1 sea2', 'art')"
    assert 0.2 < fetch_first_row(db, "calibrate('m', %s)", query)["temperature"] < 5


def test_repeated_calibration_changes_nothing(db, bayes):
    create_trained_model(db, bayes, generate_topic_corpus(1, 300))
    first, second = [fetch_first_row(db, "calibrate('m', %s)", EXAMPLES_QUERY) for _ in range(2)]
    assert second["temperature"] == first["temperature"]
    assert second["log_loss_before"] == second["log_loss_after"] == first["log_loss_after"]
