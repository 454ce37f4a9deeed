"""`--local DIR`: the persistent private server."""

import os
import signal
import subprocess
from pathlib import Path

import psycopg
import pytest

from pg_bayes.server.persistent import SERVER_DIRECTORY_NAME, run_persistent_server
from tests.helpers.commands import COMMAND, SAMPLE


def start_command(directory, *arguments):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [COMMAND, "--local", directory, *arguments]
    return subprocess.Popen(command, text=True, start_new_session=True, **pipes)


def wait_for_output(process):
    stdout, stderr = process.communicate()
    assert process.returncode == 0, stderr
    return stdout


def is_running(directory):
    return (directory / SERVER_DIRECTORY_NAME / "data/postmaster.pid").exists()


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Created by two concurrent commands, at a private path that is too long for a socket."""
    path = tmp_path_factory.mktemp("local") / ("it's long, " * 12)
    for process in [start_command(path, "train", name, SAMPLE, "--create") for name in "ab"]:
        wait_for_output(process)
    return path


@pytest.fixture
def service(directory):
    with start_command(directory, "serve", "--port", "0") as process:
        assert "Serving" in process.stderr.readline()
        yield process
        process.kill()


def test_data_persists_and_server_stops(directory):
    for name in "ab":
        assert (
            wait_for_output(start_command(directory, "classify", name, "charged twice"))
            == "billing\n"
        )
    assert not is_running(directory)


def test_server_has_private_socket_and_fsync(directory):
    with run_persistent_server(directory) as dsn, psycopg.connect(dsn) as connection:
        values = [next(connection.execute(f"SHOW {x}"))[0] for x in ("listen_addresses", "fsync")]
        assert values == ["", "on"]
        assert (directory / SERVER_DIRECTORY_NAME / ".s.PGSQL.5432").is_socket()
    assert Path(directory, SERVER_DIRECTORY_NAME).stat().st_mode & 0o777 == 0o700


def test_last_command_stops_server(directory, service):
    with (
        run_persistent_server(directory) as dsn,
        psycopg.connect(dsn, autocommit=True) as connection,
    ):
        # As Ctrl-C does, to the command that started the server.
        os.killpg(service.pid, signal.SIGINT)
        assert "Traceback" not in service.communicate()[1]
        assert next(connection.execute("SELECT count(*) FROM bayes.models")) == (2,)
    assert not is_running(directory)


def test_sigterm_stops_server(directory, service):
    service.terminate()
    assert service.wait(60) == 0
    assert not is_running(directory)


def test_next_command_reuses_server_of_killed_command(directory, service):
    service.kill()
    service.wait()
    assert is_running(directory)
    assert "weighted" in wait_for_output(start_command(directory, "models"))
    assert not is_running(directory)


def test_data_survives_server_crash(directory):
    with run_persistent_server(directory) as dsn:
        with psycopg.connect(dsn) as connection:
            connection.execute("SELECT bayes.train('a', 'zebra', 'zoo')")
        pid = (directory / SERVER_DIRECTORY_NAME / "data/postmaster.pid").read_text().split()[0]
        os.kill(int(pid), signal.SIGKILL)
    assert wait_for_output(start_command(directory, "classify", "a", "zebra")) == "zoo\n"


@pytest.mark.parametrize("command", [["classify", "a", "b"], ["models"], ["train", "a", SAMPLE]])
def test_missing_directory_starts_no_server(tmp_path, command):
    process = start_command(tmp_path / "typo", *command)
    assert "has no database" in process.communicate()[1]
    assert (process.returncode, list(tmp_path.iterdir())) == (1, [])
