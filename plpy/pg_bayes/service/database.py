"""The service's connection pool and its read-only queries."""

from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg_pool import AsyncConnectionPool

from ..client import CONNECTION_DEFAULTS
from ..client.steps import Query
from ..errors import NotFound
from .errors import RequestError, convert_database_error
from .options import Options

_POOL_TIMEOUT_SECONDS = 2


class Database:
    def __init__(self, options: Options) -> None:
        self.pool = AsyncConnectionPool(
            options.dsn,
            kwargs={
                **CONNECTION_DEFAULTS,
                "connect_timeout": 5,
                "fallback_application_name": "pg-bayes serve",
            },
            # With no minimum, the first request after an outage connects without any backoff.
            min_size=0,
            max_size=options.connections,
            timeout=_POOL_TIMEOUT_SECONDS,
            reconnect_timeout=_POOL_TIMEOUT_SECONDS,
            open=False,
        )

    async def select(
        self, model: str, select_list: str, parameters: Sequence[Any]
    ) -> tuple[Any, ...]:
        """Return the values of `select_list`, which uses `model`, or raise RequestError."""
        try:
            return await self._fetch_row(select_list, parameters)
        except psycopg.Error as error:
            request_error = convert_database_error(error)
            # An unknown model and an unknown label have the same SQLSTATE.
            if isinstance(error, NotFound):
                await self.check_trained(model)
                request_error.status_code = 400
            raise request_error from None

    async def check_trained(self, model: str) -> None:
        """Raise RequestError if `model` is missing, or if the view `models` shows it untrained."""
        try:
            # The view has no row for a role with only `score`, so `classify` checks the name.
            document_count, _ = await self._fetch_row(
                "(SELECT documents FROM bayes.models WHERE model = %s), "
                "bayes.classify(%s, NULL::text)",
                [model, model],
            )
        except psycopg.Error as error:
            raise convert_database_error(error) from None
        if document_count == 0:
            raise RequestError(503, f'model "{model}" has no training', "Train it first.", "P0002")

    async def _fetch_row(self, select_list: str, parameters: Sequence[Any]) -> tuple[Any, ...]:
        # BEGIN READ ONLY would cost a round trip, and SET would persist in a pooler's connection.
        query = f"SELECT set_config('transaction_read_only', 'on', true), {select_list}"
        # After a restart, each idle connection fails once. A retry is safe, as nothing is written.
        remaining_retries = self.pool.max_size
        while True:
            connection = await self.pool.getconn()
            try:
                rows: list[tuple[Any, ...]] = await Query(query, parameters).run_async(connection)
                return rows[0][1:]
            except psycopg.OperationalError:
                if not connection.broken or not remaining_retries:
                    raise
                remaining_retries -= 1
            finally:
                await self.pool.putconn(connection)
