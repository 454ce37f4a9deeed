"""The calls that rewrite a model let writers go on, miss no row, and are atomic."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest

from tests.helpers.attachments import (
    TABLE_LAYOUTS,
    assert_model_equals_table,
    attach_example_table,
    attach_table,
    create_table,
    list_problems,
    list_triggers,
    run_until_blocked,
    wait_until,
)
from tests.helpers.database import assert_sqlstate
from tests.helpers.writers import ISOLATION_LEVELS, run_writers, wait_for_transactions

CALLS = {
    "attach": "attach('m', 't', 'body', 'team')",
    "rebuild": "rebuild('m', alpha => 2)",
    "tune": "tune('m')",
    "prune": "prune('m', 3)",
    "replace_model": "replace_model('m', 'source')",
    "merge_model": "merge_model('m', 'source')",
}
LOCKING_CALLS = [name for name in CALLS if name != "merge_model"]
INSERT_ROWS = """INSERT INTO t (id, body, team, part)
    SELECT n * 1000000, concat('word', mod(n, 2), ' word', mod(n, 97)),
           chr(97 + mod(n, 2)), mod(n, 3)
    FROM generate_series(1, 300) AS n"""
WRITES = """INSERT INTO t (id, body, team, part) VALUES (1, 'new row', 'a', 1);
    UPDATE t SET team = 'c', part = 2 WHERE id = 3000000;
    UPDATE t SET note = 'seen' WHERE id < 9000000;
    UPDATE t SET body = body || ' edited' WHERE id = 4000000; DELETE FROM t WHERE id = 5000000"""
PRIVATE_TABLES = "_models _attachments _counts _pending _ledger _compaction_state _retained_tokens"


def prepare_call(db, name, layout="plain"):
    create_table(db, layout)
    db.run(f"{INSERT_ROWS}; CREATE INDEX ON t (id)")
    db.run("SELECT bayes.create_model(n, 'multinomial') FROM unnest('{m,source}'::text[]) AS n")
    db.run("SELECT bayes.train('source', 'merged text', 'a')")
    if name != "attach":
        attach_table(db)
    db.run(
        """CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(7); RETURN NULL; END'"""
    )
    for table in ("_ledger", "_counts", "_retired_ids"):
        db.run(
            f"""CREATE TRIGGER pause AFTER INSERT ON bayes.{table}
                WHEN (current_query() ~ 'paused{table}') EXECUTE FUNCTION pause()"""
        )
    return f"SELECT bayes.{CALLS[name]}"


def assert_counts_are_exact(db, name):
    """check_model compares an unpruned model's counts with those of training from scratch."""
    if name == "merge_model":
        db.run("SELECT bayes.untrain('m', 'merged text', 'a')")
    assert list_problems(db) == []
    if name not in ("tune", "prune"):
        assert_model_equals_table(db)
    db.run("DELETE FROM t; SELECT bayes.compact('m')")
    assert db.contents("m") == ([], [])
    assert db.rows("SELECT label FROM bayes._ledger") == [("a",)]


def read_stored_state(db):
    tables = [
        sorted(db.rows(f"SELECT r::text FROM bayes.{n} AS r")) for n in PRIVATE_TABLES.split()
    ]
    return tables, list_triggers(db)


@contextmanager
def pause_call(db, statement, table):
    """Run `statement`, and pause it during the block at its first write to a private table."""
    db.run("SELECT pg_advisory_lock(7)")
    with run_until_blocked(db, f"{statement} AS paused{table}") as pid_and_future:
        try:
            yield pid_and_future
        finally:
            db.run("SELECT pg_advisory_unlock(7)")


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
def test_writes_during_call_do_not_wait_and_are_counted_once(db, name, layout):
    statement = prepare_call(db, name, layout)
    writer, straddler = db.session(), db.session()
    straddler.run("BEGIN; SAVEPOINT s; UPDATE t SET team = 'd' WHERE id = 20000000; RELEASE s")
    with pause_call(db, statement, "_ledger") as (_, future):
        writer.run(f"SET lock_timeout = '1ms'; {WRITES}")
        writer.run("BEGIN; DELETE FROM t WHERE id > 30000000; ROLLBACK")
        # Updating a row that another transaction has locked leaves a multixact id in its xmax.
        straddler.run("SELECT FROM t WHERE id = 21000000 FOR KEY SHARE")
        writer.run("UPDATE t SET body = 'shared' WHERE id = 21000000")
        straddler.run("COMMIT")
    future.result()
    assert_counts_are_exact(db, name)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("level", ISOLATION_LEVELS)
def test_call_among_concurrent_writers_misses_no_row(db, name, level):
    layout = TABLE_LAYOUTS[(len(name) + len(level)) % 2]
    statement = prepare_call(db, name, layout)
    with run_writers(db, 3, level) as outcomes:
        wait_for_transactions(db)
        db.run(statement)
        wait_for_transactions(db)
    assert set(outcomes) <= {
        "COMMIT",
        "ROLLBACK",
        *([] if level == "READ COMMITTED" else ["40001"]),
    }
    assert_counts_are_exact(db, name)


@pytest.mark.parametrize("name", LOCKING_CALLS)
def test_call_behind_open_transaction_lets_other_writers_pass(db, name):
    statement = prepare_call(db, name)
    blocker = db.session()
    blocker.run("BEGIN; DELETE FROM t WHERE id = 20000000")
    with run_until_blocked(db, statement) as (_, future):
        db.run(f"SET lock_timeout = '20s'; {WRITES}")
        assert not future.done()
        blocker.run("COMMIT")
        future.result()
    assert_counts_are_exact(db, name)


@pytest.mark.parametrize(
    ("name", "table"),
    [
        *((name, table) for name in CALLS for table in ("_ledger", "_counts")),
        *((name, "_retired_ids") for name in LOCKING_CALLS if name != "attach"),
    ],
)
def test_terminated_call_leaves_nothing_behind(db, name, table):
    statement = prepare_call(db, name)
    before = read_stored_state(db)
    with pause_call(db, statement, table) as (pid, future):
        db.run("SELECT pg_terminate_backend(%s, 30000)", pid)
    assert isinstance(future.exception(), psycopg.OperationalError)
    assert read_stored_state(db) == before
    db.run(f"{WRITES}; {statement}")
    assert_counts_are_exact(db, name)


def test_lock_timeout_ends_call_and_keeps_model(db):
    statement = prepare_call(db, "rebuild")
    before = read_stored_state(db)
    db.session().run("BEGIN; LOCK t IN ROW EXCLUSIVE MODE")
    with pytest.raises(psycopg.errors.LockNotAvailable):
        db.run(f"SET lock_timeout = '200ms'; {statement}")
    assert read_stored_state(db) == before


def test_call_yields_to_writer_that_waits_for_it(db):
    statement = prepare_call(db, "rebuild")
    application = db.session()
    application.run(f"SET deadlock_timeout = '30s'; BEGIN; {WRITES}")
    with ThreadPoolExecutor(1) as pool, pause_call(db, statement, "_ledger") as (_, future):
        truncation = pool.submit(application.run, "TRUNCATE t; COMMIT")
        wait_until(db, "pg_blocking_pids(%s) <> '{}'", application.connection.info.backend_pid)
    with pytest.raises(psycopg.errors.DeadlockDetected):
        future.result()
    truncation.result()
    assert db.contents("m") == ([], [])


def test_manual_training_during_rebuild_is_not_lost(db):
    with pause_call(db, prepare_call(db, "rebuild"), "_ledger") as (_, future):
        db.run("SELECT bayes.train('m', 'manual text', 'a')")
    with assert_sqlstate("55000", "would lose 1 "):
        future.result()
    db.run("SELECT bayes.untrain('m', 'manual text', 'a')")
    assert_counts_are_exact(db, "rebuild")


def test_manual_training_during_prune_is_kept(db):
    with pause_call(db, prepare_call(db, "prune"), "_ledger") as (_, future):
        db.run("SELECT bayes.train('m', 'manual text', 'a')")
    future.result()
    db.run("SELECT bayes.untrain('m', 'manual text', 'a')")
    assert_counts_are_exact(db, "prune")


def test_manager_that_cannot_read_table_can_prune(db):
    attach_example_table(db)
    role = db.role()
    db.run("SELECT bayes.grant_model('m', %s, 'manage')", role)
    assert db.session(role).value("SELECT bayes.prune('m', 2)") == 6
    assert db.rows("SELECT role FROM bayes.grants") == [(role,)]


def test_decay_during_rebuild_applies_to_rebuilt_model(db):
    other = db.session()
    with ThreadPoolExecutor(1) as pool, pause_call(db, prepare_call(db, "rebuild"), "_ledger"):
        decay = pool.submit(other.run, "SELECT bayes.decay('m', 0.5)")
        wait_until(db, "pg_blocking_pids(%s) <> '{}'", other.connection.info.backend_pid)
    decay.result()
    assert db.rows("SELECT alpha, documents FROM bayes.models WHERE model = 'm'") == [(2, 150)]


def test_old_records_left_for_waiting_writer_are_deleted_by_compaction(db):
    statement = prepare_call(db, "rebuild")
    db.run("INSERT INTO t (body, team) SELECT 'word' || n, 'a' FROM generate_series(1, 5000) AS n")
    writer = db.session()
    with ThreadPoolExecutor(1) as pool, pause_call(db, statement, "_retired_ids"):
        write = pool.submit(writer.run, "UPDATE t SET note = 'seen' WHERE id = 1000000")
        wait_until(db, "pg_blocking_pids(%s) <> '{}'", writer.connection.info.backend_pid)
    write.result()
    assert db.value("SELECT count(*) FROM bayes._ledger") > 5301
    assert_counts_are_exact(db, "rebuild")
