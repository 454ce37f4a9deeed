"""Drives a compaction."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..errors import MissingPagesError
from ..maintenance.compaction import Compaction

if TYPE_CHECKING:
    from typing import Any

    from ..cache.session import Session, StoredSettings


def begin(
    session: Session, settings: StoredSettings, max_bytes: int | None, max_cost: float | None
) -> bool:
    session.compaction = Compaction(session.get_settings(settings), max_bytes, max_cost)
    return True


def merge_pages(session: Session, is_last: bool) -> dict[str, Any]:
    """Return the new pages up to the next page request, and the most labels of their scopes.

    The remainders are in reverse order, so that the first to be merged gets the highest id.
    """
    rows, page_request = [], None
    try:
        for row in session.compaction.generate_pages(is_last):
            rows.append(row)
    except MissingPagesError as error:
        page_request = error.scopes, error.buckets, True
    scopes, buckets, pages, label_counts = map(list, zip(*rows)) if rows else ([], [], [], [0])
    return {
        "scopes": scopes,
        "buckets": buckets,
        "pages": pages,
        "max_label_count": max(label_counts),
        "remainders": [] if page_request else session.compaction.take_remainders()[::-1],
        "page_request": page_request,
    }
