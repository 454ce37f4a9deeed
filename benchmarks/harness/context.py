"""The options of a run, and access to the database of the current case."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psycopg

from pg_bayes.server import LocalServer

type Connection = psycopg.Connection[Any]

# The database in which this checkout is installed. Each case runs in a copy of it.
TEMPLATE_DATABASE = "installed"


@dataclass(frozen=True)
class Context:
    server: LocalServer
    corpora_directory: Path
    tune_cache_directory: Path
    release_directory: Path | None
    scale: float
    repeat_count: int
    database: str = "postgres"

    @property
    def dsn(self) -> str:
        return self.server.dsn(self.database)

    def connect(self, database: str | None = None) -> Connection:
        return psycopg.connect(self.server.dsn(database or self.database), autocommit=True)

    def execute(self, statement: str, *parameters: object) -> Any:
        """Run `statement` on a new connection, and return its first value, if it has one."""
        with self.connect() as connection:
            cursor = connection.execute(statement, parameters or None)
            row = cursor.fetchone() if cursor.description else None
            return row[0] if row else None

    def scale_count(self, count: int, minimum: int = 1) -> int:
        """Multiply a row count or a duration by `scale`."""
        return max(minimum, round(count * self.scale))

    def create_database(self, name: str, template: str = TEMPLATE_DATABASE) -> Context:
        """Replace the database `name` with a copy of `template`, and return its context."""
        self.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return replace(self, database=name)
