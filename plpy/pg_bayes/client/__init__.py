"""The Python client. Each method is a SQL call, which has the logic and the defaults.

The calls are defined once, with `@operation`. The classes here add only what cannot be shared:
connecting, closing and streaming.
"""

from collections.abc import AsyncGenerator, Generator
from typing import Any, Self, cast

import psycopg
from psycopg.rows import scalar_row

from .database import DatabaseOperations
from .evaluation import EvaluationOperations
from .management import ManagementOperations
from .operations import Asynchronous, Synchronous
from .publishing import PublishingOperations
from .scoring import ScoringOperations
from .settings import RebuildOperations
from .steps import Row
from .training import TrainingOperations

__all__ = ["CONNECTION_DEFAULTS", "AsyncBayes", "AsyncModel", "Bayes", "Model", "Row"]

CONNECTION_DEFAULTS: dict[str, Any] = {"autocommit": True, "client_encoding": "UTF8"}
_EXPORT_QUERY = "SELECT line::text FROM bayes.export_model(%s) AS line"


class _ModelOperations(
    TrainingOperations,
    RebuildOperations,
    ScoringOperations,
    EvaluationOperations,
    ManagementOperations,
    PublishingOperations,
):
    """One operation for each SQL function whose first argument is a model's name."""


class Model(_ModelOperations, Synchronous):
    """One model of a `Bayes`."""

    bayes: Bayes

    def export_model(self) -> Generator[str]:
        """Stream the model as lines of JSON. The connection is busy until the last is read."""
        with psycopg.Cursor(self.connection, row_factory=scalar_row) as cursor:
            yield from cursor.stream(_EXPORT_QUERY, [self.name])


class AsyncModel(_ModelOperations, Asynchronous):
    """One model of an `AsyncBayes`. It has the methods of `Model`, as coroutines."""

    bayes: AsyncBayes

    def export_model(self) -> AsyncGenerator[str]:
        """Stream the model as lines of JSON. The connection is busy until the last is read."""
        cursor = psycopg.AsyncCursor(self.connection, row_factory=scalar_row)
        return cast("AsyncGenerator[str]", cursor.stream(_EXPORT_QUERY, [self.name]))


class Bayes(DatabaseOperations[Model], Synchronous):
    """The models of a database. Calls take part in the transaction of `connection`."""

    _model_class = Model
    _owns_connection = False

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection = connection

    @classmethod
    def connect(cls, conninfo: str = "", **options: Any) -> Self:
        """Open a connection in autocommit mode. `options` are passed to `psycopg.connect`."""
        bayes = cls(psycopg.connect(conninfo, **CONNECTION_DEFAULTS | options))
        bayes._owns_connection = True
        return bayes

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: Any) -> None:
        if self._owns_connection:
            self.connection.__exit__(*exception_info)

    def close(self) -> None:
        """Close the connection if `connect` opened it."""
        self.__exit__(None, None, None)

    def export_model(self, model: str) -> Generator[str]:
        """Stream the model named `model` as lines of JSON."""
        return self.model(model).export_model()


class AsyncBayes(DatabaseOperations[AsyncModel], Asynchronous):
    """`Bayes` for asyncio. Every method that uses the connection is a coroutine."""

    _model_class = AsyncModel
    _owns_connection = False

    def __init__(self, connection: psycopg.AsyncConnection[Any]) -> None:
        self.connection = connection

    @classmethod
    async def connect(cls, conninfo: str = "", **options: Any) -> Self:
        """Open a connection in autocommit mode. `options` are passed to psycopg."""
        options = CONNECTION_DEFAULTS | options
        bayes = cls(await psycopg.AsyncConnection.connect(conninfo, **options))
        bayes._owns_connection = True
        return bayes

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception_info: Any) -> None:
        if self._owns_connection:
            await self.connection.__aexit__(*exception_info)

    async def close(self) -> None:
        """Close the connection if `connect` opened it."""
        await self.__aexit__(None, None, None)

    def export_model(self, model: str) -> AsyncGenerator[str]:
        """Stream the model named `model` as lines of JSON."""
        return self.model(model).export_model()
