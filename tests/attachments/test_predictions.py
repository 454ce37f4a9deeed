"""Prediction columns, and self-training on pseudo-labels."""

import pytest

from tests.helpers.attachments import (
    TABLE_LAYOUTS,
    assert_model_equals_table,
    attach_example_table,
    attach_table,
    create_table,
)
from tests.helpers.reference import approximate_value

PREDICTION_OPTIONS = "predict_into => 'suggested', probability_into => 'confidence'"
SELF_TRAIN_OPTION = """self_train => '{"spam": {"above": 0.9, "weight": 0.25}}'"""
WITH_PSEUDO_LABEL_QUERY = (
    "SELECT body, team, 1 AS weight FROM t UNION ALL SELECT 'cash now', 'spam', 0.25"
)


def write_and_get_prediction(db, statement):
    return db.rows(f"{statement} RETURNING suggested, confidence")[0]


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
def test_predictions_are_filled_on_insert_document_change_and_reset_to_null(db, layout):
    attach_example_table(db, layout, PREDICTION_OPTIONS)
    assert db.value("SELECT count(suggested) FROM t") == 0
    assert write_and_get_prediction(db, "INSERT INTO t (id, body) VALUES (9, 'cash')") == (
        "spam",
        approximate_value(0.75),
    )
    assert write_and_get_prediction(db, "UPDATE t SET body = 'lunch' WHERE id = 9") == (
        "ham",
        approximate_value(0.75),
    )
    assert (
        write_and_get_prediction(db, "UPDATE t SET suggested = 'manual' WHERE id = 9")[0]
        == "manual"
    )
    assert (
        write_and_get_prediction(db, "UPDATE t SET note = 'seen', body = body WHERE id = 9")[0]
        == "manual"
    )
    assert write_and_get_prediction(db, "UPDATE t SET confidence = NULL WHERE id = 9") == (
        "ham",
        approximate_value(0.75),
    )
    for unknown in ("'zebra'", "NULL"):
        assert write_and_get_prediction(db, f"UPDATE t SET body = {unknown} WHERE id = 9") == (
            None,
            None,
        )
    db.run("UPDATE t SET suggested = NULL")
    assert db.value("SELECT count(*) FROM t WHERE suggested = team") == 4


def test_row_is_scored_before_it_is_trained(db):
    attach_example_table(db, options=PREDICTION_OPTIONS)
    insert = "INSERT INTO t (body, team) VALUES ('cash', 'ham')"
    db.run("BEGIN")
    assert write_and_get_prediction(db, insert) == ("spam", approximate_value(0.75))
    assert write_and_get_prediction(db, insert)[1] < 0.75


def test_only_probability_is_filled_below_min_probability(db):
    attach_example_table(db, options=f"{PREDICTION_OPTIONS}, min_probability => 0.8")
    assert write_and_get_prediction(db, "INSERT INTO t (body) VALUES ('cash')") == (
        None,
        approximate_value(0.75),
    )
    assert write_and_get_prediction(db, "INSERT INTO t (body) VALUES ('cash cash')") == (
        "spam",
        approximate_value(0.9),
    )


@pytest.mark.parametrize(
    ("column_type", "label", "expected"),
    [
        ("integer", "7", 7),
        ("smallint", "70000", None),
        ("boolean", "true", True),
        ("boolean", "spam", None),
        ("varchar(3)", "spam", None),
        ("mood", "glad", "glad"),
        ("mood", "spam", None),
    ],
)
def test_label_invalid_for_column_type_is_written_as_null(db, column_type, label, expected):
    db.run("CREATE TYPE mood AS ENUM ('glad'); SELECT bayes.create_model('m', 'multinomial')")
    db.run("SELECT bayes.train('m', 'cash', %s::text), bayes.train('m', 'lunch', 'ham')", label)
    create_table(db, columns=f"body text, suggested {column_type}, confidence numeric(3, 2)")
    db.run(f"SELECT bayes.attach('m', 't', 'body', {PREDICTION_OPTIONS})")
    suggested, confidence = write_and_get_prediction(db, "INSERT INTO t VALUES ('cash')")
    assert (suggested, str(confidence)) == (expected, "0.67")


def attach_with_self_training(db, rows_per_label=50):
    create_table(db)
    db.run(
        """INSERT INTO t (body, team) SELECT e.* FROM generate_series(1, %s),
           (VALUES ('win cash', 'spam'), ('team lunch', 'ham')) AS e""",
        rows_per_label,
    )
    db.run("INSERT INTO t (body) VALUES ('win')")
    attach_table(db, SELF_TRAIN_OPTION)


def test_self_training_starts_when_two_labels_have_fifty_rows(db):
    attach_with_self_training(db, 49)
    for label in ("spam", "ham"):
        db.run("INSERT INTO t (body) VALUES ('cash')")
        db.run("INSERT INTO t (body, team) VALUES ('one more', %s)", label)
    assert_model_equals_table(db)
    db.run("INSERT INTO t (body) VALUES ('cash now')")
    assert_model_equals_table(db, WITH_PSEUDO_LABEL_QUERY)


def test_self_training_requires_confident_listed_label_and_unlabelled_text(db):
    attach_with_self_training(db)
    db.run("INSERT INTO t (body) VALUES ('cash lunch'), ('lunch'), ('win cash'), ('cash now')")
    assert_model_equals_table(db, WITH_PSEUDO_LABEL_QUERY)


def test_overridden_pseudo_label_is_untrained_and_not_repeated(db):
    attach_with_self_training(db)
    db.run("INSERT INTO t (id, body) VALUES (9, 'cash now')")
    db.run("UPDATE t SET team = 'ham' WHERE id = 9")
    assert_model_equals_table(db)
    db.run("INSERT INTO t (body) VALUES ('cash now')")
    db.run("UPDATE t SET team = NULL WHERE id = 9")
    assert_model_equals_table(db)


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM t WHERE id = 9",
        "UPDATE t SET body = 'zebra' WHERE id = 9",
        "TRUNCATE t",
        "SELECT bayes.rebuild('m')",
        "SELECT bayes.detach('m', 't'); SELECT bayes.attach('m', 't', 'body', 'team')",
    ],
)
def test_pseudo_label_is_untrained_with_its_row_or_rule(db, statement):
    attach_with_self_training(db)
    db.run("INSERT INTO t (id, body) VALUES (9, 'cash now')")
    assert_model_equals_table(db, WITH_PSEUDO_LABEL_QUERY)
    db.run(statement)
    assert_model_equals_table(db)


def test_no_pseudo_label_remains_for_text_replaced_by_another_trigger(db):
    attach_with_self_training(db)
    db.run(
        """CREATE FUNCTION replace_body() RETURNS trigger LANGUAGE plpgsql AS
           $$BEGIN UPDATE t SET body = 'zebra' WHERE id = new.id; RETURN NULL; END$$;
           CREATE TRIGGER replace_body AFTER INSERT ON t
               FOR EACH ROW EXECUTE FUNCTION replace_body();
           INSERT INTO t (id, body) VALUES (9, 'cash now')"""
    )
    assert_model_equals_table(db)


def test_pseudo_label_can_be_untrained_from_copy(db):
    attach_with_self_training(db)
    before = db.contents("m")
    db.run("INSERT INTO t (body) VALUES ('cash now'); SELECT bayes.copy_model('m', 'copy')")
    db.run("SELECT bayes.untrain('copy', 'cash now', 'spam')")
    assert db.contents("copy") == before


@pytest.mark.parametrize("maintenance", ["compact('m')", "decay('m', 0.5)", "prune('m', 8)"])
@pytest.mark.parametrize("assignment", ["suggested = NULL", "body = body || ' menu'"])
def test_updated_row_is_scored_without_its_own_training(db, maintenance, assignment):
    attach_example_table(db, options=PREDICTION_OPTIONS)
    db.run("INSERT INTO t (id, body, team) VALUES (9, 'zebra zebra win cash', 'ham')")
    db.run(f"SELECT bayes.{maintenance}")
    with db.connection.transaction(force_rollback=True):
        update = f"UPDATE t SET {assignment} WHERE id = 9 RETURNING body, suggested, confidence"
        ((body, *actual),) = db.rows(update)
    db.run("DELETE FROM t WHERE id = 9")
    ((label, probability),) = db.rows(
        "SELECT label, probability FROM bayes.scores('m', %s, top => 1)", body
    )
    assert actual == [label, approximate_value(probability)]


def test_row_is_scored_without_its_own_pseudo_label(db):
    attach_with_self_training(db)
    db.run("SELECT bayes.detach('m', 't')")
    attach_table(db, f"{SELF_TRAIN_OPTION}, {PREDICTION_OPTIONS}")
    _, first = write_and_get_prediction(db, "INSERT INTO t (id, body) VALUES (9, 'cash now')")
    assert_model_equals_table(db, WITH_PSEUDO_LABEL_QUERY)
    _, second = write_and_get_prediction(db, "UPDATE t SET suggested = NULL WHERE id = 9")
    assert second == approximate_value(first)
