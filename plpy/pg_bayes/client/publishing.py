"""The operations that serve a model from a database that has no engine."""

from collections.abc import Callable
from typing import Any

from .model_base import ModelBase
from .operations import operation
from .steps import BlockingCall, Connection, ProgressCallback, Row, Steps
lazy from ..publishing import publication, synchronization
lazy from ..publishing.remote import connect_remote


class PublishingOperations(ModelBase):
    @operation
    def publish(self, dsn: str, on_progress: ProgressCallback | None = None) -> Steps[bool]:
        """Copy the model's weights to the database `dsn`. Return False if it had them already."""
        yield from self._require_engine()
        return (
            yield from self._call_remote(dsn, publication.publish_model, on_progress=on_progress)
        )

    @operation
    def sync(self, dsn: str, query: str, on_progress: ProgressCallback | None = None) -> Steps[Row]:
        """Make the model equal to the rows of `query` in the database `dsn`, and publish it there.

        Returns the rows `added` and `removed`, the `mirror` table, and whether it was `published`.
        """
        yield from self._require_engine()
        return (
            yield from self._call_remote(
                dsn, synchronization.sync_model, query, on_progress=on_progress
            )
        )

    @operation
    def unpublish(self, dsn: str) -> Steps[bool]:
        """Remove the model from the database `dsn`. Return whether its schema went too."""

        def run(_engine: Connection) -> bool:
            with connect_remote(dsn) as remote:
                return publication.unpublish_model(remote, self.name)

        is_dropped: bool = yield BlockingCall(run)
        return is_dropped

    def _require_engine(self) -> Steps[Any]:
        """Raise unless the model and the engine are here. This also begins a due transaction."""
        return self._fetch_value("explain_formula", None)

    def _call_remote[T](
        self,
        dsn: str,
        function: Callable[..., T],
        *arguments: Any,
        on_progress: ProgressCallback | None,
    ) -> Steps[T]:
        def run(engine: Connection) -> T:
            with connect_remote(dsn) as remote:
                callback = on_progress or (lambda *_: None)
                return function(engine, remote, self.name, *arguments, callback)

        result: T = yield BlockingCall(run)
        return result
