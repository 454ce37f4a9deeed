"""docs/operations.md against real standbys, subscribers, shards and a pooler."""

import re
import subprocess
from pathlib import Path

import psycopg
import pytest

from pg_bayes import Bayes
from pg_bayes.installation.installer import install
from pg_bayes.server import run_temporary_server
from tests.helpers.attachments import assert_model_equals_table, attach_example_table, wait_until
from tests.helpers.database import Database, assert_sqlstate
from tests.helpers.installation import (
    create_empty_database,
)
from tests.helpers.maintenance import call_function
from tests.helpers.reference import approximate_value, generate_corpus
from tests.helpers.servers import run_pooler, run_standby

PAGE = Path(__file__).parents[2] / "docs" / "operations.md"
SECTIONS = dict(part.split("\n", 1) for part in PAGE.read_text("utf-8").split("\n## ")[1:])


def read_code_blocks(title, language="sql"):
    blocks = re.findall(r"```(\w*)\n(.*?)```", SECTIONS[title], re.DOTALL)
    return [text for block_language, text in blocks if block_language == language]


@pytest.fixture(scope="module")
def other_server():
    with run_temporary_server({"fsync": "off", "wal_level": "logical"}) as running_server:
        yield running_server


def create_installed_database(server):
    database = create_empty_database(server)
    install(database.connection)
    return database


def test_single_database_examples_run(db):
    role = db.role()
    for title in ("Privileges", "Deploy and roll back", "Decay and pruning"):
        db.run("".join(read_code_blocks(title)).replace("'app'", f"'{role}'"))
    db.run("BEGIN;" + "".join(read_code_blocks("Labels")))
    assert db.contents("spam")[0] == [("spam", 1)]
    db.run("ROLLBACK")
    assert db.rows("TABLE bayes.grants") == [("spam", role, "score")]
    assert db.contents("spam") == ([], [])
    call_function(db, "train", "spam", "cash", "spam")
    db.run(read_code_blocks("Decay and pruning", "")[0].split("$$")[1])
    assert db.value("SELECT documents FROM bayes.models WHERE model = 'spam'") == approximate_value(
        0.9
    )


def test_psql_example_transfers_model(db, small, other_server, tmp_path):
    small.train(["back\\slash", "да"], "spam")
    call_function(db, "rename_model", "small", "spam")
    scripts = read_code_blocks("Back up and restore", "")[0].split("\n\n")
    with create_installed_database(other_server) as target:
        for script, dsn in zip(scripts, (db.dsn, target.dsn), strict=True):
            psql = [other_server.bin_dir / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", dsn]
            subprocess.run(psql, input=script, text=True, cwd=tmp_path, check=True)
        assert target.contents("spam") == db.contents("spam")


def test_standby_scores_and_sees_replayed_training(other_server):
    with create_installed_database(other_server) as primary, run_standby(other_server) as server:
        attach_example_table(primary)
        with Database(server, primary.name) as standby:
            for change in (
                "SELECT",
                "INSERT INTO t (body, team) VALUES ('cash cash', 'ham')",
                "SELECT bayes.compact('m')",
                "SELECT bayes.decay('m', 0.5)",
                "DELETE FROM t WHERE id = 1",
                "SELECT bayes.prune('m', 2)",
                "SELECT bayes.rebuild('m', algorithm => 'weighted', force => true)",
            ):
                primary.run(change)
                wal_lsn = primary.value("SELECT pg_current_wal_flush_lsn()")
                wait_until(standby, "pg_last_wal_replay_lsn() >= %s::pg_lsn", wal_lsn)
                for query in (
                    "SELECT * FROM bayes.scores('m', 'cash lunch')",
                    "SELECT bayes.classify('m', body) FROM t ORDER BY id",
                    "SELECT bayes.export_model('m')",
                ):
                    assert standby.rows(query) == primary.rows(query), change
            with pytest.raises(psycopg.Error, match=r"recovery|read-only"):
                call_function(standby, "train", "m", "cash", "ham")


def test_export_replicates_to_logical_subscriber(db, other_server):
    publish, receive = read_code_blocks("Replicas")
    table, release = publish.split("\n\n")
    with create_installed_database(other_server) as publisher:
        model = Bayes(publisher.connection).create_model("spam")
        publisher.run(table + "CREATE PUBLICATION models FOR TABLE shipped")
        db.run(table)
        db.run(f"CREATE SUBSCRIPTION models CONNECTION '{publisher.dsn}' PUBLICATION models")
        try:
            for seed in (1, 2):
                model.train_many(generate_corpus(50, seed=seed))
                publisher.run(release)
                last_id = publisher.value("SELECT max(id) FROM shipped")
                wait_until(db, "EXISTS (SELECT FROM shipped WHERE id = %s)", last_id)
                db.run(receive)
                assert db.contents("spam") == publisher.contents("spam")
        finally:
            db.run("DROP SUBSCRIPTION models")


def test_model_merged_from_two_shards_equals_model_trained_on_all_rows(db, bayes, other_server):
    on_shard, link, merge = read_code_blocks("Shards")
    assert "host 'db1', dbname 'app'" in link
    rows = generate_corpus(300)
    for number in (1, 2):
        with create_installed_database(other_server) as shard:
            shard.run("CREATE TABLE mail (body text, label text)")
            call_function(shard, "create_model", "spam")
            call_function(shard, "attach", "spam", "mail", "body", "label")
            shard.connection.cursor().executemany(
                "INSERT INTO mail VALUES (%s, %s)", rows[number - 1 :: 2]
            )
            shard.run(on_shard)
        address = f"host '{other_server.directory}', port '5432', dbname '{shard.name}'"
        db.run(
            link.replace("shard1", f"shard{number}").replace("host 'db1', dbname 'app'", address)
        )
    for _ in range(2):
        db.run(merge)
    combined = bayes.create_model("all")
    combined.train_many(rows)
    assert db.contents("spam") == db.contents("all")
    assert bayes.model("spam").scores(rows[0][0]) == combined.scores(rows[0][0])


def test_clients_share_server_connections_through_pgbouncer(db):
    attach_example_table(db, options="predict_into => 'suggested'")
    unprivileged = db.role()
    with run_pooler(db) as dsn:
        clients = [psycopg.connect(dsn, autocommit=True, prepare_threshold=None) for _ in range(5)]
        # Two transactions at once make the pool open both its connections.
        with clients[0].transaction(), clients[1].transaction():
            pass
        backends, probability_query = set(), "SELECT bayes.probability('m', 'cash', 'spam')"
        for iteration in range(30):
            writer, reader = clients[iteration % 5], clients[(iteration + 2) % 5]
            with writer.transaction(force_rollback=iteration % 3 == 0):
                writer.execute(
                    "INSERT INTO t (id, body, team) VALUES (%s, 'cash', 'ham')", [iteration + 100]
                )
                writer.execute("DELETE FROM t WHERE id = %s", [iteration + 91])
                writer.execute(probability_query)
            backend, probability = next(
                reader.execute(f"SELECT pg_backend_pid(), ({probability_query})")
            )
            backends.add(backend)
            assert probability == db.value(probability_query)
            with assert_sqlstate("42501"), reader.transaction():
                reader.execute(f"SET LOCAL ROLE {unprivileged}; {probability_query}")
        for client in clients:
            client.close()
    assert len(backends) == 2
    assert_model_equals_table(db)
