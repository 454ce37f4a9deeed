"""The `pg-bayes` command: installation, the demo, help, errors and terminals."""

import gzip
import json
import os
import pty
import re
import shlex
import subprocess
import sys
import threading
from contextlib import suppress

import click
import psycopg
import pytest

from pg_bayes.cli import main
from pg_bayes.cli.errors import translate_hint
from pg_bayes.server import LocalServer
from tests.helpers.commands import COMMAND, SAMPLE, Commands, run_command
from tests.helpers.database import Database


@pytest.fixture
def assert_servers_removed(monkeypatch):
    started, start = [], LocalServer.start
    monkeypatch.setattr(LocalServer, "start", lambda self: (started.append(self), start(self)))
    yield
    for server in started:
        assert server.process.poll() is not None
        assert not server.directory.exists()


def test_install_is_idempotent(db):
    name = f"{db.name}_new"
    db.run(f"CREATE DATABASE {name}")
    with Database(db.server, name) as new:
        for model in ("first", "second"):
            assert run_command("--dsn", new.dsn, "install").exit_code == 0
            new.run("SELECT bayes.create_model(%s)", model)
        assert new.value("SELECT count(*) FROM bayes.models") == 2


def test_install_reports_missing_privilege_and_database(db):
    assert "superuser" in Commands(db.server.dsn(db.name, db.role())).assert_failure(1, "install")
    assert '"absent" does not exist' in Commands(db.server.dsn("absent")).assert_failure(
        4, "install"
    )


def test_uninstall_requires_drop_models_option(db, small):
    run = Commands(db.dsn)
    assert "small" in run.assert_failure(1, "uninstall")
    run("uninstall", "--drop-models")
    assert "pg-bayes install" in run.assert_failure(1, "classify", "small", "cash")
    assert "pg-bayes install" in run.assert_failure(1, "models")


def test_extension_writes_control_file_and_script(tmp_path):
    assert run_command("extension", "--into", tmp_path / "new").exit_code == 0
    control = (tmp_path / "new/pg_bayes.control").read_text()
    version = re.search("default_version = '(.*)'", control)[1]
    assert (tmp_path / f"new/pg_bayes--{version}.sql").exists()


def test_extension_reports_missing_pg_config(tmp_path):
    result = run_command("extension", "--pg-config", tmp_path / "absent")
    assert result.exit_code == 1
    assert "absent" in result.output


@pytest.mark.usefixtures("assert_servers_removed")
def test_demo_prints_queries_and_results():
    result = run_command("demo")
    assert result.exit_code == 0
    calls = re.findall(r"bayes\.(\w+)\(", result.output)
    assert calls == ["create_model", "attach", "classify", "evaluate", "explain"]
    assert "billing" in result.output


@pytest.mark.usefixtures("assert_servers_removed")
def test_demo_reads_file(tmp_path):
    file = tmp_path / "pets.csv.gz"
    file.write_bytes(
        gzip.compress(b"label,text\n" + b"feline,purr [/x]\ncanine,woof\x1b[2J\n" * 25)
    )
    result = run_command("demo", file)
    assert result.exit_code == 0
    assert "feline" in result.output
    assert "\x1b[2J" not in result.output


@pytest.mark.usefixtures("assert_servers_removed")
@pytest.mark.parametrize(
    ("content", "cause"), [("label,text\n", "no rows"), ("label,text\nx,a\ny,b,c\n", "line 3")]
)
def test_demo_reports_invalid_file(tmp_path, content, cause):
    (tmp_path / "bad.csv").write_text(content)
    result = run_command("demo", tmp_path / "bad.csv")
    assert result.exit_code == 3
    assert cause in result.output


@pytest.mark.parametrize("name", main.commands)
def test_help_examples_parse(name):
    output = run_command(name, "--help").output.replace("\\\n", "")
    examples = re.findall(r"^ +pg-bayes (.*)", output, re.MULTILINE)
    assert examples
    for example in examples:
        arguments = shlex.split(example.split(" < ")[0])
        command = main.commands[name]
        parser = command.make_parser(click.Context(command))
        assert parser.parse_args(arguments[arguments.index(name) + 1 :])[1] == []


def test_json_option_formats_errors(db, small):
    for arguments in (["--json", "classify", "smal", "a"], ["classify", "smal", "a", "--json"]):
        failure = json.loads(Commands(db.dsn).assert_failure(1, *arguments))
        assert failure["sqlstate"] == "42704"
        assert "small" in failure["hint"]


def test_usage_error_exits_with_2(db, tmp_path):
    run = Commands(db.dsn)
    assert "not both" in run.assert_failure(2, "--local", tmp_path, "models")
    assert "not both" in run.assert_failure(
        2, "evaluate", "m", "--query", "TABLE t", "--file", SAMPLE
    )
    assert "cp1252" in run.assert_failure(2, "train", "m", SAMPLE, "--encoding", "klingon")
    assert "subject:text" in run.assert_failure(2, "train", "m", SAMPLE, "--fields", "text")
    assert "LABEL" in run.assert_failure(2, "untrain", "m", "text")
    assert "--file" in run.assert_failure(2, "classify", "m", "text", "-o", tmp_path / "out")


def test_classify_imports_no_slow_library(db, small):
    command = [sys.executable, "-X", "importtime", COMMAND, "--dsn", db.dsn, "classify", "small"]
    process = subprocess.run(command, input="cash", capture_output=True, text=True, check=True)
    assert process.stdout == "spam\n"
    assert "psycopg" in process.stderr
    assert not re.search(
        "alembic|rich|pandas|files.formats|matplotlib|litestar|engine.cache", process.stderr
    )


def run_on_terminal(*arguments):
    controller, terminal = pty.openpty()
    streams = {"stdout": terminal, "stderr": terminal, "env": os.environ | {"TERM": "xterm"}}
    with subprocess.Popen([COMMAND, *arguments], **streams) as process:
        os.close(terminal)
        output = b""
        # Linux reports the end of a terminal's output as an error.
        with suppress(OSError):
            while chunk := os.read(controller, 65536):
                output += chunk
    os.close(controller)
    assert process.returncode == 0, output
    return output.decode()


def test_progress_and_tables_appear_only_on_terminal(db):
    train = ["--dsn", db.dsn, "train", "[b]m", SAMPLE, "--create"]
    assert re.search("Reading.*━.*Trained", run_on_terminal(*train), re.DOTALL)
    assert re.search(r"───.*\[b\]m", run_on_terminal("--dsn", db.dsn, "models"), re.DOTALL)
    piped = subprocess.run([COMMAND, *train], capture_output=True, text=True, check=True)
    assert piped.stderr == ""
    assert Commands(db.dsn)("models").splitlines()[1].startswith("[b]m\tweighted\t6\t240\t")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux's /dev/full")
def test_scoring_thread_ends_before_connection_closes(db, small, tmp_path, monkeypatch):
    (tmp_path / "many.csv").write_text("text\n" + "cash prize\n" * 20_000)
    before, at_close, close = set(threading.enumerate()), set(), psycopg.Connection.close
    monkeypatch.setattr(
        psycopg.Connection,
        "close",
        lambda self: (at_close.update(threading.enumerate()), close(self)),
    )
    arguments = "classify", "small", "--file", tmp_path / "many.csv", "-o", "/dev/full"
    assert "No space" in Commands(db.dsn).assert_failure(1, *arguments)
    assert at_close == before


def test_broken_pipe_causes_no_traceback(db, small, tmp_path):
    (tmp_path / "many.csv").write_text("text\n" + "cash prize\n" * 20_000)
    command = [COMMAND, "--dsn", db.dsn, "classify", "small", "--file", tmp_path / "many.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"text,predicted,probability\n"
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    ("sqlstate", "hint", "expected"),
    [
        ("55000", "Any wording, or cascade => true.", "Any wording, or --cascade."),
        ("22023", "Pass backfill => true.", "Pass backfill => true."),
        ("42704", 'Did you mean "a. b"? Call bayes.create_model.', 'Did you mean "a. b"? pg-bayes'),
        ("42710", "Reworded: if_not_exists => true.", "Choose another name"),
        ("42704", "See bayes.labels.", "See bayes.labels."),
    ],
)
def test_hint_translation_does_not_depend_on_wording(sqlstate, hint, expected):
    assert translate_hint(sqlstate, hint, ["--cascade"]).startswith(expected)
