"""The database connection that a command uses."""

import sys
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import click
import psycopg

from ..client import Bayes
from . import output
lazy from ..server.persistent import run_persistent_server


class Session:
    """Connects on first use: to the private server in `local_directory`, or else to `dsn`."""

    def __init__(self, context: click.Context, dsn: str, local_directory: Path | None) -> None:
        self._dsn, self._local_directory = dsn, local_directory
        self._resources = context.with_resource(ExitStack())
        # Set by the commands that can populate a new private server.
        self.allow_create = False

    @cached_property
    def dsn(self) -> str:
        """The connection string. A private server starts now, and runs until the command ends.

        While it runs, libpq's environment variables are hidden from every connection.
        """
        if not self._local_directory:
            return self._dsn
        with output.show_spinner("Starting the server"):
            server = run_persistent_server(self._local_directory, self.allow_create)
            return self._resources.enter_context(server)

    @cached_property
    def bayes(self) -> Bayes:
        bayes = Bayes.connect(self.dsn, fallback_application_name="pg-bayes")
        self._resources.callback(bayes.connection.close)
        bayes.connection.add_notice_handler(_print_server_notice)
        return bayes

    def disconnect(self) -> None:
        """Release the connection and any private server. The next use starts them again."""
        self._resources.close()
        for name in ("dsn", "bayes"):
            vars(self).pop(name, None)


def _print_server_notice(notice: psycopg.errors.Diagnostic) -> None:
    """Print warnings, and on a terminal also progress notices."""
    if notice.severity_nonlocalized == "WARNING":
        output.print_notice(f"Warning: {notice.message_primary}")
    # Only notices from PL/pgSQL's RAISE are progress. PostgreSQL's own are about DDL.
    elif sys.stderr.isatty() and notice.source_function == "exec_stmt_raise":
        output.print_notice(notice.message_primary or "")
