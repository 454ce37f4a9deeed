"""The cache never outlives what it was read from."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from pg_bayes.installation.installer import install
from pg_bayes.server import run_temporary_server
from tests.helpers.attachments import attach_example_table, wait_until
from tests.helpers.database import Database, assert_sqlstate
from tests.helpers.installation import create_empty_database
from tests.helpers.servers import run_standby


@pytest.mark.parametrize("command", ["COMMIT", "NULL"])
def test_block_on_standby_sees_commit_that_leaves_snapshot_bounds_unchanged(command):
    with run_temporary_server({"fsync": "off"}) as server, create_empty_database(server) as primary:
        install(primary.connection)
        attach_example_table(primary)
        with run_standby(server) as replica, Database(replica, primary.name) as standby:

            def wait_for_replay():
                wal_lsn = primary.value("SELECT pg_current_wal_flush_lsn()")
                wait_until(standby, "pg_last_wal_replay_lsn() >= %s::pg_lsn", wal_lsn)

            # The trainer's transaction id is between an older one in progress and a committed one.
            oldest, trainer, scorer = primary.session(), primary.session(), standby.session()
            oldest.run("BEGIN; INSERT INTO t (id) VALUES (5)")
            trainer.run("BEGIN; SELECT bayes.train('m', 'cash', 'ham', 50)")
            primary.run("INSERT INTO t (id) VALUES (6)")
            wait_for_replay()
            standby.run("SELECT pg_advisory_lock(1)")
            block = f"""DO $$ BEGIN
                FOR iteration IN 1 .. 3 LOOP ASSERT bayes.classify('m', 'cash') = 'spam'; END LOOP;
                PERFORM pg_advisory_lock(1);
                {command};
                ASSERT bayes.classify('m', 'cash') = 'ham', 'stale';
            END $$"""
            with ThreadPoolExecutor(1) as pool:
                future = pool.submit(scorer.run, block)
                try:
                    wait_until(standby, "EXISTS (SELECT FROM pg_locks WHERE NOT granted)")
                    trainer.run("COMMIT")
                    wait_for_replay()
                finally:
                    standby.run("SELECT pg_advisory_unlock(1)")
                future.result()


@pytest.mark.parametrize("is_mvcc_safe", [False, True])
def test_old_snapshot_caches_no_empty_page_after_rewrite_of_counts(db, small, is_mvcc_safe):
    small.compact()
    session, query = db.session(), "SELECT bayes.classify('small', 'cash')"
    session.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    if is_mvcc_safe:
        db.run("VACUUM FULL bayes._counts")
        assert session.value(query) == "spam"
    else:
        # Like REPACK (CONCURRENTLY), this leaves no row that an older snapshot sees.
        db.run("ALTER TABLE bayes._counts ALTER page TYPE bytea USING page || ''")
        with assert_sqlstate("40001", "rewritten"):
            session.run(query)
    session.run("ROLLBACK")
    assert session.value(query) == "spam"
