"""`--local DIR`: a private server that keeps its data, and runs only while commands use it.

An exclusive lock on the server directory serializes startup and shutdown. Each command holds a
shared lock on the data directory while it runs, so the last one to exit can detect that, and stops
the server. The kernel releases the locks of a killed command, and the next reuses its server.
"""

import os
import shutil
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any
lazy import fcntl

import psycopg

from ..errors import SetupError
from .discovery import find_bin_dir
from .local_server import LocalServer
from .process_state import prepare_process
lazy from ..installation.installer import install

SERVER_DIRECTORY_NAME = "pg_bayes-server"
_STOP_TIMEOUT_SECONDS = 60
_RESTART_TIMEOUT_SECONDS = 10


class _PersistentServer(LocalServer):
    """A server in `directory`, addressed through its open file `descriptor` where /proc exists.

    That path is short enough for a socket. It also works when root runs the server as another
    user, below a directory that only root can access.
    """

    def __init__(self, directory: Path, descriptor: int) -> None:
        descriptor_path = Path(f"/proc/self/fd/{descriptor}")
        super().__init__(descriptor_path if descriptor_path.exists() else directory, Path(), {})
        self.descriptor = descriptor
        self.pid_file = self.data / "postmaster.pid"

    def _get_process_options(self) -> dict[str, Any]:
        # In a new session, the server does not receive the SIGINT of the command that started it.
        overrides = {"cwd": "/", "pass_fds": [self.descriptor], "start_new_session": True}
        return super()._get_process_options() | overrides

    def start(self) -> None:
        """Start the major version that created the data, or the newest if there is no data."""
        if self.data.exists():
            self.bin_dir = find_bin_dir(int((self.data / "PG_VERSION").read_text()))
        else:
            self.bin_dir = find_bin_dir()
            # The rename is atomic, so an interrupted initdb leaves no partial data directory.
            staging_directory = self.directory / "draft"
            shutil.rmtree(staging_directory, ignore_errors=True)
            self.initdb("-D", str(staging_directory))
            staging_directory.rename(self.data)
        # A server that was killed, or is still stopping, keeps the data locked briefly.
        deadline = time.monotonic() + _RESTART_TIMEOUT_SECONDS
        while True:
            self.log.unlink(missing_ok=True)
            try:
                return super().start()
            except SetupError:
                if not self.pid_file.exists() or time.monotonic() > deadline:
                    raise
                time.sleep(0.2)

    def ensure_installed(self) -> None:
        """Install or upgrade pg_bayes, unless the marker file names this release."""
        marker_path, release = self.directory / "installed", version("pg_bayes")
        if not marker_path.exists() or marker_path.read_text() != release:
            with psycopg.connect(self.dsn()) as connection:
                install(connection)
            marker_path.unlink(missing_ok=True)
            with marker_path.open("x") as marker:
                marker.write(release)

    def shut_down(self) -> None:
        """Stop the server, even if another process started it."""
        if self.process and self.process.poll() is None:
            self.stop()
        elif self.is_accepting_connections():
            with suppress(FileNotFoundError, ProcessLookupError):
                os.kill(int(self.pid_file.read_text().split()[0]), signal.SIGINT)
            deadline = time.monotonic() + _STOP_TIMEOUT_SECONDS
            while self.pid_file.exists() and time.monotonic() < deadline:
                time.sleep(0.01)


@contextmanager
def _open_directory(directory: Path, lock_mode: int | None = None) -> Iterator[int]:
    """Yield a file descriptor for `directory`, locked with flock's `lock_mode` if one is given."""
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        if lock_mode:
            fcntl.flock(descriptor, lock_mode)
        yield descriptor
    finally:
        os.close(descriptor)


def _is_unlocked(directory: Path) -> bool:
    try:
        with _open_directory(directory, fcntl.LOCK_EX | fcntl.LOCK_NB):
            return True
    except BlockingIOError:
        return False


def _prepare_server_directory(parent: Path, create: bool) -> Path:
    """Return the server directory in `parent`, after creating it if `create` is true."""
    directory = parent.absolute() / SERVER_DIRECTORY_NAME
    if not create and not directory.is_dir():
        raise SetupError(f"{parent} has no database. Check the name, or train with --create.")
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    directory.mkdir(mode=0o700, exist_ok=True)
    if os.geteuid() not in (0, directory.stat().st_uid):
        raise SetupError(f"{directory} belongs to another user.")
    return directory


@contextmanager
def run_persistent_server(parent: Path, create: bool = True) -> Iterator[str]:
    """Run the server stored in `parent`, and yield a connection string valid in this process.

    If there is none, create it, or raise SetupError if `create` is false.
    """
    with prepare_process():
        directory = _prepare_server_directory(parent, create)
        with _open_directory(directory) as descriptor, ExitStack() as shared_lock:
            os.fchmod(descriptor, 0o700)
            server = _PersistentServer(directory, descriptor)
            try:
                with _open_directory(directory, fcntl.LOCK_EX):
                    if not server.is_accepting_connections():
                        server.start()
                    shared_lock.enter_context(_open_directory(server.data, fcntl.LOCK_SH))
                    server.ensure_installed()
                yield server.dsn()
            finally:
                with _open_directory(directory, fcntl.LOCK_EX):
                    shared_lock.close()
                    if not server.data.exists() or _is_unlocked(server.data):
                        server.shut_down()
