"""`sync` makes a model equal to a remote query, and publishes it there."""

import json
import os
import pty
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pg_bayes import Bayes
from pg_bayes.errors import SetupError
from tests.helpers.attachments import list_problems
from tests.helpers.commands import COMMAND, Commands, run_command
from tests.helpers.database import Database, assert_sqlstate
from tests.helpers.publishing import wait_until
from tests.helpers.servers import create_sibling_server

QUERY = "SELECT body, team FROM tickets"
PASSWORD = "s3cret"
CREATE_TICKETS = """CREATE TABLE tickets AS SELECT * FROM
    (VALUES ('charged twice', 'billing'), ('parcel late', 'shipping')) AS v (body, team)"""
ROWS = st.tuples(
    st.sampled_from([None, "", "a", "a b", "b\tc\n\\N", "é 中文", "A"]),
    st.sampled_from([None, "x", "y", "z"]),
    st.sampled_from([1, 1, 2.5]),
)


def test_any_changes_give_model_trained_from_scratch(db, bayes, localized_remote):
    remote, model = localized_remote, bayes.create_model("m")
    remote.run("CREATE TABLE t (body text, label text, weight float8)")

    @settings(max_examples=40)
    @given(st.lists(ROWS, max_size=12))
    def check_property(rows):
        remote.run("DELETE FROM t")
        for row in rows:
            remote.run("INSERT INTO t VALUES (%s, %s, %s)", *row)
        model.sync(remote.dsn, "TABLE t; -- all rows")
        bayes.drop_model("expected", if_exists=True)
        expected = bayes.create_model("expected")
        for row in rows:
            if None not in row:
                expected.train(*row)
        assert db.contents("m") == db.contents("expected")
        assert list_problems(db, "m") == []
        assert remote.bayes.model("m").scores("a é") == pytest.approx(expected.scores("a é"))

    check_property()


def test_only_changed_texts_are_fetched(bayes, remote, monkeypatch):
    remote.run(
        """CREATE TABLE t AS SELECT 'text' || n AS body, (n % 2)::text AS label
           FROM generate_series(1, 50000) AS n"""
    )
    model, received, read_row = bayes.create_model("m"), [], psycopg.Copy.read
    assert model.sync(remote.dsn, "TABLE t")["added"] == 50_000

    def record_row(copy):
        row = read_row(copy)
        received.append(bytes(row))
        return row

    monkeypatch.setattr(psycopg.Copy, "read", record_row)
    remote.run("UPDATE t SET body = 'textnew' WHERE body = 'text7'")
    remote.run("DELETE FROM t WHERE body = 'text8'")
    remote.run("INSERT INTO t VALUES ('text9', '1')")
    result = model.sync(remote.dsn, "TABLE t")
    assert (result["added"], result["removed"], result["published"]) == (2, 2, True)
    assert [row.split(b"\t")[1] for row in received if b"text" in row] == [b"textnew"]
    assert not model.sync(remote.dsn, "TABLE t")["published"]


@pytest.mark.parametrize(
    ("model_settings", "query"),
    [
        ({}, "SELECT string_to_array(a, ' '), n > 1, n AS id FROM t -- 100% {tokens}"),
        ({"multilabel": True}, "SELECT a, ARRAY[n, 7] FROM t"),
        ({"fields": {"a": "text", "n": "number", "at": "category"}}, "SELECT t, n FROM t"),
        ({"fields": {"a": "text", "n": "tenant"}}, "SELECT to_jsonb(t), a FROM t"),
    ],
)
def test_each_document_type_equals_train_from(db, bayes, remote, model_settings, query):
    model, expected = (bayes.create_model(name, **model_settings) for name in ("m", "expected"))
    for session in db, remote:
        session.run("CREATE TABLE t (a text, n integer, at timestamptz DEFAULT '2020-01-02Z')")
    remote.run(f"ALTER DATABASE {remote.name} SET TimeZone = 'Asia/Tokyo'")
    for row in ("x y", 1), ("y z", 2):
        for session in db, remote:
            session.run("INSERT INTO t VALUES (%s, %s)", *row)
        model.sync(remote.dsn, query)
    expected.train_from(query)
    assert db.contents("m") == db.contents("expected") != ([], [])


def test_renamed_recreated_or_retyped_model_equals_query(db, bayes, remote):
    remote.run(CREATE_TICKETS)
    model, expected = bayes.create_model("m"), {"billing": 1, "shipping": 1}
    model.sync(remote.dsn, QUERY)
    model.rename_model("renamed")
    assert model.sync(remote.dsn, QUERY)["added"] == 0
    bayes.create_model("m").sync(remote.dsn, f"{QUERY} LIMIT 1")
    assert model.labels() == expected
    model.sync(remote.dsn, "SELECT ARRAY[body], team FROM tickets")
    assert (model.labels(), len(model.tokens())) == (expected, 2)
    model.drop_model(cascade=True)
    bayes.create_model("renamed").sync(remote.dsn, QUERY)
    assert (model.labels(), len(model.tokens())) == (expected, 4)


def test_concurrent_syncs_count_rows_once(db, bayes, remote):
    remote.run(CREATE_TICKETS)
    bayes.create_model("m")
    models = [Bayes(db.session().connection).model("m") for _ in range(3)]
    for count in 1, 2:
        with ThreadPoolExecutor() as executor:
            results = list(executor.map(lambda model: model.sync(remote.dsn, QUERY), models))
        assert sum(result["published"] for result in results) == 1
        assert remote.bayes.model("m").labels() == {"billing": count, "shipping": count}
        remote.run("INSERT INTO tickets TABLE tickets")


def test_invalid_query_changes_nothing(bayes, remote):
    remote.run(CREATE_TICKETS)
    model = bayes.create_model("m")
    for query, message in [
        ("SELECT body FROM tickets", r"columns \(body\)"),
        ("SELECT body, team, 1 AS other FROM tickets", "named weight and id"),
        ("SELECT t, team FROM tickets AS t", "--fields"),
        ("SELECT body, ARRAY[team] FROM tickets", "--multilabel"),
    ]:
        with pytest.raises(SetupError, match=message):
            model.sync(remote.dsn, query)
    with assert_sqlstate("22023", "not a SELECT"):
        model.sync(remote.dsn, "DELETE FROM tickets RETURNING *")
    assert (model.attachments(), remote.value("SELECT count(*) FROM tickets")) == ([], 2)


def test_commands_run_as_ordinary_roles(db, remote):
    remote.run(CREATE_TICKETS)
    run = Commands(db.server.dsn(db.name, db.role(may_create=True)))
    sync = "sync", "m", "--remote", remote.dsn, "--query", QUERY
    assert "gained 2 rows" in run(*sync, "--create", "--max-length", "900", "--tokenizer", "chars")
    assert "Leave --max-length out" in run.assert_failure(1, *sync, "--max-length", "5")
    assert run.read_json("publish", "m", "--to", remote.dsn) == {"model": "m", "published": False}
    assert Commands(remote.dsn)("classify", "m", "my parcel").strip() == "shipping"
    assert "needs the engine" in Commands(remote.dsn).assert_failure(1, "drop", "m")
    assert "dropped the schema" in run("unpublish", "m", "--from", remote.dsn)


def test_progress_is_shown_on_terminal(db, remote):
    remote.run(CREATE_TICKETS)
    options = "--remote", remote.dsn, "--query", QUERY, "--create"
    terminal, device = pty.openpty()
    command, shown = [COMMAND, "--dsn", db.dsn, "sync", "m", *options], b""
    with subprocess.Popen(command, stderr=device, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(device)
        # Reading fails once the command has closed the terminal.
        with suppress(OSError):
            while chunk := os.read(terminal, 4096):
                shown += chunk
    os.close(terminal)
    assert process.returncode == 0
    assert all(stage in shown for stage in (b"Fetching rows", b"Training", b"Publishing"))


def test_local_engine_reads_remote_from_environment(db, remote, tmp_path, monkeypatch):
    remote.run(CREATE_TICKETS)
    monkeypatch.setenv("PGHOST", str(db.server.directory))
    monkeypatch.setenv("PGUSER", remote.owner)
    options = "--remote", f"dbname={remote.name}", "--query", QUERY, "--create"
    subprocess.run([COMMAND, "--local", tmp_path / "db", "sync", "m", *options], check=True)
    assert remote.bayes.model("m").classify("my parcel") == "shipping"


@pytest.mark.parametrize(
    "dsn",
    [
        "host={directory} dbname=missing user=nobody password={password}",
        "host={directory} password=a {password}",
        "postgresql://nobody:%zz{password}@{encoded}/missing",
        "postgresql://nobody:a@{password}@{encoded}/missing",
        "postgresql://nobody:{password}/a@{encoded}/missing",
        "postgres//nobody:{password}@{encoded}/missing",
    ],
)
def test_password_never_appears_in_errors(db, small, dsn):
    directory = str(db.server.directory)
    dsn = dsn.format(directory=directory, encoded=directory.replace("/", "%2F"), password=PASSWORD)
    for arguments in [
        ("publish", "small", "--to", dsn),
        ("unpublish", "small", "--from", dsn, "--json"),
        ("sync", "small", "--remote", dsn, "--query", QUERY),
    ]:
        result = run_command("--dsn", db.dsn, *arguments)
        assert result.exit_code in (1, 4)
        assert PASSWORD not in result.output
        assert "--local" not in result.output


@contextmanager
def run_watch(engine_dsn, remote_dsn):
    """Yield a list that gets the results of `sync --watch` once it has been stopped."""
    options = "--remote", remote_dsn, "--query", QUERY, "--create", "--watch", "0.1", "--json"
    command, results = [COMMAND, "--dsn", engine_dsn, "sync", "m", *options], []
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield results
            assert process.poll() is None
        finally:
            process.terminate()
            results += map(json.loads, process.communicate()[0].splitlines())


def test_watch_survives_restart_of_either_server(server):
    def count_published_documents():
        with suppress(psycopg.ProgrammingError), Database(remote_server, "postgres") as remote:
            return remote.value("SELECT documents FROM bayes.models")

    with create_sibling_server(server) as engine, create_sibling_server(server) as remote_server:
        engine.start()
        remote_server.start()
        with Bayes.connect(engine.dsn()) as bayes, Database(remote_server, "postgres") as remote:
            bayes.install()
            remote.run(CREATE_TICKETS)
        with run_watch(engine.dsn(), remote_server.dsn()) as results:
            wait_until(lambda: count_published_documents() == 2)
            for expected_count, restarted in (3, engine), (4, remote_server):
                restarted.stop()
                restarted.start()
                with Database(remote_server, "postgres") as remote:
                    remote.run("INSERT INTO tickets VALUES ('refund', 'billing')")
                wait_until(lambda count=expected_count: count_published_documents() == count)
    assert 1 <= len(results) <= 3
    assert all(result["published"] for result in results[1:])
