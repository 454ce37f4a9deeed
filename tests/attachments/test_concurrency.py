"""Writers of an attached table, concurrent with each other, with maintenance and with crashes.

PG_BAYES_STRESS_SECONDS sets how long the clients write at each isolation level.
"""

import os
import signal
import time

import psycopg
import pytest

from pg_bayes.installation.installer import install
from pg_bayes.server import run_temporary_server
from tests.helpers.attachments import (
    TABLE_LAYOUTS,
    assert_model_equals_table,
    attach_example_table,
    attach_table,
    list_triggers,
    run_until_blocked,
)
from tests.helpers.database import Database, assert_sqlstate
from tests.helpers.writers import ISOLATION_LEVELS, run_writers, wait_for_transactions

STRESS_SECONDS = float(os.environ.get("PG_BAYES_STRESS_SECONDS", "2"))


@pytest.mark.parametrize("level", ISOLATION_LEVELS)
def test_concurrent_writers_leave_model_equal_to_table(db, level):
    attach_example_table(db, options="predict_into => 'suggested'")
    db.run("CREATE INDEX ON t (id)")
    with run_writers(db, 8, level) as outcomes:
        deadline = time.monotonic() + STRESS_SECONDS
        while time.monotonic() < deadline:
            time.sleep(0.5)
            if level == "SERIALIZABLE":
                db.run("SELECT bayes.compact('m')")
            assert db.rows("SELECT * FROM bayes.check_model('m')") == []
    print(level, dict(outcomes))
    assert outcomes["COMMIT"]
    allowed = {"COMMIT", "ROLLBACK"} | (set() if level == "READ COMMITTED" else {"40001"})
    assert set(outcomes) <= allowed
    assert_model_equals_table(db)


def test_transactions_with_same_tokens_in_opposite_order_do_not_block(db):
    attach_example_table(db)
    first, second = db.session(), db.session()
    for session in (first, second):
        session.run("SET lock_timeout = '1ms'; BEGIN")
    for session, word in ((first, "up"), (second, "down"), (first, "down"), (second, "up")):
        session.run("INSERT INTO t (body, team) VALUES (%s, 'new')", word)
        session.run("SELECT bayes.compact('m')")
    first.run("COMMIT")
    second.run("COMMIT")
    assert db.value("SELECT count(*) FROM t") == 8
    assert_model_equals_table(db)


def test_maintenance_fails_no_writer_of_two_tables(db):
    attach_example_table(db)
    db.run("CREATE TABLE u (LIKE t); SET deadlock_timeout = '200ms'")
    attach_table(db, table="u")
    with run_writers(db, 2, tables=("t", "u")) as outcomes:
        for step in ("rebuild('m')", "detach('m', 'u', true)", "attach('m', 'u', 'body', 'team')"):
            wait_for_transactions(db)
            db.run(f"SELECT bayes.{step}")
        wait_for_transactions(db)
        assert db.rows("SELECT * FROM bayes.check_model('m')") == []
        db.run("SELECT bayes.drop_model('m', cascade => true)")
        wait_for_transactions(db)
    assert set(outcomes) <= {"COMMIT", "ROLLBACK"}
    assert list_triggers(db) == []
    assert db.value("SELECT count(*) FROM bayes._ledger") == 0


@pytest.mark.parametrize(
    ("call", "first"),
    [
        ("rebuild('m')", "u"),
        ("drop_model('m', cascade => true)", "u"),
        ("rebuild('m')", "t1"),
        ("drop_model('m', cascade => true)", "t1"),
        ("detach('m', 't')", "t1"),
        ("attach('other', 't', 'body', 'team')", "t1"),
    ],
)
def test_writer_with_different_lock_order_is_not_deadlock_victim(db, call, first):
    attach_example_table(db, "partitioned")
    db.run("CREATE TABLE u (LIKE t); SELECT bayes.create_model('other')")
    attach_table(db, table="u")
    application = db.session()
    # Only a session's first write to a partition reads the parent tables.
    application.run("INSERT INTO t1 (body, team, part) VALUES ('zero', 'ham', 1)")
    application.run(f"BEGIN; INSERT INTO {first} (body, team, part) VALUES ('one', 'ham', 1)")
    with run_until_blocked(db, f"SELECT bayes.{call}") as (_, maintenance):
        try:
            application.run("INSERT INTO t (body, team) VALUES ('two', 'ham')")
        finally:
            application.run("COMMIT")
        maintenance.result()
    assert db.value("SELECT count(*) FROM t WHERE body = 'two'") == 1


@pytest.mark.parametrize("level", ISOLATION_LEVELS[1:])
@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
@pytest.mark.parametrize("call", ["attach('late', 't', 'body', 'team')", "rebuild('m')"])
def test_writer_with_snapshot_from_before_maintenance_must_retry(db, level, layout, call):
    attach_example_table(db, layout)
    db.run("SELECT bayes.create_model('late')")
    stale_session = db.session()
    stale_session.run(f"BEGIN ISOLATION LEVEL {level}; SELECT 1")
    db.run(f"SELECT bayes.{call}")
    with pytest.raises(psycopg.errors.SerializationFailure):
        stale_session.run("DELETE FROM t")


def test_truncate_with_old_snapshot_must_retry(db):
    attach_example_table(db)
    stale_session = db.session()
    stale_session.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    db.run("INSERT INTO t (body, team) VALUES ('unseen', 'ham')")
    with assert_sqlstate("40001"):
        stale_session.run("TRUNCATE t")


def test_backend_terminated_during_compaction_loses_nothing(db):
    attach_example_table(db)
    db.run("SELECT bayes.compact('m')")
    db.run("INSERT INTO t (body, team) VALUES ('cash for lunch', 'ham')")
    lock_holder = db.session()
    # Compaction has already deleted the pending deltas when it blocks on writing the counts.
    lock_holder.run("BEGIN; LOCK bayes._counts IN SHARE MODE")
    bulk_insert = (
        "INSERT INTO t (body, team) SELECT 'word' || n, 'spam' FROM generate_series(1, 200) n"
    )
    with run_until_blocked(db, bulk_insert) as (pid, future):
        db.run("SELECT pg_terminate_backend(%s, 30000)", pid)
        assert isinstance(future.exception(), psycopg.OperationalError)
    lock_holder.run("ROLLBACK")
    assert_model_equals_table(db)
    db.run(bulk_insert)
    assert db.value("SELECT pending FROM bayes.models") == 0
    assert_model_equals_table(db)


def test_model_equals_table_after_immediate_shutdown():
    with run_temporary_server() as server:
        with Database(server, "postgres") as db:
            install(db.connection)
            attach_example_table(db)
            with run_writers(db, 4):
                wait_for_transactions(db, 1000)
                server.stop(signal.SIGQUIT)
        server.start()
        assert "automatic recovery" in server.log.read_text()
        with Database(server, "postgres") as db:
            assert_model_equals_table(db)
            with run_writers(db, 2):
                wait_for_transactions(db, 200)
            assert_model_equals_table(db)


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
def test_truncate_ignores_unrelated_commits_since_snapshot(db, layout):
    attach_example_table(db, layout)
    db.run("CREATE TABLE u (LIKE t)")
    attach_table(db, model="other", table="u")
    session = db.session()
    session.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    db.run("INSERT INTO u TABLE t")
    session.run("TRUNCATE t; COMMIT")
    assert db.contents("m") == ([], [])


def test_truncate_must_retry_after_unseen_rows_were_compacted(db):
    attach_example_table(db)
    session = db.session()
    session.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    db.run("INSERT INTO t (body, team) SELECT 'unseen', 'ham' FROM generate_series(1, 200)")
    with pytest.raises(psycopg.errors.SerializationFailure):
        session.run("TRUNCATE t")


def test_dropping_model_blocks_no_trainer_of_another(db):
    db.run("SELECT bayes.create_model('m'), setval('bayes._model_ids', 1024)")
    db.run("SELECT bayes.create_model('other')")
    db.session().run("BEGIN; SELECT bayes.drop_model('m')")
    db.run("SET lock_timeout = '1ms'; SELECT bayes.train('other', 'cash', 'spam')")


@pytest.mark.parametrize(
    ("held_call", "blocked_call"),
    [
        ("train(n::text, 'a', 'b')", "drop_model('99')"),
        ("drop_model(n::text)", "train('99', 'a', 'b')"),
    ],
)
def test_transaction_on_many_models_still_excludes_conflicting_calls(db, held_call, blocked_call):
    db.run("SELECT bayes.create_model(n::text) FROM generate_series(1, 100) AS n")
    db.session().run(f"BEGIN; SELECT bayes.{held_call} FROM generate_series(1, 100) AS n")
    with pytest.raises(psycopg.errors.LockNotAvailable):
        db.run(f"SET lock_timeout = '10ms'; SELECT bayes.{blocked_call}")
