"""One scope's counts as a snapshot sees them: the fetched pages plus the pending deltas."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..errors import MissingPagesError
from .pages import (
    DOCUMENT_WEIGHT,
    ZERO_TOTALS,
    ScopeHeader,
    build_bucket_finder,
    find_counts,
    parse_counts,
)

if TYPE_CHECKING:
    from collections.abc import Iterable

    from .deltas import PendingCounts
    from .spill import SpilledPages
    from .vocabulary_stats import VocabularyStats


class ScopeCounts:
    def __init__(
        self,
        scope: str,
        header: bytes,
        pending: PendingCounts,
        stats_class: type[VocabularyStats] | None,
    ) -> None:
        self.scope = scope
        self.header = ScopeHeader(header)
        self.find_bucket = build_bucket_finder(self.header.bucket_count)
        self.pending = pending
        self.pages: dict[int, bytes] | SpilledPages = {}
        self.slots = {label: slot for slot, label in enumerate(self.header.labels) if label}
        self._free_slots = [slot for slot, label in enumerate(self.header.labels) if not label]
        # +1 or -1 for each token that the pending deltas add to the vocabulary or remove from it.
        self._size_changes: dict[bytes, int] = {}
        self._size_change_sum = 0
        self.stats = stats_class(self.header.statistics, self.slots) if stats_class else None

    def get_label_totals(self) -> dict[str, list[int]]:
        """Return the totals of each label that has documents, and assign slots to new labels."""
        totals = dict(zip(self.header.labels, self.header.totals))
        for label, added in self.pending.totals.items():
            totals[label] = [old + new for old, new in zip(totals.get(label, ZERO_TOTALS), added)]
            if label not in self.slots:
                self.slots[label] = self._free_slots.pop() if self._free_slots else len(self.slots)
        return {label: sums for label, sums in totals.items() if sums[DOCUMENT_WEIGHT]}

    def find_missing_buckets(self, tokens: Iterable[bytes]) -> set[int]:
        if len(self.pages) == self.header.bucket_count:
            return set()
        return {bucket for bucket in map(self.find_bucket, tokens) if bucket not in self.pages}

    def require_buckets(self, buckets: Iterable[int]) -> None:
        """Raise MissingPagesError if any of `buckets` has not been fetched."""
        missing = sorted([bucket for bucket in buckets if bucket not in self.pages])
        if missing:
            raise MissingPagesError([self.scope], missing)

    def get_stored_counts(self, token: bytes) -> bytes:
        """Return the token's unparsed counts, without the pending deltas."""
        page = self.pages.get(self.find_bucket(token))
        if page is None:
            raise MissingPagesError([self.scope], [self.find_bucket(token)])
        return find_counts(page, token)

    def merge_pending(self, token: bytes, stored: bytes) -> dict[int, int]:
        """Return the token's scaled count for each slot, given its unparsed `stored` counts."""
        counts = parse_counts(stored)
        added = self.pending.token_counts.get(token)
        if added:
            for label, count in added.items():
                slot = self.slots[label]
                count += counts.pop(slot, 0)
                if count:
                    counts[slot] = count
        return counts

    def get_counts(self, token: bytes) -> dict[int, int]:
        return self.merge_pending(token, self.get_stored_counts(token))

    def get_vocabulary_size(self) -> int:
        """Return the number of known tokens, and bring `stats` up to date."""
        self.require_buckets(self.find_missing_buckets(self.pending.get_uncounted_tokens()))
        self.get_label_totals()
        for token in self.pending.get_uncounted_tokens():
            stored = self.get_stored_counts(token)
            current = self.merge_pending(token, stored)
            if self.stats:
                self.stats.update_token(token, parse_counts(stored), current)
            change = bool(current) - bool(stored)
            self._size_change_sum += change - self._size_changes.get(token, 0)
            self._size_changes[token] = change
        self.pending.changed_tokens = set()
        internal_count = self.stats.count_internal_tokens() if self.stats else 0
        return self.header.vocabulary_size + self._size_change_sum - internal_count
