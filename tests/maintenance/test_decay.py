"""Decay and pruning, and exact untraining after them."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from psycopg import sql

from pg_bayes.client.values import to_doc
from tests.helpers.attachments import attach_example_table, list_problems
from tests.helpers.database import assert_sqlstate
from tests.helpers.maintenance import call_function, is_empty, untrain_all
from tests.helpers.model_configs import MODEL_CONFIGS, get_log_scores, read_model_state
from tests.helpers.reference import approximate_value

PAGES_QUERY = "SELECT xmin::text, page FROM bayes._counts ORDER BY scope, bucket"


def read_counts(db, model="m"):
    return {(token, label): count for token, label, count in db.contents(model)[1]}


def test_decay_equals_lower_weights_and_alpha(db, bayes):
    # Each scope has an alpha of its own.
    for config in [each for each in MODEL_CONFIGS if "who" not in str(each.settings)][::2]:
        examples = config.examples(3, 12)
        decayed, weighted = config.create(bayes, "decayed"), config.create(bayes, "weighted")
        for age, (doc, label) in zip(range(11, -1, -1), examples, strict=True):
            call_function(db, "decay", "decayed", 0.9)
            decayed.train(doc, label)
            weighted.train(doc, label, 0.9**age)
        alpha = db.value("SELECT alpha FROM bayes.models WHERE model = 'decayed'")
        mean_weight = sum(0.9**age for age in range(12)) / 12
        call_function(db, "alter_model", "weighted", alpha * mean_weight)
        for doc, _ in examples[:4]:
            expected = pytest.approx(get_log_scores(weighted, doc), abs=1e-5)
            assert get_log_scores(decayed, doc) == expected, config


def test_decay_rewrites_no_counts_and_does_not_wait_for_training(db, small):
    small.compact()
    pages, trainer = db.rows(PAGES_QUERY), db.session()
    with trainer.connection.transaction():
        call_function(trainer, "train", "small", "zebra", "ham")
        db.run("SET lock_timeout = '5s'")
        call_function(db, "decay", "small", 0.25)
    assert db.rows(PAGES_QUERY) == pages
    assert small.labels() == {"ham": 0.75, "spam": 0.5}


@pytest.mark.parametrize("algorithm", ["weighted", "multinomial", "bernoulli", "complement"])
def test_ten_years_of_daily_decay_do_not_overflow_and_untrain_exactly(db, bayes, algorithm):
    model = bayes.create_model("m", algorithm)
    model.train("ancient words", "old")
    days = "FROM generate_series(1, 3650) AS day"
    doc = "CASE day % 2 WHEN 0 THEN 'win cash ' ELSE 'lunch menu ' END || day"
    db.run(
        f"""SELECT bayes.decay('m', 0.9),
                   CASE WHEN day % 7 = 3 THEN bayes.train('m', {doc}, day % 2) END {days}"""
    )
    assert model.labels()["old"] == pytest.approx(0.9**3650, rel=1e-6)
    assert model.classify("cash", among=["0", "1"]) == "0"
    assert sum(model.scores("ancient cash").values()) == approximate_value(1)
    assert list_problems(db) == []
    model.untrain("ancient words", "old")
    assert "ancient" not in str(db.contents("m"))
    model.untrain_from(f"SELECT {doc}, day % 2 {days} WHERE day % 7 = 3")
    assert is_empty(db, model)


def test_repeated_decay_bounds_weight_scale_and_keeps_recent_training_exact(db, bayes):
    for config in MODEL_CONFIGS[::3]:
        model, examples = config.create(bayes), config.examples(4, 30)
        for index, example in enumerate(examples):
            call_function(db, "decay", "m", 1.7e-19)
            model.train(*example, 0.3)
            if index % 4 == 0:
                assert all(map(math.isfinite, model.scores(example[0]).values())), config
        assert db.value("SELECT weight_scale < 1e230 FROM bayes._models")
        assert list_problems(db) == [], config
        for doc, label in examples[::10]:
            example_query = (
                sql.SQL("SELECT {}, {}").format(to_doc(doc), label).as_string(db.connection)
            )
            assert db.value("SELECT left_out FROM bayes.evaluate('m', %s)", example_query) == 1, (
                config
            )
        untrain_all(model, examples)
        labels, tokens, _ = read_model_state(db, model, [examples[0][0]])[0]
        assert all(0 < row[1] < 1e-60 for row in labels), config
        assert all(0 < row[2] < 1e-60 for row in tokens), config


def test_training_just_before_rescaling_untrains_exactly(db, bayes):
    for config in MODEL_CONFIGS[::3]:
        model, examples = config.create(bayes), config.examples(5, 8)
        db.run("SELECT bayes.decay('m', 1.3e-16) FROM generate_series(1, 12)")
        for example in examples[:4]:
            model.train(*example, 0.3)
        call_function(db, "decay", "m", 1e-3)
        for example in examples[4:]:
            model.train(*example, 0.7)
        before = read_model_state(db, model, [examples[0][0]])
        call_function(db, "decay", "m", 1)
        assert db.value("SELECT weight_scale < 1e120 FROM bayes._models")
        assert read_model_state(db, model, [examples[0][0]]) == before, config
        untrain_all(model, examples)
        assert is_empty(db, model), config


@pytest.mark.parametrize(
    "invalid_call",
    [
        *[("decay", factor) for factor in (0, -1, 1.1, math.nan, math.inf, 1e-30, None)],
        *[("prune", max_tokens) for max_tokens in (0, -1, None)],
    ],
)
def test_invalid_factor_or_max_tokens_is_rejected(db, small, invalid_call):
    with assert_sqlstate("22023", "cannot be"):
        call_function(db, invalid_call[0], "small", invalid_call[1])


def test_prune_keeps_discriminative_tokens(db, bayes):
    model, expected_model = (bayes.create_model(name, "multinomial") for name in ("m", "narrow"))
    for index in range(10):
        for discriminative_token, label in ("cash", "spam"), ("lunch", "ham"):
            model.train(f"the {discriminative_token} the rare{index}{label}", label)
            expected_model.train(discriminative_token, label)
    assert call_function(db, "prune", "m", 2) == 21
    assert db.contents("m") == db.contents("narrow")
    assert get_log_scores(model, "the cash") == get_log_scores(expected_model, "the cash")
    assert call_function(db, "prune", "m", 2) == 0


def test_untraining_old_document_does_not_subtract_from_retrained_pruned_token(db, small):
    call_function(db, "prune", "small", 2)
    assert read_counts(db, "small") == {("cash", "spam"): 2, ("lunch", "ham"): 2}
    small.train("prize prize prize zebra", "spam")
    assert call_function(db, "prune", "small", 3) == 1
    small.untrain("cash prize", "spam")
    assert read_counts(db, "small") == {
        ("cash", "spam"): 1,
        ("lunch", "ham"): 2,
        ("prize", "spam"): 3,
    }
    small.untrain("prize prize prize zebra", "spam")
    assert read_counts(db, "small") == {("cash", "spam"): 1, ("lunch", "ham"): 2}


STEPS = st.lists(
    st.tuples(st.sampled_from(["train"] * 4 + ["untrain", "prune", "decay"]), st.integers(0, 7)),
    min_size=15,
    max_size=30,
)


def test_any_maintenance_sequence_keeps_counts_positive_and_untrainable(db, bayes):
    @settings(max_examples=40)
    @given(st.sampled_from(MODEL_CONFIGS), STEPS)
    def check_property(config, steps):
        model, examples, trained_examples = config.create(bayes), config.examples(6, 8), []
        for action, index in steps:
            if action == "train":
                model.train(*examples[index])
                trained_examples.append(examples[index])
            elif action == "untrain" and trained_examples:
                model.untrain(*trained_examples.pop(index % len(trained_examples)))
            elif action == "prune":
                call_function(db, "prune", "m", index + 1)
                assert (
                    db.value(
                        """SELECT coalesce(max(n), 0) FROM (
                           SELECT count(DISTINCT token) AS n FROM bayes.tokens GROUP BY tenant
                       ) AS t"""
                    )
                    <= index + 1
                )
            elif action == "decay":
                call_function(db, "decay", "m", 0.9 / 100**index)
        assert all(count > 0 for count in read_counts(db).values())
        assert not any(map(math.isnan, model.scores(examples[0][0]).values()))
        assert list_problems(db) == []
        assert all(model.explain_formula(doc) for doc, _ in trained_examples[:1])
        untrain_all(model, trained_examples)
        assert is_empty(db, model)
        model.compact()
        assert db.rows(PAGES_QUERY) == []

    check_property()


def test_attached_table_stays_in_sync_after_decay_and_pruning(db):
    attach_example_table(db)
    call_function(db, "decay", "m", 0.5)
    call_function(db, "prune", "m", 2)
    db.run("INSERT INTO t (id, body, team) VALUES (5, 'prize', 'spam'); DELETE FROM t WHERE id = 2")
    assert read_counts(db) == {("cash", "spam"): 0.5, ("lunch", "ham"): 1, ("prize", "spam"): 1}
    assert list_problems(db) == []
    db.run("TRUNCATE t")
    assert db.contents("m") == ([], [])
