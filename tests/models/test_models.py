"""Creating and dropping models, and their rows in the views."""

from tests.helpers.database import assert_sqlstate


def test_models_view_shows_settings_and_sizes(bayes, small):
    bayes.create_model("plain")
    rows = {row["model"]: row for row in bayes.models()}
    defaults = {"algorithm": "weighted", "alpha": 0.3, "prior": "learned", "tokenizer": "words"}
    assert rows["plain"].items() >= {**defaults, "labels": 0, "documents": 0, "tokens": 0}.items()
    assert rows["small"].items() >= {"alpha": 1, "labels": 2, "documents": 4, "tokens": 8}.items()
    assert (rows["small"]["owner"], rows["small"]["calibrated"]) == ("postgres", False)


def test_compaction_changes_no_count_or_score(db, small):
    before = db.contents("small"), small.scores("cash lunch now")
    small.compact()
    assert small.compact() == 0
    assert (db.contents("small"), small.scores("cash lunch now")) == before


def test_if_not_exists_keeps_existing_model(bayes, small):
    assert bayes.create_model("small", if_not_exists=True).labels() == {"ham": 2, "spam": 2}


def test_dropped_model_leaves_no_rows(db, bayes, small):
    small.compact()
    small.train("pending", "ham")
    bayes.drop_model("small")
    bayes.drop_model("small", if_exists=True)
    with assert_sqlstate("42704"):
        small.classify("cash")
    tables = db.rows(
        """SELECT attrelid::regclass::text FROM pg_attribute JOIN pg_class AS c ON c.oid = attrelid
           WHERE relnamespace = 'bayes'::regnamespace AND relkind = 'r' AND attname = 'model_id'"""
    )
    assert {db.value(f"SELECT count(*) FROM {table}") for (table,) in tables} == {0}


def test_untrain_removes_latest_training_and_retrain_removes_all(bayes):
    model = bayes.create_model("m")
    for label, weight in (("x", 2), ("x", 0.1), ("y", 5)):
        model.train("a b c", label, weight)
    model.untrain("a b c", "x")
    assert model.labels() == {"x": 2, "y": 5}
    for _ in range(2):
        model.retrain("a b c", "z", 3)
        assert model.labels() == {"z": 3}
