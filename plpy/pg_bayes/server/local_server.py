"""Initializes, starts and stops one PostgreSQL server."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any
lazy import pwd

import psycopg
from psycopg.conninfo import make_conninfo

from ..errors import SetupError

SUPERUSER = "postgres"
_START_TIMEOUT_SECONDS = 60


def build_server_environment(bin_dir: Path) -> dict[str, str]:
    """The server's Python locates its library through PATH, which must not have ours."""
    return {"PATH": f"{bin_dir}:/usr/bin:/bin", "LC_ALL": "C"}


class LocalServer:
    """A server whose data, log and only socket are in `directory`.

    It runs the programs in `bin_dir`, with `settings` as configuration parameters.
    """

    def __init__(self, directory: Path, bin_dir: Path, settings: Mapping[str, str]) -> None:
        self.directory = directory
        self.bin_dir = bin_dir
        self.settings = {
            "listen_addresses": "",
            "unix_socket_directories": str(directory),
            **settings,
        }
        self.data = directory / "data"
        self.log = directory / "server.log"
        self.process: subprocess.Popen[bytes] | None = None

    def dsn(self, dbname: str = "postgres", user: str = SUPERUSER) -> str:
        """Return the connection string for `user` in the database `dbname`."""
        return make_conninfo(host=str(self.directory), port=5432, dbname=dbname, user=user)

    def initdb(self, *extra_options: str) -> None:
        """Create the data directory. `extra_options` override initdb's other options."""
        options = ["-U", SUPERUSER, "-A", "trust", "-E", "UTF8", "--no-locale", *extra_options]
        self.process = self._spawn_program("initdb", *options)
        if self.process.wait():
            raise self._build_startup_error()

    def start(self) -> None:
        """Start the server, after initdb if it has no data, and wait until it is ready."""
        if not self.data.exists():
            self.initdb("--no-sync")
        options = [f"--{name}={value}" for name, value in self.settings.items()]
        self.process = self._spawn_program("postgres", *options)
        deadline = time.monotonic() + _START_TIMEOUT_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            if self.is_accepting_connections():
                return
            time.sleep(0.02)
        raise self._build_startup_error()

    def stop(self, shutdown_signal: int = signal.SIGINT) -> None:
        """Stop the server. SIGINT is PostgreSQL's fast shutdown, and SIGQUIT its immediate one."""
        if self.process is not None:
            self.process.send_signal(shutdown_signal)
            self.process.wait()

    def is_accepting_connections(self) -> bool:
        """Return whether the server is up, even if it has reached max_connections."""
        try:
            psycopg.connect(self.dsn()).close()
        except psycopg.OperationalError as error:
            return "too many clients" in str(error)
        return True

    def _get_process_options(self) -> dict[str, Any]:
        """Return the arguments for Popen. PostgreSQL refuses to run as root, so root drops it."""
        if os.geteuid() != 0:
            return {"cwd": self.directory}
        if self.directory.stat().st_uid == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.directory, nobody.pw_uid, nobody.pw_gid)
        owner = self.directory.stat()
        account = {"user": owner.st_uid, "group": owner.st_gid, "extra_groups": []}
        return {"cwd": self.directory, **account}

    def _spawn_program(self, program: str, *arguments: str) -> subprocess.Popen[bytes]:
        """Start `program` on the data directory, with its output appended to the log."""
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW
        with open(os.open(self.log, flags, 0o644), "ab") as log:
            return subprocess.Popen(
                [self.bin_dir / program, "-D", self.data, *arguments],
                env=build_server_environment(self.bin_dir),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self._get_process_options(),
            )

    def _build_startup_error(self) -> SetupError:
        log_tail = self.log.read_text(errors="replace")[-2000:]
        return SetupError(f"PostgreSQL did not start:\n{log_tail}")
