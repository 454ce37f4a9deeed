"""Finds the tokens that a newly stored margin layer has and its model's counts lack."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

from ..storage.deltas import format_segment
from ..storage.pages import LAYER_SCOPE, SHARED_SCOPE, ZERO_TOTALS, parse_page
from ..storage.token_format import MARKER_PREFIX
from .page_ranges import get_range_buckets

if TYPE_CHECKING:
    from ..cache.cached_model import CachedModel


def encode_unknown_tokens(model: CachedModel, range_index: int) -> str:
    """Return a hexadecimal delta that removes them from a page range of the compacted layer."""
    layer, shared = model.get_counts(LAYER_SCOPE), model.get_counts(SHARED_SCOPE)
    buckets = get_range_buckets(layer, range_index)
    layer.require_buckets(buckets)
    tokens = [token for bucket in buckets for token in parse_page(layer.pages[bucket])]
    shared.require_buckets(shared.find_missing_buckets(tokens))
    shared.get_label_totals()
    cells: dict[int, dict[bytes, int]] = defaultdict(dict)
    for token in tokens:
        is_pending = token in shared.pending.token_counts
        counts = shared.get_counts(token) if is_pending else shared.get_stored_counts(token)
        if not counts and not token.startswith(MARKER_PREFIX):
            for slot, weight in layer.get_counts(token).items():
                cells[slot][token] = -weight
    return b"".join(
        format_segment(LAYER_SCOPE, layer.header.labels[slot], ZERO_TOTALS, each, [*each.values()])
        for slot, each in cells.items()
    ).hex()
