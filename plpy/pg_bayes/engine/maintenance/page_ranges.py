"""Reads a scope in page ranges, each small enough to hold in memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..storage.pages import parse_page

if TYPE_CHECKING:
    from ..storage.counts import ScopeCounts

PAGES_PER_RANGE = 1000


def count_page_ranges(counts: ScopeCounts) -> int:
    return -(-counts.header.bucket_count // PAGES_PER_RANGE)


def get_range_buckets(counts: ScopeCounts, range_index: int) -> range:
    return range(counts.header.bucket_count)[range_index * PAGES_PER_RANGE :][:PAGES_PER_RANGE]


def read_page_range(counts: ScopeCounts, range_index: int) -> dict[bytes, dict[int, int]]:
    """Return the counts of the range's tokens, in token order, with the pending deltas added."""
    buckets = get_range_buckets(counts, range_index)
    counts.require_buckets(buckets)
    counts.get_label_totals()
    pending = counts.pending.token_counts
    stored = {token: b"" for token in pending if counts.find_bucket(token) in buckets}
    for bucket in buckets:
        stored.update(parse_page(counts.pages[bucket]))
    return {
        token: merged
        for token in sorted(stored)
        if (merged := counts.merge_pending(token, stored[token]))
    }
