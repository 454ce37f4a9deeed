"""Renaming, merging and dropping labels gives the model that such training would have."""

import pytest

from tests.helpers.attachments import attach_example_table, list_problems
from tests.helpers.database import assert_sqlstate
from tests.helpers.maintenance import call_function, is_empty, untrain_all
from tests.helpers.model_configs import MODEL_CONFIGS, read_model_state
from tests.helpers.reference import create_examples_table, generate_corpus

CONFIGS = [config for config in MODEL_CONFIGS if not config.settings.get("tfidf")]


def change_label(label, new_name):
    """Return `label`, or each of a list, with `a` renamed, or dropped if `new_name` is None."""
    if isinstance(label, list):
        return [name for each in label if (name := change_label(each, new_name))]
    return new_name if label == "a" else label


@pytest.mark.parametrize("new_name", ['z, "z"', "b", None], ids=["rename", "merge", "drop"])
def test_changed_model_equals_one_trained_with_changed_labels(db, bayes, new_name):
    for config in CONFIGS[len(new_name or "") % 3 :: 3]:
        model, expected = config.create(bayes), config.create(bayes, "expected")
        examples = [each for each in config.examples(2, 24) if not {"a", "b"} <= set(each[1])]
        remaining = []
        for index, (doc, label) in enumerate(examples):
            model.train(doc, label, 1 + index % 2)
            if (new_label := change_label(label, new_name)) is not None:
                expected.train(doc, new_label, 1 + index % 2)
                remaining.append((doc, new_label))
            if index == 10:
                model.compact()
                if "who" not in str(config.settings):
                    db.run("SELECT bayes.decay('m', 0.5), bayes.decay('expected', 0.5)")
        if new_name:
            call_function(db, "rename_label", "m", "a", new_name)
        else:
            call_function(db, "drop_label", "m", "a")
        for each in (model, expected):
            each.train(*remaining[0])
        docs = [doc for doc, _ in examples[:3]]
        assert read_model_state(db, model, docs) == read_model_state(db, expected, docs), config
        assert list_problems(db) == [], config
        untrain_all(model, [remaining[0], *remaining])
        assert is_empty(db, model), config


def test_label_from_attached_table_is_refused_and_manual_one_is_not(db):
    attach_example_table(db)
    call_function(db, "train", "m", "offer", "junk")
    for sql_call in ("rename_label('m', 'spam', 'junk')", "drop_label('m', 'spam')"):
        with assert_sqlstate("55000", "attached table", hint="Update the table"):
            db.run(f"SELECT bayes.{sql_call}")
    call_function(db, "rename_label", "m", "junk", "spam")
    assert db.contents("m")[0] == [("ham", 2), ("spam", 3)]
    assert list_problems(db) == []


def test_invalid_or_inexact_change_is_refused(db, bayes, small):
    bayes.create_model("tags", multilabel=True).train("text", ["a", "b"])
    tenants = bayes.create_model("tenants", fields={"body": "text", "who": "tenant"})
    db.run("SELECT bayes.decay('tenants', 0.5), bayes.alter_model('small', tfidf => true)")
    tenants.train({"body": "text", "who": "ann"}, "a")
    for sql_call, sqlstate, message in [
        ("drop_label('small', 'eggs')", "42704", "no label"),
        ("drop_label('small', NULL)", "22023", "empty or NULL"),
        ("rename_label('small', 'ham', NULL)", "22023", "empty or NULL"),
        ("rename_label('tags', 'a', 'b')", "55000", "count twice"),
        ("drop_label('small', 'ham')", "55000", "frequencies"),
        ("drop_label('tenants', 'a')", "55000", "decay"),
    ]:
        with assert_sqlstate(sqlstate, message):
            db.run(f"SELECT bayes.{sql_call}")
    call_function(db, "rename_label", "small", "ham", "ham")
    assert small.labels() == {"ham": 2, "spam": 2}


def test_tfidf_needs_rebuild_after_drop(db, small):
    db.run("SELECT bayes.drop_label('small', 'ham'), bayes.alter_model('small', alpha => 2)")
    with assert_sqlstate("55000", "frequencies", hint="rebuild"):
        db.run("SELECT bayes.alter_model('small', tfidf => true)")
    call_function(db, "rebuild", "small", "VALUES ('win cash now', 'spam'), ('cash prize', 'spam')")
    db.run("SELECT bayes.alter_model('small', tfidf => true)")


@pytest.mark.parametrize("multilabel", [False, True])
def test_rename_keeps_calibration_and_refinement(db, bayes, multilabel):
    examples = generate_corpus(600)
    create_examples_table(db, "examples", examples)
    model, label = bayes.create_model("m", multilabel=multilabel), examples[0][1]
    query = f"SELECT doc, {'ARRAY[label]' if multilabel else 'label'} FROM examples"
    model.train_from(query)
    call_function(db, "refine", "m", query)
    scores = model.scores(examples[0][0])
    scores["renamed"] = scores.pop(label)
    call_function(db, "rename_label", "m", label, "renamed")
    assert model.scores(examples[0][0]) == pytest.approx(scores)
    call_function(db, "drop_label", "m", "renamed")
    assert db.value("SELECT refinement FROM bayes.models") is None
