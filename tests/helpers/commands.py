"""Runs `pg-bayes`, in this process or as a subprocess."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from click.testing import CliRunner

from pg_bayes.cli import main
from pg_bayes.cli.demo import SAMPLE

__all__ = ["COMMAND", "ROOT", "SAMPLE", "Commands", "run_command", "run_service"]

ROOT = Path(__file__).parents[2]
COMMAND = str(Path(sys.executable).with_name("pg-bayes"))


def run_command(*arguments, stdin=None):
    """Run the command in this process, which is faster than a subprocess."""
    return CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)


class Commands:
    """Runs commands against the database `dsn`."""

    def __init__(self, dsn):
        self.dsn = dsn

    def __call__(self, *arguments, stdin=None):
        """Assert that the command succeeds, and return its standard output."""
        result = run_command("--dsn", self.dsn, *arguments, stdin=stdin)
        assert result.exit_code == 0, result.output
        return result.stdout_bytes.decode()

    def read_json(self, *arguments, stdin=None):
        return json.loads(self(*arguments, "--json", stdin=stdin))

    def assert_failure(self, exit_code, *arguments, stdin=None):
        """Assert that the command exits with `exit_code`, and return its standard error."""
        result = run_command("--dsn", self.dsn, *arguments, stdin=stdin)
        assert result.exit_code == exit_code, result.output
        return result.stderr


@contextmanager
def run_service(*arguments, **options):
    """Run a serve command on a free port of loopback, and yield the port."""
    command = [COMMAND, *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield int(re.search(r"http://127.0.0.1:(\d+)", process.stderr.readline())[1])
        finally:
            process.terminate()
            stderr = process.communicate()[1]
    assert "Traceback" not in stderr
