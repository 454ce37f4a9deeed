"""Leave-one-out on the row path, in exact integers. It is slow, and right in every case.

It serves the documents that arrays cannot: those whose label would disappear, that were trained
before a prune, or whose counts exceed the precision of a float. It changes nothing in the cache.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..cache.cached_model import CachedModel
from ..maintenance.pruning import filter_tokens
from ..storage.counts import ScopeCounts
from ..storage.decay import encode_trained_weight
from ..storage.deltas import PendingCounts, add_delta
from ..storage.pages import DOCUMENT_WEIGHT, LAYER_SCOPE, SHARED_SCOPE
from ..storage.scaled_counts import scale_weight
from ..storage.token_format import FIELD_PRESENCE_SUFFIX
from ..training.encoder import TokenCounter, list_counted_labels, list_trained_scopes

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ..settings.model_settings import Settings


class LeaveOneOutCounts(ScopeCounts):
    """One scope's counts less `removed`. They are valid only for the tokens of `removed`."""

    def __init__(
        self, full: ScopeCounts, removed: PendingCounts, needs_vocabulary_size: bool
    ) -> None:
        self.scope, self.slots, self.pending = full.scope, full.slots, removed
        totals = full.get_label_totals()
        for label in removed.totals.keys() & totals.keys():
            totals[label] = [max(a - b, 0) for a, b in zip(totals[label], removed.totals[label])]
        self.totals = {label: sums for label, sums in totals.items() if sums[DOCUMENT_WEIGHT]}
        self.vocabulary_size = full.get_vocabulary_size() if needs_vocabulary_size else 0
        self.stats = full.stats and full.stats.copy()
        self.token_counts = {
            token: self._subtract(token, full.get_counts(token), by_label)
            for token, by_label in removed.token_counts.items()
        }

    def _subtract(
        self, token: bytes, original: dict[int, int], removed: dict[str, int]
    ) -> dict[int, int]:
        counts = original.copy()
        for label, count in removed.items():
            slot = self.slots.get(label, -1)
            remainder = counts.pop(slot, 0) - count
            if remainder > 0 and label in self.totals:
                counts[slot] = remainder
        if original and not counts and not token.endswith(FIELD_PRESENCE_SUFFIX):
            self.vocabulary_size -= 1
        if self.stats:
            self.stats.update_token(token, original, counts)
        return counts

    def get_label_totals(self) -> dict[str, list[int]]:
        return self.totals

    def get_vocabulary_size(self) -> int:
        return self.vocabulary_size

    def find_missing_buckets(self, tokens: Iterable[bytes]) -> set[int]:
        return set()

    def get_stored_counts(self, token: bytes) -> bytes:
        return b""

    def merge_pending(self, token: bytes, stored: bytes) -> dict[int, int]:
        return self.token_counts[token].copy()


def encode_training(
    settings: Settings,
    scope: str,
    tokens: list[bytes],
    label: str,
    weight: float,
    weight_scale: int,
    retained_digests: list[int] | None = None,
) -> bytes:
    """Return the delta of one training. After a prune, only `retained_digests` still count."""
    counter, labels = (
        TokenCounter(settings.algorithm, scale_weight(weight, weight_scale)),
        list_counted_labels(settings, label),
    )
    counter.add_documents([tokens])
    scopes = list_trained_scopes(settings, scope)
    delta = b"".join(
        [
            counter.format_segments(name, labels)
            + encode_trained_weight(name, weight, 1, weight_scale, settings.base_weight_scale)
            for name in scopes
        ]
    )
    return delta if retained_digests is None else filter_tokens(settings, delta, retained_digests)


def build_leave_one_out_model(
    model: CachedModel,
    scope: str,
    tokens: list[bytes],
    deltas: list[tuple[bytes, int]],
    available_bytes: int,
) -> CachedModel:
    """Return a model that can score only `tokens`, less some copies of each of the `deltas`."""
    settings, result = model.settings, CachedModel(model.settings)
    for delta, copy_count in deltas:
        single: dict[str, PendingCounts] = {}
        add_delta(single, delta)
        for name, pending in single.items():
            removed = result.pending.setdefault(name, PendingCounts())
            for label, sums in pending.totals.items():
                previous = removed.totals.get(label, [0] * len(sums))
                removed.totals[label] = [a + copy_count * b for a, b in zip(previous, sums)]
            for token, by_label in pending.token_counts.items():
                counts = removed.token_counts.setdefault(token, {})
                for label, count in by_label.items():
                    counts[label] = counts.get(label, 0) + copy_count * count
    for name in {scope} if settings.scope_kind == "tenant" else {scope, SHARED_SCOPE}:
        full, removed = model.get_counts(name), result.pending.get(name, PendingCounts())
        removed.token_counts = {**{token: {} for token in tokens}, **removed.token_counts}
        model.require_tokens(full, removed.token_counts, available_bytes)
        result.scopes[name] = LeaveOneOutCounts(
            full, removed, settings.algorithm.needs_vocabulary_size
        )
    if settings.refinement:
        result.scopes[LAYER_SCOPE] = model.get_counts(LAYER_SCOPE)
    return result
