"""Ranks tokens for `prune`, and removes pruned tokens from deltas."""

from __future__ import annotations

from math import fsum, log
from typing import TYPE_CHECKING

from ..storage.deltas import format_segment, parse_segments
from ..storage.digests import compute_digest
from ..storage.pages import (
    ALL_DOCUMENTS_LABEL,
    DOCUMENT_FREQUENCY_LABEL,
    LAYER_SCOPE,
    RESERVED_LABELS,
    SHARED_SCOPE,
    TOKEN_COUNT_SUM,
)
from ..storage.token_format import FIELD_PRESENCE_SUFFIX, MARKER_PREFIX
from .page_ranges import read_page_range

if TYPE_CHECKING:
    from typing import Any

    from ..cache.cached_model import CachedModel
    from ..settings.model_settings import Settings


def list_mutual_information(
    model: CachedModel, scope: str, range_index: int
) -> list[dict[str, Any]]:
    """Return each token's digest and its term of the mutual information of tokens and labels.

    An internal token has None, and is never pruned.
    """
    if scope == LAYER_SCOPE:
        return []
    scope_counts, scale = model.get_counts(scope), model.settings.weight_scale
    counts_by_token = read_page_range(scope_counts, range_index)
    totals, slots, rows = scope_counts.get_label_totals(), scope_counts.slots, []
    sums = {
        slots[label]: totals[label][TOKEN_COUNT_SUM] for label in totals.keys() - RESERVED_LABELS
    }
    overall_slot = slots.get(ALL_DOCUMENTS_LABEL, -1)
    overall_sum = sum(sums.values())
    if ALL_DOCUMENTS_LABEL in totals:
        overall_sum = totals[ALL_DOCUMENTS_LABEL][TOKEN_COUNT_SUM]
    for token, counts in counts_by_token.items():
        cells = [(counts[slot], sums[slot]) for slot in counts.keys() & sums.keys()]
        overall = counts.get(overall_slot) or sum([count for count, _ in cells])
        if overall_slot in counts:
            # A tag is compared with the documents that lack it, and so is the lack of every tag.
            cells += [(overall - count, overall_sum - total) for count, total in cells] or [
                (overall, overall_sum - max(sums.values(), default=0))
            ]
        information = fsum(
            [
                count / scale * (log(count * overall_sum) - log(overall * total))
                for count, total in cells
                if count > 0 and total > 0
            ]
        )
        # Among tokens without information, as with a single label, the frequent ones are retained.
        information += overall / scale * 1e-9
        is_internal = token.endswith(FIELD_PRESENCE_SUFFIX)
        digest = compute_digest(scope, [token])
        rows.append({"digest": digest, "information": None if is_internal else information})
    return rows


def _compute_token_digest(scope: str, token: bytes) -> int:
    """A token's weights in the margin layer are retained or dropped with its counts."""
    return compute_digest(SHARED_SCOPE if scope == LAYER_SCOPE else scope, [token])


def list_token_digests(delta: bytes) -> list[int]:
    tokens = {(scope, token) for scope, _, _, each, _ in parse_segments(delta) for token in each}
    return sorted({_compute_token_digest(scope, token) for scope, token in tokens})


def filter_tokens(settings: Settings, delta: bytes, digests: list[int]) -> bytes:
    """Return `delta` with only the tokens that have one of `digests`."""
    retained_digests, segments = set(digests), []
    for scope, label, totals, tokens, counts in parse_segments(delta):
        cells = dict(zip(tokens, counts))
        retained = {
            token: count
            for token, count in cells.items()
            if _compute_token_digest(scope, token) in retained_digests
            or token.startswith(MARKER_PREFIX)
        }
        # Where the token count sum is a denominator for its tokens, it has to shrink with them.
        if settings.algorithm.counts_repeats and label != DOCUMENT_FREQUENCY_LABEL:
            totals[TOKEN_COUNT_SUM] -= sum(cells.values()) - sum(retained.values())
        segments.append(format_segment(scope, label, totals, retained, list(retained.values())))
    return b"".join(segments)
