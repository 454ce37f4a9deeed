"""Print the bin directory of the PostgreSQL that pg_bayes selects, and test its Python for NumPy.

Prints nothing if no server has plpython3u. The exit status is 0 only if NumPy can be imported.
"""

import sys

import psycopg

from pg_bayes.errors import SetupError
from pg_bayes.server import find_bin_dir, run_temporary_server


def main() -> int:
    try:
        bin_dir = find_bin_dir()
    except SetupError:
        return 1
    print(bin_dir)
    # Only a running server can tell which interpreter and module path plpython3u uses.
    with (
        run_temporary_server(bin_dir=bin_dir) as server,
        psycopg.connect(server.dsn()) as connection,
    ):
        connection.execute("CREATE EXTENSION plpython3u")
        try:
            connection.execute("DO 'import numpy' LANGUAGE plpython3u")
        except psycopg.errors.ExternalRoutineException:
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
