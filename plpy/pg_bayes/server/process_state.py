"""The state of this process that must change while it uses a private server."""

import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import SetupError


@contextmanager
def prepare_process() -> Iterator[None]:
    """Check the platform, hide libpq's environment variables and handle termination signals."""
    if sys.platform == "win32":
        raise SetupError(
            "`demo` and --local run a private server, which is not supported on Windows. "
            "Connect to a server with --dsn, or use WSL."
        )
    with _hide_libpq_variables(), _exit_on_signals():
        yield


@contextmanager
def _hide_libpq_variables() -> Iterator[None]:
    """Remove PGHOSTADDR and the like from the environment, for every connection in the block.

    They describe the user's own server. A connection string cannot override all of them: libpq
    always reads PGSERVICE, PGTZ and PGDATESTYLE.
    """
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if re.match("PG[A-Z]", name)}
    try:
        yield
    finally:
        os.environ.update(hidden)


@contextmanager
def _exit_on_signals() -> Iterator[None]:
    """Raise SystemExit on SIGTERM and SIGHUP, so that `finally` blocks stop the server."""
    previous_handlers = {
        number: signal.signal(number, lambda number, _frame: sys.exit(128 + number))
        for number in (signal.SIGTERM, signal.SIGHUP)
        # Under nohup, SIGHUP stays ignored.
        if signal.getsignal(number) is not signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
