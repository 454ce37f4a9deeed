"""`tune` finds better settings if there are any, and otherwise keeps the current ones."""

import random

import psycopg
import pytest

from tests.helpers.database import assert_sqlstate
from tests.helpers.evaluation import (
    EXAMPLES_QUERY,
    create_trained_model,
    fetch_first_row,
    generate_topic_corpus,
    load_examples,
)
from tests.helpers.model_configs import MODEL_CONFIGS

CHOSEN = "tune('m', %s) WHERE chosen"
SETTINGS = "SELECT algorithm, tokenizer, alpha, tfidf FROM bayes.models"


def generate_word_order_corpus(seed, count):
    """Return `count` examples whose label depends only on the order of two words."""
    rng = random.Random(seed)
    pairs = [rng.sample(["dog", "man"], 2) for _ in range(count)]
    return [(f"w{rng.randrange(50)} {first} bites {second}", first) for first, second in pairs]


def test_tune_selects_pairs_when_word_order_matters(db, bayes):
    # With no error at all, no calibration would lower the log loss, and none would be stored.
    mislabelled = [(f"v{n} dog bites man", "man") for n in range(4)]
    model = create_trained_model(db, bayes, generate_word_order_corpus(1, 196) + mislabelled)
    assert fetch_first_row(db, "evaluate('m', %s)", EXAMPLES_QUERY)["accuracy"] < 0.7
    trials = db.rows("SELECT * FROM bayes.tune('m', %s)", EXAMPLES_QUERY)
    (chosen,) = [row for row in trials if row[1]]
    assert db.rows(SETTINGS) == [chosen[2:6]]
    assert db.rows("SELECT tokens, documents, calibrated FROM bayes.models") == [
        (chosen[6], 200, True)
    ]
    assert all(model.classify(doc) == label for doc, label in generate_word_order_corpus(2, 30))
    assert [row[0] for row in trials] == list(range(1, len(trials) + 1))
    assert [row[9] for row in trials] == sorted(row[9] for row in trials)
    assert len({row[2] for row in trials}) == 4
    assert all(word in str(trials) for word in ("pairs", "chars", "share"))


def test_tune_selects_chars_when_spelling_matters(db, bayes):
    rng = random.Random(1)
    stems = ["".join(rng.choices("bcdfghklm", k=5)) for _ in range(200)]
    endings = rng.choices(["ing", "tion"], k=200)
    examples = [(stem + ending, ending) for stem, ending in zip(stems, endings, strict=True)]
    model = create_trained_model(db, bayes, examples)
    assert "chars" in str(fetch_first_row(db, CHOSEN, EXAMPLES_QUERY)["tokenizer"])
    assert model.classify("walking") == "ing"


def test_tie_selects_smaller_model(db, bayes):
    pairs = ("cash", "spam"), ("lunch", "ham")
    # Copies of a document are left out together, so each has a number of its own.
    numbers = iter(range(100, 180))
    examples = [(f"{word} {next(numbers)}", label) for word, label in pairs for _ in range(40)]
    create_trained_model(db, bayes, examples, tokenizer=["words", "chars"])
    assert fetch_first_row(db, CHOSEN, EXAMPLES_QUERY)["tokens"] == 2 + 80


def test_chain_trial_metrics_equal_those_of_rebuilt_model(db, bayes):
    create_trained_model(db, bayes, generate_topic_corpus(4, 300))
    trials_query = """SELECT tokenizer::text, alpha, accuracy, log_loss FROM bayes.tune('m', %s)
               WHERE algorithm = 'weighted' AND jsonb_typeof(tokenizer) = 'array'"""
    rows = db.rows(trials_query, EXAMPLES_QUERY)
    assert len(rows) > 5
    for tokenizer, alpha, *trial_metrics in rows[::5]:
        db.run(
            "SELECT bayes.rebuild('m', %s, 'weighted', %s::text, alpha => %s)",
            EXAMPLES_QUERY,
            tokenizer,
            alpha,
        )
        db.run("SELECT bayes.calibrate('m', %s)", EXAMPLES_QUERY)
        metrics = fetch_first_row(db, "evaluate('m', %s)", EXAMPLES_QUERY)
        assert trial_metrics == pytest.approx([metrics["accuracy"], metrics["log_loss"]], abs=1e-3)


def test_chosen_trial_metrics_equal_evaluate(db, bayes):
    create_trained_model(
        db, bayes, generate_topic_corpus(1, 300), tokenizer={"type": "words", "stop_words": ["w1"]}
    )
    chosen, metrics = (
        fetch_first_row(db, CHOSEN, EXAMPLES_QUERY),
        fetch_first_row(db, "evaluate('m', %s)", EXAMPLES_QUERY),
    )
    for name in "accuracy", "macro_f1", "log_loss":
        assert chosen[name] == pytest.approx(metrics[name], abs=0.005)
    assert "stop_words" in str(chosen["tokenizer"])


@pytest.mark.parametrize(
    "config", [*MODEL_CONFIGS[1:8], MODEL_CONFIGS[-4], MODEL_CONFIGS[-3]], ids=str
)
def test_tune_supports_each_model_config(db, bayes, config):
    config.create(bayes)
    load_examples(db, config.examples(1, 25))
    fixed_settings_query = "SELECT fields, multilabel, prior FROM bayes.models"
    before, chosen = db.rows(fixed_settings_query), fetch_first_row(db, CHOSEN, EXAMPLES_QUERY)
    assert db.rows(fixed_settings_query) == before
    metrics = fetch_first_row(db, "evaluate('m', %s)", EXAMPLES_QUERY)
    assert (metrics["left_out"], db.rows(SETTINGS)[0][:2]) == (
        25,
        (chosen["algorithm"], chosen["tokenizer"]),
    )


def test_tuned_model_stays_attached(db, bayes):
    model = bayes.create_model("m")
    load_examples(db, generate_word_order_corpus(1, 100))
    db.run("SELECT bayes.attach('m', 'examples', 'doc', 'label')")
    db.run("SELECT bayes.tune('m')")
    db.run(
        "DELETE FROM examples WHERE id < 10; INSERT INTO examples VALUES (-1, 'cat naps', 'cat')"
    )
    assert model.classify("man bites dog") == "man"
    assert db.rows("SELECT * FROM bayes.check_model('m')") == []


def test_sample_covers_whole_table(db):
    db.run("SELECT bayes.create_model('m')")
    query = "SELECT repeat('x', 800), n / 1000 FROM generate_series(0, 9999) AS n"
    sample_query = "SELECT (bayes._read_sample('m', %s, 1000000, false)).labels"
    labels = db.value(sample_query, query)
    assert all(60 < labels.count(str(label)) < 140 for label in range(10))
    assert db.value(sample_query, query) == labels


@pytest.mark.parametrize("extra_rows", ["", "UNION ALL SELECT doc, label FROM examples"])
def test_query_adds_to_attached_rows_without_double_counting(db, bayes, extra_rows):
    model = bayes.create_model("m")
    load_examples(db, generate_topic_corpus(1, 200))
    db.run("SELECT bayes.attach('m', 'examples', 'doc', 'label')")
    model.train("by hand", "art")
    chosen = fetch_first_row(db, CHOSEN, f"SELECT 'by hand', 'art' {extra_rows}")
    assert db.value("SELECT documents FROM bayes.models") == 201
    all_rows_query = "SELECT doc, label FROM examples UNION ALL SELECT 'by hand', 'art'"
    metrics = fetch_first_row(db, "evaluate('m', %s)", all_rows_query)
    assert metrics["accuracy"] == chosen["accuracy"]
    assert metrics["log_loss"] == pytest.approx(chosen["log_loss"], rel=1e-3)


def test_query_that_uses_model_sees_it_before_tuning(db, bayes):
    pairs = ("cash", "spam"), ("lunch", "ham")
    examples = [(f"{word} {word}{n}", label) for word, label in pairs for n in range(20)]
    examples.append(("cash oddity", "ham"))
    model = create_trained_model(db, bayes, examples)
    filtered_query = f"""SELECT doc, label FROM examples
                WHERE id::text NOT IN (SELECT id FROM bayes.suspects('m', '{EXAMPLES_QUERY}', 1))"""
    assert (
        fetch_first_row(db, "tune('m', %s, force => true) WHERE chosen", filtered_query)["accuracy"]
        == 1
    )
    assert db.rows("SELECT label, documents FROM bayes.labels") == [("ham", 20), ("spam", 20)]
    assert model.classify("oddity") is None


def test_read_only_transaction_is_rejected_before_search(db, bayes):
    create_trained_model(db, bayes, generate_word_order_corpus(1, 10))
    db.run("SET default_transaction_read_only = on")
    with assert_sqlstate("25006", "tune cannot run"):
        db.run("SELECT bayes.tune('m', 'SELECT (1 / 0)::text, 1')")
    db.run("RESET default_transaction_read_only")


def test_tune_requires_force_to_discard_manual_training(db, bayes):
    model = create_trained_model(db, bayes, generate_word_order_corpus(1, 40))
    model.train("by hand", "man")
    before = db.contents("m"), db.rows(SETTINGS)
    with assert_sqlstate("55000", "would lose 1 documents"):
        db.run("SELECT bayes.tune('m', %s)", EXAMPLES_QUERY)
    with assert_sqlstate("55000", "would lose 41 documents"):
        db.run("SELECT bayes.tune('m')")
    assert (db.contents("m"), db.rows(SETTINGS)) == before
    db.run("SELECT bayes.tune('m', %s, force => true)", EXAMPLES_QUERY)
    assert db.value("SELECT documents FROM bayes.models") == 40


@pytest.mark.parametrize("query", ["SELECT 'a', 'b' WHERE false", "VALUES ('a', 'b'), ('c', 'b')"])
def test_tune_requires_two_labels(db, bayes, query):
    bayes.create_model("m")
    with assert_sqlstate("22023", "nothing to tune on"):
        db.run("SELECT bayes.tune('m', %s)", query)


def test_cancelled_tune_leaves_model_unchanged(db, bayes):
    create_trained_model(db, bayes, generate_topic_corpus(1, 8000))
    before = (
        db.contents("m"),
        db.rows(SETTINGS),
        fetch_first_row(db, "evaluate('m', %s)", EXAMPLES_QUERY),
    )
    db.run("SET statement_timeout = 400")
    with pytest.raises(psycopg.errors.QueryCanceled):
        db.run("SELECT bayes.tune('m', %s)", EXAMPLES_QUERY)
    db.run("RESET statement_timeout")
    assert (
        db.contents("m"),
        db.rows(SETTINGS),
        fetch_first_row(db, "evaluate('m', %s)", EXAMPLES_QUERY),
    ) == before
