"""DDL on an attached table never breaks its writes, and leaves no orphaned objects."""

import psycopg
import pytest

from tests.helpers.attachments import (
    INSERT_EXAMPLES,
    TABLE_LAYOUTS,
    assert_model_equals_table,
    attach_example_table,
    collect_warnings,
    list_triggers,
)
from tests.helpers.database import assert_sqlstate

OPTIONS = """only_if => 'ok', weight_column => 'weight', predict_into => 'suggested',
             probability_into => 'confidence'"""


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
def test_table_and_columns_can_be_renamed(db, layout):
    attach_example_table(db, layout, OPTIONS)
    for column in ("body", "team", "ok", "weight", "suggested", "confidence", "note"):
        db.run(f'ALTER TABLE t RENAME {column} TO "New {column}"')
    db.run("ALTER TABLE t RENAME TO u; CREATE SCHEMA s; ALTER TABLE u SET SCHEMA s")
    assert db.value("""INSERT INTO s.u VALUES (9, 'cash', 'x') RETURNING "New suggested" """)
    db.run("""UPDATE s.u SET "New team" = 'y' WHERE id = 1; DELETE FROM s.u WHERE id = 2""")
    assert_model_equals_table(db, 'SELECT "New body", "New team" FROM s.u')


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
@pytest.mark.parametrize("extra_action", ["", ", ADD team text"], ids=["dropped", "replaced"])
def test_dropping_training_column_detaches(db, layout, extra_action):
    attach_example_table(db, layout, OPTIONS)
    before, warnings = db.contents("m"), collect_warnings(db)
    with pytest.raises(psycopg.errors.DependentObjectsStillExist):
        db.run("ALTER TABLE t DROP team")
    db.run(f"ALTER TABLE t DROP team CASCADE {extra_action}")
    assert list_triggers(db) == db.rows("TABLE bayes.attachments") == []
    db.run("DELETE FROM t")
    assert len(warnings) == 1
    assert db.contents("m") == before


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
@pytest.mark.parametrize("extra_action", ["", ", ADD suggested text"], ids=["dropped", "replaced"])
def test_dropping_prediction_column_stops_only_its_predictions(db, layout, extra_action):
    attach_example_table(db, layout, f"{OPTIONS}, min_probability => 0.6")
    db.run(f"ALTER TABLE t DROP suggested CASCADE {extra_action}")
    assert db.value("SELECT predict_into FROM bayes.attachments") is None
    assert db.value("UPDATE t SET confidence = NULL RETURNING confidence") > 0.5
    db.run(f"ALTER TABLE t DROP confidence CASCADE, DROP note; {INSERT_EXAMPLES}")
    assert_model_equals_table(db)


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
def test_dropping_table_leaves_only_manual_training(db, layout):
    attach_example_table(db, layout, OPTIONS)
    warnings = collect_warnings(db)
    db.run("CREATE TABLE backup AS TABLE t; DROP TABLE t")
    assert warnings == ['dropped table public.t was attached to model "m"']
    assert db.rows("TABLE bayes.attachments") == []
    assert_model_equals_table(db, "SELECT body, team FROM backup")
    assert db.value("SELECT bayes.untrain_from('m', 'SELECT body, team FROM backup')") == 4
    db.run("SELECT bayes.drop_model('m')")
    assert db.rows("TABLE bayes._attachments") == []


def test_column_renamed_by_alter_view_is_tracked(db):
    attach_example_table(db)
    db.run("ALTER VIEW t RENAME body TO words; DELETE FROM t WHERE id = 1")
    assert_model_equals_table(db, "SELECT words, team FROM t")


def test_ddl_that_could_reject_predictions_is_rejected(db):
    attach_example_table(db, "partitioned", OPTIONS)
    db.run("UPDATE t SET suggested = id")
    for statement in (
        "ALTER TABLE t ALTER suggested SET NOT NULL",
        "ALTER TABLE t1 ADD CHECK (confidence > 0)",
        "ALTER TABLE t0 ADD CHECK (to_jsonb(t0) ->> 'suggested' <> 'none')",
        "CREATE UNIQUE INDEX ON t2 (suggested)",
        "ALTER TABLE t ADD uppercased text GENERATED ALWAYS AS (upper(suggested)) STORED NOT NULL",
        "CREATE TABLE t3 PARTITION OF t FOR VALUES IN (3) PARTITION BY LIST (suggested)",
    ):
        with assert_sqlstate("22023", "cannot take predictions"):
            db.run(statement)
    db.run("CREATE INDEX ON t (suggested)")


def test_altering_one_partition_does_not_wait_for_another(db):
    attach_example_table(db, "partitioned", OPTIONS)
    db.session().run("BEGIN; ALTER TABLE ONLY t0 ADD PRIMARY KEY (id)")
    db.run("SET lock_timeout = '1ms'; ALTER TABLE ONLY t1 ADD PRIMARY KEY (id)")


def test_triggers_follow_added_and_removed_partitions(db):
    attach_example_table(db, "partitioned", OPTIONS)
    before = list_triggers(db)
    db.run(
        """CREATE TABLE more PARTITION OF t FOR VALUES IN (3, 4) PARTITION BY LIST (part);
           CREATE TABLE t3 PARTITION OF more FOR VALUES IN (3);
           CREATE TABLE t4 (extra int, LIKE t); ALTER TABLE t4 DROP extra;
           ALTER TABLE more ATTACH PARTITION t4 FOR VALUES IN (4)"""
    )
    for part in (3, 4):
        insert = f"INSERT INTO t{part} VALUES (9, 'cash', 'new', {part}, true, 1)"
        assert db.value(f"{insert} RETURNING suggested") == "spam"
        assert_model_equals_table(db)
        db.run(f"TRUNCATE t{part}")
        assert_model_equals_table(db)
    db.run("DROP TABLE t3; ALTER TABLE t DETACH PARTITION more")
    assert list_triggers(db) == before


def test_attached_table_can_become_partition_and_be_detached_again(db):
    attach_example_table(db)
    db.run(
        """CREATE TABLE parent_table (LIKE t) PARTITION BY LIST (part);
           ALTER TABLE parent_table ATTACH PARTITION t FOR VALUES IN (0, 1, 2);
           INSERT INTO parent_table TABLE t; DELETE FROM parent_table WHERE id = 1;
           ALTER TABLE parent_table RENAME team TO category"""
    )
    assert_model_equals_table(db, "SELECT body, category FROM t")
    db.run("ALTER TABLE parent_table DETACH PARTITION t CONCURRENTLY")
    db.run("DELETE FROM t WHERE id = 2")
    assert_model_equals_table(db, "SELECT body, category FROM t")
