"""Models that last only as long as a Python object.

A process has one connection for each database, so that a fit does not start the server's Python
again. That connection holds an advisory lock whose key is in the names of the process's models. If
the process is killed, the next one to connect finds the lock released, and drops those models.
"""

import atexit
import os
import secrets
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any

import psycopg
from psycopg import sql

from ..client import Bayes, Model

# The first key of the two-key advisory locks.
_LOCK_CLASS = 0x62617973
_NAME_PREFIX = "pg_bayes_sklearn_"
_ORPHANED_MODELS = f"""
SELECT model FROM bayes.models
WHERE model ~ '^{_NAME_PREFIX}[0-9]+_[0-9]+$' AND owner::text = current_user AND NOT EXISTS (
    SELECT FROM pg_catalog.pg_locks
    WHERE locktype = 'advisory' AND classid = {_LOCK_CLASS}
      AND starts_with(model, '{_NAME_PREFIX}' || objid || '_')
)
"""


class _Database:
    """This process's connection to `dsn`, and the temporary models that it must drop."""

    def __init__(self, dsn: str) -> None:
        self._dsn, self._pid = dsn, os.getpid()
        self._lock_key = secrets.randbits(31)
        self._serial_numbers = count()
        self._mutex = threading.Lock()
        self._bayes: Bayes | None = None
        self._live_names: set[str] = set()
        self._released_names: list[str] = []
        atexit.register(self._close)

    def reserve_name(self) -> str:
        name = f"{_NAME_PREFIX}{self._lock_key}_{next(self._serial_numbers)}"
        self._live_names.add(name)
        return name

    @contextmanager
    def acquire(self) -> Iterator[Bayes]:
        """Yield the client for exclusive use, after reconnecting if the connection was lost."""
        try:
            with self._mutex:
                yield self._ensure_connected()
        finally:
            self._drop_released_models()

    def release(self, name: str) -> None:
        """Drop the model `name`: now, or when the connection is next free."""
        # A forked child inherits the parent's objects, but must not use its connection.
        if os.getpid() == self._pid and name in self._live_names:
            self._live_names.discard(name)
            self._released_names.append(name)
            self._drop_released_models()

    def _ensure_connected(self) -> Bayes:
        if self._bayes:
            with suppress(psycopg.OperationalError):
                self._bayes.rows("SELECT")
                return self._bayes
        bayes = Bayes.connect(self._dsn, fallback_application_name="pg_bayes.sklearn")
        try:
            lock = "SELECT pg_advisory_lock_shared(%s::integer, %s::integer)"
            bayes.rows(lock, [_LOCK_CLASS, self._lock_key])
            # This fails with a clearer error than the view if pg_bayes is not installed.
            bayes.rows("SELECT 'bayes'::regnamespace")
            self._released_names += [row["model"] for row in bayes.rows(_ORPHANED_MODELS)]
        except BaseException:
            bayes.close()
            raise
        self._bayes = bayes
        return bayes

    def _drop_released_models(self) -> None:
        # The garbage collector can call this during a query in the same thread, so it cannot wait.
        if self._released_names and self._mutex.acquire(blocking=False):
            try:
                # After an error the model is left as an orphan, for a later process to drop.
                while self._released_names and self._bayes:
                    with suppress(psycopg.Error):
                        self._bayes.drop_model(self._released_names.pop(), if_exists=True)
            finally:
                self._mutex.release()

    def _close(self) -> None:
        for name in list(self._live_names):
            self.release(name)
        if self._bayes and os.getpid() == self._pid:
            self._bayes.close()


# Keyed by process id and connection string.
_databases: dict[tuple[int, str], _Database] = {}


def _get_database(dsn: str) -> _Database:
    key = os.getpid(), dsn
    return _databases.get(key) or _databases.setdefault(key, _Database(dsn))


class TemporaryModel:
    """A model in the database `dsn` that is dropped when this object is garbage-collected.

    It is created on first use, with the `settings` of `create_model`. A pickle or a copy contains
    the model's export, and creates a model of its own.
    """

    def __init__(self, dsn: str, settings: dict[str, Any], export: list[str] | None = None) -> None:
        self._dsn, self._settings, self._export = dsn, settings, export
        self._name: str | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        export = self._export
        if self._name:
            with self.acquire() as model:
                export = list(model.export_model())
        return TemporaryModel, (self._dsn, self._settings, export)

    @contextmanager
    def acquire(self) -> Iterator[Model]:
        """Yield the model, with exclusive use of its connection."""
        database = _get_database(self._dsn)
        with database.acquire() as bayes:
            if self._name is None:
                name = database.reserve_name()
                weakref.finalize(self, database.release, name)
                self._create(bayes, name)
                self._name, self._export = name, None
            yield bayes.model(self._name)

    def _create(self, bayes: Bayes, name: str) -> None:
        if self._export is None:
            bayes.create_model(name, **self._settings)
        else:
            lines = sql.Literal(self._export).as_string(bayes.connection)
            bayes.import_model(name, f"SELECT unnest({lines}::text[])")
