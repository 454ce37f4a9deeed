"""Jobs: long work in steps, so that SQL can fetch what it needs and can cancel it between steps.

A job is a generator. It yields None where it may be paused, or a dict with some fields of the type
bayes._job_step, and is sent the reply to a request.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..errors import MissingPagesError

if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from typing import Any, TypeVar

    Result = TypeVar("Result")
    Job = Generator[dict[str, Any] | None, Any, Result]


def retry_with_pages(function: Callable[..., Result], *arguments: Any) -> Job[Result]:
    """Call `function` until it lacks no pages."""
    while True:
        try:
            return function(*arguments)
        except MissingPagesError as error:
            request = error.scopes, error.buckets, False
        yield {"page_request": request}
