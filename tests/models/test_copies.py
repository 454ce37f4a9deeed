"""Renaming, copying, replacing and merging."""

import pytest

from tests.helpers.attachments import (
    assert_model_equals_table,
    attach_example_table,
    attach_table,
    create_table,
    list_problems,
)
from tests.helpers.database import assert_sqlstate
from tests.helpers.maintenance import (
    call_function,
    export_lines,
    import_lines,
    is_empty,
    untrain_all,
)
from tests.helpers.model_configs import MODEL_CONFIGS, read_model_state
from tests.helpers.reference import approximate_value, generate_corpus

SETTINGS = "SELECT algorithm, tokenizer, fields, alpha FROM bayes.models WHERE model = %s"


def test_merged_model_equals_model_trained_on_both_corpora(db, bayes):
    for config in MODEL_CONFIGS[::2]:
        examples = config.examples(2, 20)
        docs = [doc for doc, _ in examples[:4]]
        combined, target, source = (
            config.create(bayes, name) for name in ("whole", "one", "other")
        )
        combined.train_many(examples)
        target.train_many(examples[:12])
        source.train_many(examples[12:])
        call_function(db, "merge_model", "one", "other")
        assert read_model_state(db, target, docs) == read_model_state(db, combined, docs), config
        untrain_all(target, examples)
        assert is_empty(db, target), config


def test_merge_rejects_models_with_different_settings(db, bayes, small):
    before = db.contents("small")
    bayes.create_model("other", "bernoulli", alpha=2)
    with assert_sqlstate("22023", "differ in algorithm, alpha"):
        call_function(db, "merge_model", "small", "other")
    call_function(db, "copy_model", "small", "older")
    call_function(db, "decay", "older", 0.5)
    with assert_sqlstate("22023", "differ in decay"):
        call_function(db, "merge_model", "small", "older")
    assert db.contents("small") == before
    call_function(db, "decay", "small", 0.5)
    call_function(db, "merge_model", "small", "older")
    assert db.contents("small") == before


def test_merge_allows_at_most_one_pruned_model(db, bayes, small):
    call_function(db, "copy_model", "small", "pruned")
    call_function(db, "prune", "pruned", 2)
    call_function(db, "merge_model", "small", "pruned")
    with assert_sqlstate("55000", "both"):
        call_function(db, "merge_model", "small", "pruned")
    docs = {"win cash now": "spam", "cash prize": "spam", "team lunch today": "ham"}
    untrain_all(small, [*docs.items(), ("lunch menu", "ham")] * 2)
    assert is_empty(db, small)


@pytest.mark.parametrize("multilabel", [False, True])
def test_calibration_survives_copy_export_and_replacement(db, bayes, multilabel):
    model = bayes.create_model("m", multilabel=multilabel)
    db.run("CREATE TABLE mail (body text, label text)")
    rows = [(doc, f"{{{label}}}" if multilabel else label) for doc, label in generate_corpus(200)]
    db.connection.cursor().executemany("INSERT INTO mail VALUES (%s, %s)", rows)
    model.train_from("TABLE mail")
    uncalibrated = model.scores(rows[0][0])
    call_function(db, "calibrate", "m", "TABLE mail")
    call_function(db, "copy_model", "m", "copied")
    import_lines(db, "imported", export_lines(db, "m"))
    bayes.create_model("replaced")
    call_function(db, "replace_model", "replaced", "m")
    for name in ("copied", "imported", "replaced"):
        assert bayes.model(name).scores(rows[0][0]) == model.scores(rows[0][0]) != uncalibrated


def test_copy_has_no_grants_or_attachments(db):
    attach_example_table(db)
    call_function(db, "grant_model", "m", "public", "read")
    call_function(db, "copy_model", "m", "copy")
    before = db.contents("m")
    db.run("DELETE FROM t")
    assert db.contents("copy") == before
    assert db.rows("SELECT model FROM bayes.grants UNION SELECT model FROM bayes.attachments") == [
        ("m",)
    ]
    call_function(db, "untrain", "copy", "cash prize", "spam")
    assert list_problems(db, "copy") == []


def test_grants_and_attachments_follow_rename(db):
    attach_example_table(db, options="predict_into => 'suggested'")
    reader = db.role()
    call_function(db, "grant_model", "m", reader, "read")
    warm_session = db.session(reader)
    assert call_function(warm_session, "classify", "m", "cash") == "spam"
    call_function(db, "rename_model", "m", "new")
    with assert_sqlstate("42704"):
        call_function(warm_session, "classify", "m", "cash")
    assert call_function(warm_session, "classify", "new", "cash") == "spam"
    assert db.value("INSERT INTO t VALUES (9, 'cash', 'other') RETURNING suggested") == "spam"
    assert_model_equals_table(db, model="new")
    call_function(db, "create_model", "m")
    with assert_sqlstate("42710", hint="replace_model"):
        call_function(db, "rename_model", "new", "m")


def test_replace_is_atomic_and_keeps_grants_and_predictions(db, bayes, small):
    live = bayes.create_model("live", "bernoulli", tokenizer="chars")
    live.train("old", "gone")
    create_table(db)
    db.run("SELECT bayes.attach('live', 't', 'body', predict_into => 'suggested')")
    role = db.role()
    call_function(db, "grant_model", "live", role, "read")
    call_function(db, "decay", "small", 0.5)
    reader = db.session(role)
    with db.connection.transaction():
        call_function(db, "replace_model", "live", "small")
        assert reader.rows("SELECT label FROM bayes.labels") == [("gone",)]
    assert reader.contents("live") == db.contents("small")
    assert db.rows(SETTINGS, "live") == db.rows(SETTINGS, "small")
    assert db.value("INSERT INTO t (body) VALUES ('cash') RETURNING suggested") == "spam"
    live.untrain("cash prize", "spam")


def test_replaced_model_retrains_on_attached_tables(db, bayes):
    attach_example_table(db)
    call_function(db, "rename_model", "m", "first")
    bayes.create_model("m", "bernoulli", tokenizer="chars")
    attach_table(db)
    bayes.create_model("source", "multinomial").train("not from the table", "other")
    call_function(db, "decay", "source", 0.5)
    call_function(db, "replace_model", "m", "source")
    assert call_function(db, "probability", "m", "cash", "spam") == approximate_value(0.75)
    db.run("DELETE FROM t WHERE id = 1")
    assert_model_equals_table(db)


def test_replace_rejects_settings_incompatible_with_attached_table(db, bayes):
    attach_example_table(db)
    bayes.create_model("tags", multilabel=True)
    with assert_sqlstate("22023", "label_column"):
        call_function(db, "replace_model", "m", "tags")
    assert_model_equals_table(db)
