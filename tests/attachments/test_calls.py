"""Valid and invalid calls of `attach` and `detach`."""

import pytest

from tests.helpers.attachments import (
    INSERT_EXAMPLES,
    TABLE_LAYOUTS,
    assert_model_equals_table,
    attach_example_table,
    attach_table,
    create_table,
    list_triggers,
)
from tests.helpers.database import assert_sqlstate

BASE_ARGUMENTS = "'t', 'body', 'team', "
ERRORS_BY_ARGUMENTS = {
    "NULL, 'body', 'team'": "not a table",
    "'v', 'body', 'team'": "not a table",
    "'temporary', 'body', 'team'": "temporary",
    "'parent_table', 'body', 'team'": "inheritance",
    "'bayes._ledger', 'label', 'model_id'": "system table",
    "'t'": "needs a doc_column",
    "'t', 'body'": "needs a label_column",
    "'t', 'Body', 'team'": 'no column "Body"',
    "'t', 'body', 'ctid'": 'no column "ctid"',
    "'t', 'id', 'team'": "cannot be of type integer",
    "'t', 'body', 'confidence'": "cannot be of type double",
    "'t', 'body', 'body'": "part of the document",
    "'t', 'body', only_if => 'ok', predict_into => 'note'": "need a label_column",
    "'t', 'computed', 'team', predict_into => 'note'": "generated",
    "'partitioned', 'body', 'team', predict_into => 'note'": "partition key",
    BASE_ARGUMENTS + "only_if => 'note'": "cannot be of type text",
    BASE_ARGUMENTS + "weight_column => 'note'": "cannot be of type text",
    BASE_ARGUMENTS + "probability_into => 'id'": "cannot be of type integer",
    BASE_ARGUMENTS + "predict_into => 'team'": "another use",
    BASE_ARGUMENTS + "predict_into => 'required'": "NOT NULL",
    BASE_ARGUMENTS + "predict_into => 'computed'": "generated",
    BASE_ARGUMENTS + "predict_into => 'typed'": "domain",
    BASE_ARGUMENTS + "predict_into => 'checked'": "constraint",
    BASE_ARGUMENTS + "predict_into => 'suggested'": "unique index",
    BASE_ARGUMENTS + "min_probability => 0.5": "needs predict_into",
    BASE_ARGUMENTS + "predict_into => 'note', min_probability => 'NaN'": "from 0 to 1",
    **{
        f"{BASE_ARGUMENTS}self_train => '{rules}'": "self_train cannot be"
        for rules in (
            "[]",
            "{}",
            '{"a": 1}',
            '{"a": {"above": 0.9}}',
            '{"a": {"above": 1, "weight": 1}}',
            '{"a": {"above": "0.9", "weight": 1}}',
            '{"a": {"above": [0.9], "weight": 1}}',
            '{"a": {"above": 0.9, "weight": 1, "wait": 1}}',
        )
    },
}


def test_invalid_attach_fails_with_hint_and_changes_nothing(db):
    create_table(db)
    db.run(
        """SELECT bayes.create_model('m'); CREATE DOMAIN word AS text; CREATE VIEW v AS TABLE t;
           ALTER TABLE t ADD required text NOT NULL, ADD typed word,
               ADD checked text CHECK (checked <> ''),
               ADD computed text GENERATED ALWAYS AS (body) STORED;
           CREATE UNIQUE INDEX ON t (lower(suggested)); CREATE TEMP TABLE temporary (LIKE t);
           CREATE TABLE parent_table (LIKE t); CREATE TABLE child_table () INHERITS (parent_table);
           CREATE TABLE partitioned (LIKE t) PARTITION BY LIST (note)"""
    )
    for arguments, message in ERRORS_BY_ARGUMENTS.items():
        with assert_sqlstate("22023", message):
            db.run(f"SELECT bayes.attach('m', {arguments})")
    with assert_sqlstate("42704"):
        db.run("SELECT bayes.attach('missing', 't', 'body', 'team')")
    with assert_sqlstate("55000", "not attached"):
        db.run("SELECT bayes.detach('m', 't')")
    assert list_triggers(db) == db.rows("TABLE bayes.attachments") == []


def test_rows_and_prediction_columns_belong_to_one_attachment(db):
    attach_example_table(db, "partitioned", "predict_into => 'suggested'")
    for table in ("t", "t1"):
        with assert_sqlstate("42710", "already attached"):
            attach_table(db, table=table)
    with assert_sqlstate("22023", "another uses"):
        attach_table(db, "predict_into => 'suggested'", "other")
    with assert_sqlstate("55000", "is attached", "cascade"):
        db.run("SELECT bayes.drop_model('m')")
    attach_table(db, "if_not_exists => true")
    assert_model_equals_table(db)


def test_attach_detach_and_rebuild_require_read_committed(db):
    attach_example_table(db)
    db.run("SET default_transaction_isolation = 'repeatable read'")
    for call in ("attach('m', 't', 'body', 'team')", "detach('m', 't')", "rebuild('m')"):
        with assert_sqlstate("55000", "READ COMMITTED"):
            db.run(f"SELECT bayes.{call}")


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
def test_detach_keeps_rows_as_manual_training_unless_forget_is_set(db, layout):
    attach_example_table(db, layout, "predict_into => 'suggested'")
    with assert_sqlstate("P0002"):
        db.run("SELECT bayes.untrain('m', 'cash prize', 'spam')")
    db.run("SELECT bayes.detach('m', 't')")
    assert list_triggers(db) == db.rows("TABLE bayes.attachments") == []
    db.run("SELECT bayes.untrain('m', 'cash prize', 'spam')")
    assert_model_equals_table(db, "SELECT body, team FROM t WHERE id <> 2")
    attach_table(db)
    assert_model_equals_table(db)
    db.run("SELECT bayes.detach('m', 't', forget => true)")
    assert db.contents("m") == ([], [])


@pytest.mark.parametrize(
    ("change", "options", "query"),
    [
        (INSERT_EXAMPLES, "", "SELECT body, team FROM t"),
        ("UPDATE t SET team = nullif('ham', team)", "", "SELECT body, team FROM t"),
        (
            "UPDATE t SET weight = 2",
            "weight_column => 'weight'",
            "SELECT body, team, weight FROM t",
        ),
        ("UPDATE t SET ok = id < 3", "only_if => 'ok'", "SELECT body, team FROM t WHERE ok"),
    ],
    ids=["more rows", "other labels", "weights", "only_if"],
)
def test_reattaching_counts_no_row_twice(db, change, options, query):
    attach_example_table(db)
    db.run(f"SELECT bayes.detach('m', 't'); {change}")
    attach_table(db, options)
    assert_model_equals_table(db, query)


def test_attach_and_detach_work_without_standard_conforming_strings(db):
    db.run("SET standard_conforming_strings = off")
    attach_example_table(db)
    db.run("SELECT bayes.detach('m', 't')")
    assert list_triggers(db) == []


def test_client_has_method_for_each_attachment_call(db, bayes):
    db.run('CREATE TABLE "My Tickets" ("The Body" text, "team%s" text, "it\'s" text)')
    db.run("""INSERT INTO "My Tickets" VALUES ('cash', 'spam'), ('lunch', 'ham')""")
    model = bayes.create_model("it's 100%s")
    rules = {"spam": {"above": 0.9, "weight": 0.1}}
    model.attach('"My Tickets"', "The Body", "team%s", predict_into="it's", self_train=rules)
    (row,) = model.attachments()
    assert (row["source"], row["predict_into"], row["self_train"]) == (
        '"My Tickets"',
        "it's",
        rules,
    )
    assert db.rows("""INSERT INTO "My Tickets" VALUES ('cash') RETURNING *""")[0][2] == "spam"
    model.rebuild(algorithm="multinomial", tokenizer={"type": "words"})
    assert model.probability("cash", "spam") == pytest.approx(2 / 3)
    assert model.check_model() == []
    model.detach('"My Tickets"', forget=True)
    assert model.attachments() == []
    assert db.contents(model.name) == ([], [])
