"""A model on a logical replication subscriber equals its table."""

from contextlib import contextmanager

import pytest

from pg_bayes.installation.installer import install
from pg_bayes.server import run_temporary_server
from tests.helpers.attachments import (
    INSERT_EXAMPLES,
    TABLE_LAYOUTS,
    assert_model_equals_table,
    attach_table,
    create_table,
    wait_until,
)
from tests.helpers.installation import create_empty_database, dump_and_restore

WRITES = [
    "INSERT INTO t (id, body, team, part) VALUES (5, 'cash', 'spam', 1), (6, 'menu', 'ham', 2)",
    "UPDATE t SET team = 'other', part = 2 WHERE id < 3",
    "UPDATE t SET body = 'edited' WHERE id = 4; DELETE FROM t WHERE id = 3",
    f"TRUNCATE t; {INSERT_EXAMPLES}",
]
TABLE_CHECKSUM = "(SELECT md5(string_agg(t::text, '' ORDER BY id)) FROM t)"


@pytest.fixture(scope="module")
def publishing_server():
    settings = {"fsync": "off", "wal_level": "logical", "wal_retrieve_retry_interval": "50ms"}
    with run_temporary_server(settings) as server:
        yield server


@pytest.fixture
def publisher(publishing_server):
    with create_empty_database(publishing_server) as database:
        yield database


@pytest.fixture
def subscriber(publishing_server):
    with create_empty_database(publishing_server) as database:
        yield database


def create_keyed_table(session, layout):
    create_table(session, layout)
    session.run("ALTER TABLE t ADD PRIMARY KEY (id, part)")


@contextmanager
def subscribe(publisher, subscriber, tables):
    publisher.run(f"CREATE PUBLICATION rows FOR {tables}")
    # A subscription cannot create its slot on its own server.
    publisher.run("SELECT pg_create_logical_replication_slot('rows', 'pgoutput')")
    subscriber.run(
        f"""CREATE SUBSCRIPTION rows CONNECTION '{publisher.dsn}' PUBLICATION rows
            WITH (create_slot = false)"""
    )
    try:
        wait_until(subscriber, "bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel")
        yield
    finally:
        subscriber.run("DROP SUBSCRIPTION rows")


def assert_subscriber_follows_writes(publisher, subscriber):
    assert_model_equals_table(subscriber)
    for statement in WRITES:
        publisher.run(statement)
        wait_until(
            subscriber, f"{TABLE_CHECKSUM} = %s", publisher.value(f"SELECT {TABLE_CHECKSUM}")
        )
        assert_model_equals_table(subscriber)


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
def test_subscriber_trains_on_copied_and_replicated_rows(publisher, subscriber, layout):
    install(subscriber.connection)
    for session in (publisher, subscriber):
        create_keyed_table(session, layout)
    publisher.run(INSERT_EXAMPLES)
    attach_table(subscriber, "predict_into => 'suggested'")
    with subscribe(publisher, subscriber, "TABLE t"):
        assert subscriber.value("SELECT documents FROM bayes.models") == 4
        assert_subscriber_follows_writes(publisher, subscriber)


def test_subscription_to_models_too_counts_no_row_twice(publisher, subscriber, tmp_path):
    install(publisher.connection)
    create_keyed_table(publisher, "plain")
    publisher.run(INSERT_EXAMPLES)
    attach_table(publisher)
    dump_and_restore(publisher, subscriber, tmp_path / "dump", "--schema-only")
    # Sequences are not replicated, and the comparison creates a model.
    subscriber.run("SELECT setval('bayes._model_ids', 1000), setval('bayes._ids', 100000)")
    with subscribe(publisher, subscriber, "ALL TABLES"):
        assert_subscriber_follows_writes(publisher, subscriber)
