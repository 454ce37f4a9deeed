"""The weight that documents had when they were trained, which sets a decayed model's smoothing.

A document trained at a weight scale up to the model's `base_weight_scale` counts with its weight at
that scale, which the labels' totals give. A later one also adds to the totals of DECAY_LABEL: its
scaled weight, and its weight in billionths. So a model that was never decayed stores nothing.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .deltas import format_segment
from .pages import (
    ALL_DOCUMENTS_LABEL,
    DECAY_LABEL,
    DOCUMENT_COUNT,
    DOCUMENT_WEIGHT,
    RESERVED_LABELS,
    ZERO_TOTALS,
)
from .scaled_counts import scale_weight

if TYPE_CHECKING:
    from typing import Any

# With less smoothing than this, a model with a long history grows overconfident.
MIN_ALPHA_FACTOR = 0.03
_TRAINED_WEIGHT_SCALE = 10**9


def encode_trained_weight(
    scope: str, weight: float, document_count: int, weight_scale: int, base_weight_scale: int
) -> bytes:
    """Return the segment, if any, for documents that each have `weight` at `weight_scale`."""
    if weight_scale <= base_weight_scale:
        return b""
    scaled, trained = [scale_weight(weight, each) for each in (weight_scale, _TRAINED_WEIGHT_SCALE)]
    totals = [scaled * document_count, 0, 0, trained * document_count]
    return format_segment(scope, DECAY_LABEL, totals, [], [])


def compute_trained_weight(weight: float, weight_scale: int, base_weight_scale: int) -> float:
    """Return what one document adds to the second result of `sum_weights`."""
    if weight_scale > base_weight_scale:
        return scale_weight(weight, _TRAINED_WEIGHT_SCALE) / _TRAINED_WEIGHT_SCALE
    return scale_weight(weight, weight_scale) / (base_weight_scale or 1)


def sum_document_weights(totals: dict[str, list[int]]) -> int:
    """Return the scaled weight of a scope's documents, given each label's `totals`."""
    labels = totals.keys() & {ALL_DOCUMENTS_LABEL} or totals.keys() - RESERVED_LABELS
    return sum([totals[label][DOCUMENT_WEIGHT] for label in labels])


def sum_weights(
    totals: dict[str, list[int]], weight_scale: int, base_weight_scale: int
) -> tuple[float, float]:
    """Return the decayed weight of a scope's documents, and their weight as trained."""
    scaled, later = sum_document_weights(totals), totals.get(DECAY_LABEL, ZERO_TOTALS)
    # A base of 0 has been scaled down to nothing, along with the documents trained at it.
    earlier = (scaled - later[DOCUMENT_WEIGHT]) / base_weight_scale if base_weight_scale else 0.0
    return scaled / weight_scale, earlier + later[DOCUMENT_COUNT] / _TRAINED_WEIGHT_SCALE


def compute_alpha_factor(math: Any, decayed_weight: Any, trained_weight: Any) -> Any:
    """Return the factor on alpha, for floats or arrays. It keeps smoothing in step with decay."""
    ratio = decayed_weight / math.where(trained_weight > 0, trained_weight, 1.0)
    return math.where(trained_weight > decayed_weight, math.maximum(ratio, MIN_ALPHA_FACTOR), 1.0)
