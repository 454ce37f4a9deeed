"""A refined model gives the same scores on every path, and wherever it is copied to."""

from math import log
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from py_mini_racer import MiniRacer

from pg_bayes import Bayes
from tests.helpers.evaluation import EXAMPLES_QUERY, load_examples
from tests.helpers.installation import create_empty_database, dump_and_restore
from tests.helpers.refinement import (
    LABELS,
    SETTINGS,
    create_refined_model,
    generate_examples,
    get_multiplier,
    list_scores,
)

WORDS = [f"{label}{suffix}" for label in LABELS for suffix in ("1", "2", "x1")] + ["w5", "new"]
# `evaluate` on one row gives the log loss of its leave-one-out probabilities.
LOG_LOSS = "SELECT log_loss FROM bayes.evaluate('m', 'SELECT doc, label FROM testing LIMIT 1')"


def create_changed_model(db, bayes, kind):
    """Return a refined model with pending training and untraining."""
    model = create_refined_model(db, bayes, kind)
    model.train_many(generate_examples(4, 100, kind))
    model.untrain(*generate_examples(1, 1, kind)[0])
    assert 0.5 < get_multiplier(db) < 1
    return model


@pytest.mark.parametrize("kind", SETTINGS)
def test_formula_computes_the_best_probability(db, bayes, kind):
    model = create_changed_model(db, bayes, kind)
    unknown_doc = {"body": "unknown"} if kind == "fields" else "unknown"
    with MiniRacer() as javascript:
        for doc in [unknown_doc, *(doc for doc, _ in generate_examples(2, 5, kind))]:
            expected = max(model.scores(doc).values())
            assert javascript.eval(model.explain_formula(doc)) == pytest.approx(expected)


def test_document_without_known_tokens_gets_the_prior(db, bayes):
    model = create_refined_model(db, bayes)
    priors = dict(db.rows("SELECT label, count(*) / 900::float8 FROM examples GROUP BY label"))
    assert model.scores("unknown") == pytest.approx(priors)
    assert model.classify("unknown") is None


@pytest.mark.parametrize("kind", SETTINGS)
def test_import_of_an_export_retains_the_layer(db, bayes, kind):
    model = create_changed_model(db, bayes, kind)
    db.run("CREATE TABLE lines (id serial, line text)")
    lines = [[line] for line in model.export_model()]
    db.connection.cursor().executemany("INSERT INTO lines (line) VALUES (%s)", lines)
    imported = bayes.model("imported")
    imported.import_model("SELECT line FROM lines ORDER BY id")
    for each in model, imported:
        each.untrain(*generate_examples(1, 2, kind)[1])
    assert get_multiplier(db, "imported") == get_multiplier(db)
    assert list_scores(imported, kind) == list_scores(model, kind)
    assert imported.evaluate(EXAMPLES_QUERY) == pytest.approx(model.evaluate(EXAMPLES_QUERY))


@pytest.mark.parametrize("kind", ["text", "tags"])
def test_dump_and_restore_retain_the_layer(db, bayes, kind, tmp_path):
    model = create_changed_model(db, bayes, kind)
    with create_empty_database(db.server) as target:
        dump_and_restore(db, target, tmp_path / "dump")
        restored = Bayes(target.connection).model("m")
        assert get_multiplier(target) == get_multiplier(db)
        assert list_scores(restored, kind) == list_scores(model, kind)
        assert restored.evaluate(EXAMPLES_QUERY) == pytest.approx(model.evaluate(EXAMPLES_QUERY))


@pytest.mark.parametrize("kind", SETTINGS)
def test_row_path_batch_path_and_leave_one_out_agree(db, bayes, kind):
    model = create_refined_model(db, bayes, kind)
    # The batch path needs NumPy to be loaded, or more rows than these.
    db.run("DO LANGUAGE plpython3u $$ import numpy $$")
    texts = st.lists(st.sampled_from(WORDS), max_size=6).map(" ".join)

    @settings(max_examples=10, deadline=None)
    @given(st.lists(st.tuples(texts, st.sampled_from(LABELS)), min_size=1, max_size=4))
    def check_property(pairs):
        examples = [
            ({"body": text} if kind == "fields" else text, [label] if kind == "tags" else label)
            for text, label in pairs
        ]
        with db.connection.transaction(force_rollback=True):
            load_examples(db, examples * 100, "testing")
            batch = model.classify_from("SELECT doc FROM testing ORDER BY id")
            for (doc, _), row in zip(examples, batch, strict=False):
                assert row["label"] == model.classify(doc)
                expected = row["label"] and pytest.approx(model.probability(doc, row["label"]))
                assert row["probability"] == expected

            doc, label = examples[0]
            model.train(doc, label)
            left_out_loss, multiplier = db.value(LOG_LOSS), get_multiplier(db)
            model.untrain(doc, label)
            # Leave-one-out retains the multiplier, which a row of negligible weight restores.
            model.train({"body": "filler"} if kind == "fields" else "filler", label, 1e-6)
            assert get_multiplier(db) == multiplier
            losses = [
                -log(probability if name in label else 1 - probability)
                for name, probability in model.scores(doc).items()
                if kind == "tags" or name == label
            ]
            # The layer's quality retains the row in the label totals, of about 300 rows each.
            assert left_out_loss == pytest.approx(fmean(losses), rel=3e-3, abs=1e-6)

    check_property()
