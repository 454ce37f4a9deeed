"""Splits training that is too much for one slice of compaction into *remainders*.

Remainders are deltas with the same sum. They must be merged in order, because a label's totals
follow all its counts: compaction frees the label's slot when its totals reach zero.
"""

from __future__ import annotations

from itertools import chain
from typing import TYPE_CHECKING

from ..storage.deltas import format_segment
from ..storage.pages import ZERO_TOTALS, format_numbers

if TYPE_CHECKING:
    from ..storage.counts import ScopeCounts
    from .merge_batch import BatchCounts

# The costs of merging a token and of rewriting a header, in pages rewritten.
_TOKEN_COST, _HEADER_COST = 0.1, 3


def split_by_bytes(delta: bytes, max_bytes: int) -> list[bytes]:
    """Return remainders of about `max_bytes`. No count is parsed, so a large `delta` is cheap."""
    segments, totals_segments, no_totals = [], [], format_numbers(ZERO_TOTALS)
    for segment in delta.split(b"\xff")[1:]:
        scope, label, totals, tokens, counts = segment.split(b"\xfe")
        prefix = b"\xff%b\xfe%b\xfe" % (scope, label)
        if totals != no_totals:
            totals_segments.append(b"%b%b\xfe\xfe" % (prefix, totals))
        token_list, count_list = tokens.split(b"\0") if tokens else [], counts.split()
        step = max(len(token_list) * max_bytes // len(segment), 1)
        for start in range(0, len(token_list), step):
            part_tokens = b"\0".join(token_list[start : start + step])
            part_counts = b" ".join(count_list[start : start + step] or count_list)
            segments.append(b"%b%b\xfe%b\xfe%b " % (prefix, no_totals, part_tokens, part_counts))
    parts: list[list[bytes]] = []
    available_bytes = 0
    for segment in segments + totals_segments:
        if len(segment) > available_bytes:
            parts.append([])
            available_bytes = max_bytes
        parts[-1].append(segment)
        available_bytes -= len(segment)
    return list(map(b"".join, parts))


def split_by_cost(
    batch: dict[str, BatchCounts], scopes: dict[str, ScopeCounts], max_cost: float
) -> list[bytes]:
    """Return remainders that each rewrite about `max_cost` pages, or none if one would do.

    Each has the counts of a range of buckets, so that few pages are rewritten twice.
    """
    ordered_tokens, costs = {}, {}
    for scope, counts in batch.items():
        distinct = {*chain.from_iterable(counts.by_label.values())}
        buckets = dict(zip(distinct, map(scopes[scope].find_bucket, distinct)))
        ordered_tokens[scope] = sorted(buckets, key=buckets.__getitem__)
        costs[scope] = _HEADER_COST + len({*buckets.values()}) + _TOKEN_COST * len(buckets)
    part_count = round(sum(costs.values()) / max_cost)
    if part_count < 2:
        return []
    parts: list[list[bytes]] = [[] for _ in range(part_count)]
    # Positions are in parts: a scope's tokens are spread evenly from `start` to `end`.
    part_cost, end = sum(costs.values()) / part_count, 0.0
    for scope, tokens in ordered_tokens.items():
        start, end = end, min(end + costs[scope] / part_cost, part_count - 1e-6)
        step = (end - start) / (len(tokens) + 1)
        part_indices = {token: int(start + rank * step) for rank, token in enumerate(tokens)}
        for label, cells in batch[scope].by_label.items():
            cells_by_part: list[dict[bytes, int]] = [{} for _ in range(int(start), int(end) + 1)]
            for token, count in cells.items():
                if count:
                    cells_by_part[part_indices[token] - int(start)][token] = count
            for index, each in enumerate(cells_by_part, int(start)):
                totals = batch[scope].totals[label] if index == int(end) else ZERO_TOTALS
                if each or any(totals):
                    parts[index].append(
                        format_segment(scope, label, totals, each, [*each.values()])
                    )
    return [b"".join(part) for part in parts if part]
