"""Encodes the deltas that rename or drop a label. They need only the stored counts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..storage.decay import encode_trained_weight
from ..storage.deltas import format_segment
from ..storage.pages import DOCUMENT_FREQUENCY_LABEL, SHARED_SCOPE, ZERO_TOTALS
from .page_ranges import read_page_range

if TYPE_CHECKING:
    from ..cache.cached_model import CachedModel


def encode_label_change(
    model: CachedModel, scope: str, range_index: int, label: str, new_name: str | None
) -> str:
    """Return a hexadecimal delta that moves `label` to `new_name`, or drops it if that is None.

    The first page range has the totals. Dropping documents also drops all document frequencies,
    as only their texts could say how much of each is theirs.
    """
    counts = model.get_counts(scope)
    label_totals, segments = counts.get_label_totals(), []
    drops_documents = new_name is None and not model.settings.multilabel
    for name in label_totals.keys() & {
        label,
        DOCUMENT_FREQUENCY_LABEL if drops_documents else label,
    }:
        slot, totals = counts.slots[name], ZERO_TOTALS if range_index else label_totals[name]
        by_token = read_page_range(counts, range_index)
        cells = {token: by_slot[slot] for token, by_slot in by_token.items() if slot in by_slot}
        negated = [-total for total in totals], cells, [-count for count in cells.values()]
        segments.append(format_segment(scope, name, *negated))
        if new_name is not None:
            segments.append(format_segment(scope, new_name, totals, cells, [*cells.values()]))
    return b"".join(segments).hex()


def encode_dropped_weights(model: CachedModel, groups: list[tuple[float, int, int]]) -> str:
    """Return a hexadecimal delta that subtracts documents from the weight as trained.

    Each of `groups` is a weight, a number of documents, and their weight scale.
    """
    base_scale = model.settings.base_weight_scale
    return b"".join(
        encode_trained_weight(SHARED_SCOPE, -float(weight), count, weight_scale, base_scale)
        for weight, count, weight_scale in groups
    ).hex()
