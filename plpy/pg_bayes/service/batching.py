"""Combines concurrent requests in one query, as a round trip costs more than scoring a doc."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from .errors import RequestError

_MAX_BATCH_SIZE = 16

# Takes a model's name and docs, and returns one result for each doc.
type BatchFunction = Callable[[str, list[str]], Awaitable[Sequence[Any]]]


class Batcher:
    """A batch closes on the event loop's next iteration, so a single request is not delayed."""

    def __init__(self, run_batch: BatchFunction) -> None:
        self.run_batch = run_batch
        self.open_batches: dict[str, tuple[list[str], asyncio.Task[Sequence[Any]]]] = {}

    async def submit(self, model: str, doc: str) -> Any:
        """Add `doc` to the open batch of `model`, and return its result."""
        if model not in self.open_batches:
            docs: list[str] = []
            self.open_batches[model] = docs, asyncio.create_task(self._close_and_run(model, docs))
        docs, task = self.open_batches[model]
        index = len(docs)
        docs.append(doc)
        if len(docs) == _MAX_BATCH_SIZE:
            del self.open_batches[model]
        try:
            return (await asyncio.shield(task))[index]
        except RequestError as error:
            if len(docs) == 1 or error.status_code == 503:
                raise
        # Another request's doc may have caused the error, so retry this one alone.
        return (await self.run_batch(model, [doc]))[0]

    async def _close_and_run(self, model: str, docs: list[str]) -> Sequence[Any]:
        if len(docs) < _MAX_BATCH_SIZE:
            del self.open_batches[model]
        return await self.run_batch(model, docs)
