"""The `@operation` decorator, which makes a synchronous and an asynchronous method from `Steps`.

To add a call, write one method that returns `Steps[T]` in the class for its topic:

    @operation
    def prune(self, max_tokens: int) -> Steps[int]:
        return self._fetch_value("prune", max_tokens)

On `Model` it then returns an `int`, and on `AsyncModel` a coroutine.
"""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, Self, overload
from weakref import WeakKeyDictionary
lazy import asyncio

from .steps import Steps, run_steps, run_steps_async

# Tasks that share a connection run one operation at a time. Otherwise one task's statements could
# run in another's savepoint, and be rolled back with it.
_connection_locks: WeakKeyDictionary[Any, asyncio.Lock] = WeakKeyDictionary()


class Synchronous:
    """Marks a class whose operations block. It needs a `connection` attribute."""


class Asynchronous:
    """Marks a class whose operations are coroutines. It needs a `connection` attribute."""


class operation[**P, T]:
    """A descriptor that runs `build_steps` in the way that the owning class is marked."""

    def __init__(self, build_steps: Callable[Concatenate[Any, P], Steps[T]]) -> None:
        @wraps(build_steps)
        def run(instance: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return run_steps(instance.connection, build_steps(instance, *args, **kwargs))

        @wraps(build_steps)
        async def run_async(instance: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
            connection, steps = instance.connection, build_steps(instance, *args, **kwargs)
            if (lock := _connection_locks.get(connection)) is None:
                lock = _connection_locks[connection] = asyncio.Lock()
            async with lock:
                return await run_steps_async(connection, steps)

        self.build_steps, self._run, self._run_async = build_steps, run, run_async

    @overload
    def __get__(self, instance: None, owner: type[Any]) -> Self: ...
    @overload
    def __get__(self, instance: Synchronous, owner: type[Any]) -> Callable[P, T]: ...
    @overload
    def __get__(
        self, instance: Asynchronous, owner: type[Any]
    ) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, instance: Any, owner: type[Any]) -> Any:
        if issubclass(owner, Synchronous):
            return self._run.__get__(instance, owner)
        if issubclass(owner, Asynchronous):
            return self._run_async.__get__(instance, owner)
        return self
