"""Sums deltas for compaction: by label first, which lets whole segments be processed at once."""

from __future__ import annotations

from collections import defaultdict
from itertools import compress

from ..storage.deltas import PendingCounts

# The memory that each takes, with its share of the formatted cells.
_LABEL_BYTES, _COUNT_BYTES = 900, 200


class BatchCounts(PendingCounts):
    """What a merge batch adds to one scope. It has `by_label` instead of `token_counts`."""

    def __init__(self) -> None:
        super().__init__()
        self.by_label: dict[str, dict[bytes, int]] = {}
        # The tokens that a margin layer is to lose, whatever their values.
        self.removed_tokens: set[bytes] = set()

    def add_segment(self, label: str, totals: list[int], cells: dict[bytes, int]) -> int:
        """Return the bytes of memory that this took."""
        self.add_totals(label, totals)
        sums = self.by_label.get(label)
        if sums is None:
            self.by_label[label] = cells
            return _LABEL_BYTES + len(cells) * _COUNT_BYTES
        previous_size = len(sums)
        for token in sums.keys() & cells.keys():
            cells[token] += sums[token]
        sums.update(cells)
        return (len(sums) - previous_size) * _COUNT_BYTES

    def format_cells(self, slots: dict[str, int]) -> dict[bytes, bytes]:
        """Return the non-zero counts of each token, as a page has them."""
        texts: dict[bytes, bytes] = defaultdict(bytes, dict.fromkeys(self.removed_tokens, b""))
        for label, cells in self.by_label.items():
            counts, format_cell = cells.values(), (b"%d %%d " % slots[label]).__mod__
            for token, text in zip(compress(cells, counts), map(format_cell, filter(None, counts))):
                texts[token] += text
        return texts
