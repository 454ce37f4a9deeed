"""refine, drop_refinement and tune(refine => true)."""

import psycopg
import pytest

from tests.helpers.commands import Commands
from tests.helpers.database import assert_sqlstate
from tests.helpers.evaluation import (
    EXAMPLES_QUERY,
    create_trained_model,
    fetch_first_row,
    load_examples,
)
from tests.helpers.model_configs import get_log_scores
from tests.helpers.refinement import (
    LABELS,
    SETTINGS,
    count_correct,
    create_refined_model,
    generate_examples,
    get_multiplier,
    list_scores,
)


def count_stored_pages(db, text):
    return db.value(
        """SELECT (SELECT count(*) FROM bayes._counts WHERE position(%s in page) > 0)
                + (SELECT count(*) FROM bayes._pending WHERE position(%s in delta) > 0)""",
        text.encode(),
        text.encode(),
    )


@pytest.mark.parametrize("kind", SETTINGS)
def test_refined_model_is_more_accurate_on_both_paths(db, bayes, kind):
    model, testing = create_refined_model(db, bayes, kind), generate_examples(2, 200, kind)
    assert get_multiplier(db) == 1
    assert count_correct(model, testing) >= 195
    model.train_many(generate_examples(4, 200, kind))
    assert 0.6 < get_multiplier(db) < 0.9
    load_examples(db, testing, "testing")
    db.run("DO LANGUAGE plpython3u $$ import numpy $$")
    batch = db.rows(
        "SELECT label, probability FROM bayes.classify_from('m', 'SELECT doc FROM testing')"
    )
    rows = db.rows("SELECT s.label, probability FROM testing, bayes.scores('m', doc, top => 1) s")
    assert [row[1] for row in batch] == pytest.approx([row[1] for row in rows], abs=1e-6)
    assert [row[0] for row in batch] == [model.classify(doc) for doc, _ in testing]


@pytest.mark.parametrize("kind", ["text", "tags"])
def test_drop_refinement_restores_the_counts_scores(db, bayes, kind):
    plain = create_trained_model(db, bayes, generate_examples(1, 900, kind), **SETTINGS[kind])
    expected, stored_tokens = list_scores(plain, kind), db.rows("TABLE bayes.tokens")
    db.run("SELECT bayes.refine('m', %s)", EXAMPLES_QUERY)
    assert list_scores(plain, kind) != expected
    assert sorted(db.rows("TABLE bayes.tokens")) == sorted(stored_tokens)
    db.run("SELECT bayes.drop_refinement('m'), bayes.drop_refinement('m')")
    assert list_scores(plain, kind) == expected
    assert get_multiplier(db) is None
    assert db.value("SELECT count(*) FROM bayes._counts WHERE scope <> ''") == 0


@pytest.mark.parametrize("kind", ["text", "tags"])
def test_explanations_match_the_scores(db, bayes, kind):
    model = create_refined_model(db, bayes, kind)
    model.train_many(generate_examples(4, 100, kind))
    doc = "art1 lawx1 lawx2 w5"
    scores = get_log_scores(model, doc)
    evidence = db.value("SELECT sum(evidence) FROM bayes.explain('m', %s, 'art', 'law')", doc)
    assert evidence == pytest.approx(scores["art"] - scores["law"])


@pytest.mark.parametrize("kind", ["text", "tags"])
def test_copy_decay_and_prune_retain_the_layer(db, bayes, kind):
    model = create_refined_model(db, bayes, kind)
    model.untrain(*generate_examples(1, 1, kind)[0])
    db.run("SELECT bayes.copy_model('m', 'copy')")
    assert list_scores(bayes.model("copy"), kind) == list_scores(model, kind)
    assert get_multiplier(db, "copy") == get_multiplier(db) < 1
    db.run("SELECT bayes.decay('m', 0.5), bayes.prune('m', 100)")
    assert count_correct(model, generate_examples(2, 200, kind)) >= 195
    assert get_multiplier(db) == get_multiplier(db, "copy")


def test_attached_model_forgets_a_deleted_rows_words(db, bayes):
    examples = generate_examples(1, 900)
    # A row that contradicts its words gets large weights.
    examples += [(f"law1 lawx1 secret{index}word", "art") for index in range(8)]
    load_examples(db, examples)
    bayes.create_model("m")
    db.run("SELECT bayes.attach('m', 'examples', 'doc', 'label')")
    assert fetch_first_row(db, "refine('m')")["applied"]
    assert db.value(
        "SELECT count(*) FROM bayes._counts WHERE scope = '#' AND position('secret' in page) > 0"
    )
    db.run("DELETE FROM examples WHERE doc LIKE %s", "%secret%")
    assert count_stored_pages(db, "secret") == 0
    assert db.rows("SELECT * FROM bayes.check_model('m')") == []
    db.run("SELECT bayes.rebuild('m')")
    assert get_multiplier(db) == 1
    db.run("DELETE FROM examples")
    assert count_stored_pages(db, "lawx") == 0
    assert db.value("SELECT bayes.classify('m', 'law1')") is None


def test_relabelling_and_new_labels_lower_the_multiplier(db, bayes):
    model, examples = create_refined_model(db, bayes), generate_examples(1, 900)
    for doc, label in examples[:450]:
        model.untrain(doc, label)
        model.train(doc, LABELS[LABELS.index(label) - 1])
    assert 0.3 < get_multiplier(db) < 0.6
    model.compact()
    assert 0.3 < get_multiplier(db) < 0.6
    model.train_many(generate_examples(5, 300, labels=["war"]))
    assert get_multiplier(db) < 0.05
    assert count_correct(model, generate_examples(6, 50, labels=["war"])) == 50


def test_evaluate_skips_the_fitted_rows_and_suspects_does_not(db, bayes):
    create_refined_model(db, bayes)
    result = fetch_first_row(db, "evaluate('m', %s)", EXAMPLES_QUERY)
    assert result["documents"] + result["skipped"] == 900
    assert 70 < result["documents"] < 160
    assert db.value("SELECT count(*) FROM bayes.suspects('m', %s, NULL)", EXAMPLES_QUERY) == 900


def test_tune_ends_with_refine(db, bayes):
    model = create_trained_model(db, bayes, generate_examples(1, 900), algorithm="bernoulli")
    trials = db.rows(
        "SELECT algorithm, relative_cost FROM bayes.tune('m', %s, refine => true)", EXAMPLES_QUERY
    )
    assert {algorithm for algorithm, _ in trials} == {"weighted"}
    assert min(cost for _, cost in trials) == 1 < max(cost for _, cost in trials)
    assert get_multiplier(db) == 1
    assert count_correct(model, generate_examples(2, 200)) >= 195
    db.run("SELECT bayes.alter_model('m', alpha => 2)")
    assert get_multiplier(db) is None


def test_replace_model_refits_and_merge_refuses_a_layer(db, bayes):
    create_refined_model(db, bayes)
    bayes.create_model("live")
    db.run("SELECT bayes.attach('live', 'examples', 'doc', 'label')")
    with assert_sqlstate("22023", "refined"):
        db.run("SELECT bayes.merge_model('live', 'm')")
    db.run("SELECT bayes.replace_model('live', 'm')")
    assert get_multiplier(db, "live") == 1


@pytest.mark.parametrize(
    ("settings", "count", "reason"),
    [
        ({"algorithm": "multinomial"}, 300, "multinomial model cannot be refined"),
        ({"fields": {"body": "text", "size": "tenant"}}, 300, "scope or a tenant"),
        ({}, 12, "too little"),
    ],
)
def test_refine_refuses_with_the_reason(db, bayes, settings, count, reason):
    kind = "fields" if "fields" in settings else "text"
    create_trained_model(db, bayes, generate_examples(1, count, kind), **settings)
    with pytest.raises(psycopg.errors.InvalidParameterValue, match=reason):
        db.run("SELECT bayes.refine('m', %s)", EXAMPLES_QUERY)


def test_precision_recall_matches_the_probabilities(db, bayes):
    create_trained_model(db, bayes, generate_examples(1, 300))
    load_examples(db, generate_examples(2, 300), "testing")
    rows = db.rows(
        "SELECT doc, label = 'art', bayes.probability('m', doc, 'art') FROM testing",
    )
    curve = db.rows(
        "SELECT * FROM bayes.precision_recall('m', 'art', 'SELECT doc, label FROM testing')"
    )
    positive_count = sum(is_art for _, is_art, _ in rows)
    assert len(curve) > 20
    for min_probability, precision, recall, false_positive_rate in curve:
        selected = [is_art for _, is_art, probability in rows if probability >= min_probability]
        assert precision == pytest.approx(sum(selected) / len(selected))
        assert recall == pytest.approx(sum(selected) / positive_count)
        assert false_positive_rate == pytest.approx(selected.count(False) / (300 - positive_count))
    with assert_sqlstate("42704"):
        db.run("SELECT * FROM bayes.precision_recall('m', 'arts', %s)", EXAMPLES_QUERY)


def test_client_methods_take_pairs(db, bayes):
    examples = generate_examples(1, 900)
    model = create_trained_model(db, bayes, examples)
    assert model.precision_recall("art", examples) == model.precision_recall("art", EXAMPLES_QUERY)
    before = model.describe()
    assert any(row["chosen"] for row in model.tune(examples[:200], apply=False, refine=True))
    assert model.describe() == before
    assert model.refine(examples)["applied"]
    assert get_multiplier(db) == 1
    model.drop_refinement()
    assert get_multiplier(db) is None


def test_commands_refine_and_tune(db, bayes):
    model, run = create_trained_model(db, bayes, generate_examples(1, 400)), Commands(db.dsn)
    before, source = model.describe(), ("m", "--query", EXAMPLES_QUERY)
    assert all(row["relative_cost"] >= 1 for row in run.read_json("tune", *source, "--dry-run"))
    assert model.describe() == before
    assert run.read_json("refine", *source)["applied"]
    model.drop_refinement()
    run("tune", *source, "--refine")
    assert get_multiplier(db) == 1
    assert "--file" in run.assert_failure(2, "refine", "m")
