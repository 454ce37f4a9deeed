"""Keeps the session's cache equal to what the snapshot sees."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..errors import InputError, MissingPagesError

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    from ..cache.cached_model import CachedModel
    from ..cache.session import Session

    Result = TypeVar("Result")
    # The type bayes._page_request: scopes, buckets, and whether compaction makes the request.
    PageRequest = tuple[list[str], list[int], bool]


def call_with_model(
    session: Session, model_id: int, function: Callable[[CachedModel], Result]
) -> tuple[Result | None, list[str] | None, PageRequest | None]:
    """Call `function` on a synchronized model. Return its result, error info or page request.

    The cache shrinks to its limit once no more pages are requested.
    """
    model, result, error_info = session.models[model_id], None, None
    try:
        result = function(model)
    except MissingPagesError as error:
        return None, None, (error.scopes, error.buckets, False)
    except InputError as error:
        error_info = error.error_info
    session.evict_pages(model)
    return result, error_info, None


def add_pages(
    session: Session,
    model_id: int,
    request: dict[str, Any],
    scopes: list[str] | None,
    buckets: list[int],
    pages: list[bytes],
) -> None:
    """Store the pages that SQL found for `request`."""
    model = session.compaction.model if request["is_compaction"] else session.models[model_id]
    found: dict[str, dict[int, bytes]] = {scope: {} for scope in request["scopes"]}
    for scope, bucket, page in zip(scopes, buckets, pages) if scopes else ():
        found[scope][bucket] = page
    for scope, scope_pages in found.items():
        model.add_pages(scope, request["buckets"], scope_pages)


def record_write(session: Session, xid: str, statement_time: float, sequence: str | None) -> str:
    session.clear_access_cache()
    return session.writes.record_write(xid, statement_time, sequence)
