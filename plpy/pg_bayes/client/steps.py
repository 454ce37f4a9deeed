"""The units of I/O, each of which runs on a synchronous or an asynchronous connection.

A client call is a generator (`Steps`) that yields steps and receives their results. It does no I/O
itself, so one definition serves `Bayes` and `AsyncBayes`.
"""

from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary
lazy import asyncio

import psycopg
from psycopg.rows import dict_row, tuple_row
from psycopg.types.json import JsonbLoader

type Row = dict[str, Any]
type Parameters = Sequence[Any] | Mapping[str, Any] | None
type Steps[T] = Generator[Query | Transaction | BlockingCall, Any, T]
type Connection = psycopg.Connection[Any]
type AsyncConnection = psycopg.AsyncConnection[Any]
# Takes the name of a stage, the work that is done, and the total if it is known.
type ProgressCallback = Callable[[str, int, int | None], object]


def run_steps[T](connection: Connection, steps: Steps[T]) -> T:
    """Run `steps` on `connection`, and return the generator's return value."""
    result = None
    while True:
        try:
            step = steps.send(result)
        except StopIteration as stop:
            value: T = stop.value
            return value
        result = step.run(connection)


async def run_steps_async[T](connection: AsyncConnection, steps: Steps[T]) -> T:
    """The asynchronous form of `run_steps`."""
    result = None
    while True:
        try:
            step = steps.send(result)
        except StopIteration as stop:
            value: T = stop.value
            return value
        result = await step.run_async(connection)


class Query:
    """One statement. Its result is a list of tuples, or of dicts if `as_dicts` is true.

    It uses a plain cursor, whatever the connection's factories are. It is not prepared behind a
    pooler, which may send the next statement to another backend.
    """

    def __init__(self, text: str, parameters: Parameters = None, as_dicts: bool = False) -> None:
        self.text, self.parameters, self.as_dicts = text, parameters, as_dicts

    def run(self, connection: Connection) -> Any:
        if connection not in _prepare_options:
            _store_prepare_option(connection, _BACKEND_PID._execute(connection, False))
        return self._execute(connection, _prepare_options[connection])

    async def run_async(self, connection: AsyncConnection) -> Any:
        if connection not in _prepare_options:
            _store_prepare_option(connection, await _BACKEND_PID._execute_async(connection, False))
        return await self._execute_async(connection, _prepare_options[connection])

    def _create_cursor(self, cursor_class: Any, connection: Connection | AsyncConnection) -> Any:
        cursor = cursor_class(connection, row_factory=dict_row if self.as_dicts else tuple_row)
        if self.as_dicts:
            # Django's connections load jsonb as text.
            cursor.adapters.register_loader("jsonb", JsonbLoader)
        return cursor

    def _execute(self, connection: Connection, prepare: bool | None) -> Any:
        cursor = self._create_cursor(psycopg.Cursor, connection)
        cursor.execute(self.text, self.parameters, prepare=prepare)
        return [] if cursor.rownumber is None else cursor.fetchall()

    async def _execute_async(self, connection: AsyncConnection, prepare: bool | None) -> Any:
        cursor = self._create_cursor(psycopg.AsyncCursor, connection)
        await cursor.execute(self.text, self.parameters, prepare=prepare)
        return [] if cursor.rownumber is None else await cursor.fetchall()


_BACKEND_PID = Query("SELECT pg_catalog.pg_backend_pid()")
# psycopg's `prepare` argument for each connection. None prepares a statement that is run often.
_prepare_options: WeakKeyDictionary[Any, bool | None] = WeakKeyDictionary()


def _store_prepare_option(connection: Connection | AsyncConnection, pid_rows: Any) -> None:
    """Detect a pooler: at startup it reports a process id of its own, not that of a backend."""
    _prepare_options[connection] = None if pid_rows == [(connection.info.backend_pid,)] else False


class Transaction:
    """Runs `steps` atomically: in a savepoint if a transaction is open, or else in its own.

    Run a query before it, so that a connection without autocommit has begun its transaction.
    """

    def __init__(self, steps: Steps[Any]) -> None:
        self.steps = steps

    def run(self, connection: Connection) -> Any:
        with connection.transaction():
            return run_steps(connection, self.steps)

    async def run_async(self, connection: AsyncConnection) -> Any:
        async with connection.transaction():
            return await run_steps_async(connection, self.steps)


class BlockingCall:
    """Calls `function` with a synchronous connection, for code that has no asynchronous form.

    On an asynchronous connection it runs in a thread, in the same session and transaction.
    """

    def __init__(self, function: Callable[[Connection], Any]) -> None:
        self.function = function

    def run(self, connection: Connection) -> Any:
        return self.function(connection)

    async def run_async(self, connection: AsyncConnection) -> Any:
        async with connection.lock:
            thread = asyncio.ensure_future(asyncio.to_thread(self._run_borrowed, connection))
            try:
                return await asyncio.shield(thread)
            except asyncio.CancelledError:
                # The lock must be held until the thread has stopped using the connection.
                await connection.cancel_safe()
                await asyncio.gather(thread, return_exceptions=True)
                raise

    def _run_borrowed(self, connection: AsyncConnection) -> Any:
        pgconn = connection.pgconn
        handlers = pgconn.notice_handler, pgconn.notify_handler
        borrowed = _BorrowedConnection(pgconn)
        borrowed.prepare_threshold = None
        # The constructor has replaced the owner's handlers.
        pgconn.notice_handler, pgconn.notify_handler = handlers
        return self.function(borrowed)


class _BorrowedConnection(psycopg.Connection[Any]):
    """A synchronous interface to a libpq connection that another object owns."""

    def __del__(self, *_: Any) -> None:
        """Skip psycopg's warning about a connection that is still open."""


def fetch_tuples(query: str, parameters: Parameters = None) -> Steps[list[Any]]:
    """Run `query`, and return its rows as tuples."""
    rows: list[Any] = yield Query(query, parameters)
    return rows


def fetch_dicts(query: str, parameters: Parameters = None) -> Steps[list[Row]]:
    """Run `query`, and return its rows as dicts."""
    rows: list[Row] = yield Query(query, parameters, as_dicts=True)
    return rows


def fetch_value(query: str, parameters: Parameters = None) -> Steps[Any]:
    """Run `query`, and return the first column of its first row."""
    return (yield Query(query, parameters))[0][0]
