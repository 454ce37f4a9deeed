"""Clients that write to attached tables concurrently."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg

from tests.helpers.attachments import wait_until

ISOLATION_LEVELS = ("READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE")
TEXTS = ("red fish", "blue fish", "fish red", "one two fish")
# Skipping locked rows keeps the clients from deadlocking on their own.
ROW_FILTER = "id IN (SELECT id FROM {} WHERE id >= %s ORDER BY id LIMIT 2 FOR UPDATE SKIP LOCKED)"


def run_random_write(session, rng, tables):
    table = rng.choice(tables)
    row_filter = ROW_FILTER.format(table)
    text = rng.choice(TEXTS)
    label = rng.choice("ab") if rng.random() < 0.95 else f"new {rng.randrange(500)}"
    row_id = rng.randrange(2**31)
    draw = rng.random()
    if draw < 0.45:
        session.run(
            f"INSERT INTO {table} (id, body, team) VALUES (%s, %s, %s)", row_id, text, label
        )
    elif draw < 0.65:
        session.run(f"UPDATE {table} SET team = %s WHERE {row_filter}", label, row_id)
    elif draw < 0.75:
        session.run(f"UPDATE {table} SET body = %s WHERE {row_filter}", text, row_id)
    else:
        session.run(f"DELETE FROM {table} WHERE {row_filter}", row_id)


def write_until_stopped(session, seed, level, tables, stop):
    rng = random.Random(seed)
    outcomes = Counter()
    while not stop.is_set():
        try:
            session.run(f"BEGIN ISOLATION LEVEL {level}")
            for _ in range(rng.randint(1, 4)):
                session.run("SAVEPOINT s")
                run_random_write(session, rng, tables)
                if rng.random() < 0.05:
                    session.run("ROLLBACK TO s")
            end_command = "COMMIT" if rng.random() < 0.9 else "ROLLBACK"
            session.run(end_command)
            outcomes[end_command] += 1
        except psycopg.Error as error:
            if session.connection.broken:
                break
            outcomes[error.sqlstate] += 1
            session.run("ROLLBACK")
    return outcomes


@contextmanager
def run_writers(db, client_count, level="READ COMMITTED", tables=("t",)):
    """Write concurrently during the block. Yield a counter of commits, rollbacks and SQLSTATEs."""
    stop = threading.Event()
    outcomes = Counter()
    with ThreadPoolExecutor(client_count) as pool:
        futures = [
            pool.submit(write_until_stopped, db.session(), seed, level, tables, stop)
            for seed in range(client_count)
        ]
        try:
            yield outcomes
        finally:
            stop.set()
        for future in futures:
            outcomes.update(future.result())


def wait_for_transactions(db, transactions=30):
    xmax_expression = "pg_snapshot_xmax(pg_current_snapshot())::text::bigint"
    wait_until(db, f"{xmax_expression} > %s", db.value(f"SELECT {xmax_expression}") + transactions)
