"""Maintenance while other sessions train, write to an attached table, and score."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import psycopg
import pytest

from tests.helpers.attachments import (
    TABLE_LAYOUTS,
    attach_example_table,
    list_problems,
    run_until_blocked,
)
from tests.helpers.maintenance import call_function
from tests.helpers.reference import approximate_value

MAINTENANCE_CALLS = [
    "decay('m', 0.9)",
    "prune('m', 5)",
    # Enough decay to force a rescaling of the stored counts.
    "decay('m', 1e-20), bayes.train('m', 'cash', 'spam') FROM generate_series(1, 11)",
    "copy_model('m', 'copy')",
    "replace_model('m', 'copy', force => true)",
    "drop_model('copy')",
    "rename_model('m', 'renamed'), bayes.rename_model('renamed', 'm')",
    "rebuild('m', force => true)",
]


def write_rows(session, iteration):
    session.run(
        "INSERT INTO t (id, body, team) VALUES (%s, %s, 'ham')", iteration, f"lunch w{iteration}"
    )
    session.run("DELETE FROM t WHERE id = %s AND id > 4", iteration - 6)


def train_and_untrain(session, iteration):
    with session.connection.transaction():
        call_function(session, "train", "m", f"cash w{iteration}", "spam")
        call_function(session, "untrain", "m", f"cash w{iteration}", "spam")


def score_document(session, _iteration):
    assert session.value(
        "SELECT sum(probability) FROM bayes.scores('m', 'cash w7')"
    ) == approximate_value(1)


def run_with_workers(db, workers, statements):
    """Run each statement after every worker has completed another iteration. Propagate errors."""
    stop, progress_events = threading.Event(), [threading.Event() for _ in workers]

    def run_worker(worker, session, progress_event):
        for iteration in count(10):
            worker(session, iteration)
            progress_event.set()
            if stop.is_set():
                return

    with ThreadPoolExecutor(len(workers)) as pool:
        sessions = [db.session() for _ in workers]
        futures = [
            pool.submit(run_worker, *job)
            for job in zip(workers, sessions, progress_events, strict=True)
        ]
        try:
            for statement in statements:
                for progress_event, future in zip(progress_events, futures, strict=True):
                    while not (progress_event.wait(0.05) or future.done()):
                        pass
                    progress_event.clear()
                db.run(statement)
        finally:
            stop.set()
    for future in futures:
        future.result()


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
def test_maintenance_fails_no_session_and_loses_no_training(db, layout):
    attach_example_table(db, layout, "predict_into => 'suggested'")
    calls = [*MAINTENANCE_CALLS * 3, *MAINTENANCE_CALLS[:2] * 5]
    run_with_workers(
        db,
        [write_rows, train_and_untrain, score_document],
        [f"SELECT bayes.{sql_call}" for sql_call in calls],
    )
    assert list_problems(db) == []
    assert db.value("SELECT min(count) > 0 FROM bayes.tokens")
    db.run("DELETE FROM t")
    assert db.contents("m") == ([], [])


def test_model_dropped_while_in_use_leaves_no_rows(db):
    def train_if_exists(session, iteration):
        try:
            call_function(session, "train", "m", f"cash w{iteration}", "spam")
            call_function(session, "classify", "m", "cash")
        except psycopg.errors.UndefinedObject:
            pass

    attach_example_table(db, options="predict_into => 'suggested'")
    drop = "SELECT bayes.drop_model('m', cascade => true)"
    recreate = "SELECT bayes.create_model('m'), bayes.attach('m', 't', 'body', 'team')"
    run_with_workers(db, [write_rows, train_if_exists], [drop, recreate] * 8 + [drop])
    for table in ("_counts", "_pending", "_ledger", "_compaction_state"):
        assert db.rows(f"TABLE bayes.{table}") == []


def test_row_written_during_prune_counts_as_later_training(db):
    attach_example_table(db)
    writer = db.session()
    writer.run("BEGIN; INSERT INTO t (id, body, team) VALUES (9, repeat('zebra ', 9), 'ham')")
    with run_until_blocked(db, "SELECT bayes.prune('m', 1)") as (_, future):
        assert call_function(db, "classify", "m", "cash") == "spam"
        writer.run("COMMIT")
        future.result()
    assert db.contents("m")[1] == [("cash", "spam", 2), ("zebra", "ham", 9)]
    db.run("DELETE FROM t")
    assert db.contents("m") == ([], [])


def test_decay_does_not_rescale_concurrently_rebuilt_model(db):
    attach_example_table(db)
    db.run("SELECT bayes.decay('m', 1e-20) FROM generate_series(1, 10)")
    other = db.session()
    other.run("BEGIN; SELECT bayes.rebuild('m', force => true)")
    with run_until_blocked(db, "SELECT bayes.decay('m', 0.5)") as (_, future):
        other.run("COMMIT")
        future.result()
    assert db.contents("m")[0] == [("ham", 1), ("spam", 1)]
    db.run("DELETE FROM t")
    assert db.contents("m") == ([], [])


def test_writer_with_snapshot_from_before_prune_keeps_counts_exact(db):
    attach_example_table(db)
    for statement in (
        "INSERT INTO t (id, body, team) VALUES (9, 'cash', 'ham')",
        "DELETE FROM t WHERE id = 1",
    ):
        call_function(db, "train", "m", "many more words", "ham")
        writer = db.session()
        writer.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        call_function(db, "prune", "m", 2)
        try:
            writer.run(statement + "; COMMIT")
        except psycopg.errors.SerializationFailure:
            writer.run("ROLLBACK")
            writer.run(statement)
    db.run("DELETE FROM t")
    call_function(
        db, "untrain_from", "m", "SELECT 'many more words', 'ham' FROM generate_series(1, 2)"
    )
    assert db.contents("m") == ([], [])
