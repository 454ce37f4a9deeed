"""How a private server is chosen, and what it ignores or requires of its environment."""

import os
import subprocess
import sys

import psycopg
import pytest

from pg_bayes.errors import SetupError
from pg_bayes.server import discovery, find_bin_dir, run_temporary_server
from pg_bayes.server.persistent import run_persistent_server
from tests.helpers import released
from tests.helpers.commands import COMMAND, SAMPLE, Commands, run_command
from tests.helpers.database import Database
from tests.helpers.installation import run_psql_script


@pytest.fixture
def install_programs(tmp_path, monkeypatch):
    """Return a function that lays out an installation, among those that are searched."""
    monkeypatch.delenv("PG_CONFIG", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "on_path/bin"))
    monkeypatch.setattr(discovery, "_PREFIX_PATTERNS", [(tmp_path, "postgres-*")])
    monkeypatch.setattr(discovery, "_MATRIX_PREFIX_PATTERNS", [(tmp_path, "matrix/*")])

    def install(name, version, has_python=True):
        prefix = tmp_path / name
        (prefix / "bin").mkdir(parents=True)
        (prefix / "extension").mkdir()
        (prefix / "bin/postgres").touch()
        if has_python:
            (prefix / "extension/plpython3u.control").touch()
        script = f"#!/bin/sh\necho PostgreSQL {version}; echo {prefix}/bin; echo {prefix}\n"
        (prefix / "bin/pg_config").write_text(script)
        (prefix / "bin/pg_config").chmod(0o755)
        return prefix / "bin"

    return install


def test_installation_without_numpy_is_used_only_if_none_has_it(install_programs):
    older, newer = install_programs("postgres-17", "17.2"), install_programs("postgres-18", "18.1")
    for bin_dir in (older, newer):
        # Without its `site` module, Python finds no package.
        (bin_dir / "python3").write_text(f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
        (bin_dir / "python3").chmod(0o755)
    assert find_bin_dir() == newer
    (older / "python3").write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    assert (find_bin_dir(), find_bin_dir(18)) == (older, newer)


def test_new_server_uses_newest_version_and_existing_data_its_own(install_programs, monkeypatch):
    on_path, newest = install_programs("on_path", "16.2"), install_programs("postgres-18", "18rc1")
    oldest = install_programs("matrix/15", "15.4")
    install_programs("postgres-19", "19.0", has_python=False)
    install_programs("matrix/20", "20.0")
    assert find_bin_dir() == newest
    monkeypatch.setenv("PG_CONFIG", str(on_path / "pg_config"))
    assert (find_bin_dir(), find_bin_dir(15)) == (on_path, oldest)
    with pytest.raises(SetupError, match="PostgreSQL 17"):
        find_bin_dir(17)


def test_local_directory_of_0_1_and_older_server_opens_and_upgrades(tmp_path, monkeypatch):
    try:
        old_bin_dir = find_bin_dir(15)
    except SetupError:
        pytest.skip("needs PostgreSQL 15, which `make matrix` installs")
    directory = tmp_path / "pg_bayes-server"
    with run_temporary_server(bin_dir=old_bin_dir) as server:
        with Database(server, "postgres") as database:
            released.create_roles(database)
            run_psql_script(database, released.read_fixture("connection.sql"))
            expected = database.value("SELECT bayes.classify('plain', 'cash')")
        server.stop()
        subprocess.run(["cp", "-a", server.directory, directory], check=True)
    (directory / "installed").write_text("0.1.0")
    monkeypatch.delenv("PG_CONFIG", raising=False)
    assert run_command("--local", tmp_path, "classify", "plain", "cash").stdout == f"{expected}\n"
    with run_persistent_server(tmp_path) as dsn, psycopg.connect(dsn) as connection:
        assert connection.info.server_version // 10000 == 15
        assert connection.execute("TABLE bayes._version").fetchall() != [("0001",)]


def test_private_server_ignores_libpq_variables(tmp_path):
    # Each of these would make a connection or a write fail.
    environment = os.environ | {
        "PGHOSTADDR": "not an address",
        "PGSERVICE": "absent",
        "PGCHANNELBINDING": "require",
        "PGSSLMODE": "invalid",
        "PGOPTIONS": "-c default_transaction_read_only=on",
        "PGTZ": "Invalid/Zone",
    }
    for arguments in (["demo"], ["--local", tmp_path, "train", "m", SAMPLE, "--create"]):
        process = subprocess.run([COMMAND, *arguments], env=environment, capture_output=True)
        assert process.returncode == 0, process.stderr


def test_libpq_variables_are_restored(tmp_path, monkeypatch):
    monkeypatch.setenv("PGAPPNAME", "mine")
    assert run_command("--local", tmp_path, "models").exit_code == 1
    assert os.environ["PGAPPNAME"] == "mine"


def test_private_server_is_reported_as_unsupported_on_windows(tmp_path, monkeypatch):
    monkeypatch.setattr("pg_bayes.server.process_state.sys", type("sys", (), {"platform": "win32"}))
    for arguments in (["demo"], ["--local", tmp_path / "db", "install"]):
        result = run_command(*arguments)
        assert (result.exit_code, "Windows" in result.stderr) == (1, True)
    assert list(tmp_path.iterdir()) == []


def test_connection_commands_need_no_unix_only_api(db):
    program = """if True:
        import os, signal, sys
        sys.modules.update(dict.fromkeys(["fcntl", "pwd", "grp", "resource", "termios"]))
        del signal.SIGHUP, signal.SIGQUIT, os.geteuid, os.O_NOFOLLOW
        import pg_bayes.server.persistent
        from pg_bayes.cli import main
        main()"""
    for arguments in (
        ["install"],
        ["train", "m", SAMPLE, "--create"],
        ["classify", "m", "--file", SAMPLE],
        ["evaluate", "m", "--file", SAMPLE],
    ):
        command = [sys.executable, "-c", program, "--dsn", db.dsn, *arguments]
        process = subprocess.run(command, capture_output=True)
        assert process.returncode == 0, process.stderr
    assert Commands(db.dsn)("classify", "m", "charged twice") == "billing\n"
