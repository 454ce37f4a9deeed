"""Counts a model's labels, for the label limit and for the start of self-training."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..storage.deltas import parse_segments
from ..storage.pages import DOCUMENT_COUNT, RESERVED_LABELS, SHARED_SCOPE

if TYPE_CHECKING:
    from ..cache.cached_model import CachedModel
    from ..storage.counts import ScopeCounts


def count_trained_labels(
    model: CachedModel, min_document_count: int, doc: str, doc_type: int
) -> int:
    """Return how many of the labels that `doc` could get have `min_document_count` documents."""
    is_tenant = model.settings.scope_kind == "tenant"
    scope = model.settings.reader.read(doc, doc_type)[0] if is_tenant else SHARED_SCOPE
    totals = model.get_counts(scope).get_label_totals()
    labels = totals.keys() - RESERVED_LABELS
    return sum([totals[label][DOCUMENT_COUNT] >= min_document_count for label in labels])


def exceeds_label_limit(model: CachedModel, labels: list[str], limit: int, delta: str) -> bool:
    """Return whether adding `labels` would give the model more than `limit`.

    The limit applies to each tenant, and only the hexadecimal `delta` says which gets which.
    """
    labels_by_scope = {SHARED_SCOPE: set(labels)}
    if model.settings.scope_kind == "tenant":
        labels_by_scope = {}
        for scope, label, *_ in parse_segments(bytes.fromhex(delta)):
            labels_by_scope.setdefault(scope, set()).add(label)
    model.require_scopes(labels_by_scope)
    return any(
        _exceeds_in_scope(model.get_counts(scope), added, limit)
        for scope, added in labels_by_scope.items()
    )


def _exceeds_in_scope(counts: ScopeCounts, labels: set[str], limit: int) -> bool:
    if len(counts.slots) + len(counts.pending.totals) + len(labels) <= limit:
        return False
    known = counts.get_label_totals().keys() - RESERVED_LABELS
    new_count = len(labels.difference(known, RESERVED_LABELS))
    return new_count > 0 and len(known) + new_count > limit
