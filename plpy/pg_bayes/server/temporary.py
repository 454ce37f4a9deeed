"""A private server that is deleted after use."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from .discovery import find_bin_dir
from .local_server import LocalServer
from .process_state import prepare_process


@contextmanager
def run_temporary_server(
    settings: Mapping[str, str] | None = None, bin_dir: Path | None = None
) -> Iterator[LocalServer]:
    """Yield a running server, then stop and delete it, also on SIGTERM and SIGHUP.

    `settings` are its configuration parameters. `bin_dir` defaults to `find_bin_dir()`.
    """
    # TMPDIR may be inaccessible to the server's user, or too long for a socket path.
    with prepare_process(), tempfile.TemporaryDirectory(prefix="pg_bayes-", dir="/tmp") as path:
        server = LocalServer(Path(path), bin_dir or find_bin_dir(), settings or {})
        try:
            server.start()
            yield server
        finally:
            server.stop()
