"""Sums over a scope's whole vocabulary, kept in its header so that scoring needs no full scan.

Compaction updates them, and a reader corrects them for the tokens that have pending deltas.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .pages import ALL_DOCUMENTS_LABEL
from .token_format import (
    FIELD_PRESENCE_SUFFIX,
    MARKER_PREFIX,
    get_field_prefix,
    get_tokenizer_index,
)

if TYPE_CHECKING:
    # A field prefix and some integers.
    Key = tuple[bytes, tuple[int, ...]]


class VocabularyStats:
    """Stored as records `FE field 00 integers sum`. `slots` maps each label to its slot."""

    def __init__(self, stored: bytes, slots: dict[str, int]) -> None:
        self.slots = slots
        self.sums: dict[Key, int] = {}
        self._updated_counts: dict[bytes, dict[int, int]] = {}
        for record in stored.split(b"\xfe")[1:]:
            field, text = record.split(b"\0")
            *numbers, total = map(int, text.split())
            self.sums[field, tuple(numbers)] = total

    def copy(self) -> VocabularyStats:
        """Return the current sums, to be updated from the counts that they now reflect."""
        duplicate = type(self)(b"", self.slots)
        duplicate.sums = self.sums.copy()
        return duplicate

    def format(self) -> bytes:
        return b"".join(
            b"\xfe%b\0%b" % (field, b" ".join([b"%d" % number for number in (*numbers, total)]))
            for (field, numbers), total in self.sums.items()
        )

    def update_token(self, token: bytes, stored: dict[int, int], current: dict[int, int]) -> None:
        """Replace the contribution of the token's previous counts, initially `stored`."""
        for sign, counts in (-1, self._updated_counts.get(token, stored)), (1, current):
            for key, summand in self.list_summands(token, counts) if counts else ():
                total = self.sums.pop(key, 0) + sign * summand
                if total:
                    self.sums[key] = total
        self._updated_counts[token] = current

    def list_summands(self, token: bytes, counts: dict[int, int]) -> list[tuple[Key, int]]:
        """Return what a token with these counts adds to each sum."""
        raise NotImplementedError

    def count_internal_tokens(self) -> int:
        """Return how many stored tokens are bookkeeping, and not part of the vocabulary."""
        return 0


class CountHistogram(VocabularyStats):
    """How many tokens have each count.

    A key's integers are the tokenizer index and the count under ALL_DOCUMENTS_LABEL, alone for the
    number of such tokens, or followed by a slot and the count in that slot.
    """

    def list_summands(self, token: bytes, counts: dict[int, int]) -> list[tuple[Key, int]]:
        prefix = get_tokenizer_index(token), counts.get(self.slots.get(ALL_DOCUMENTS_LABEL, -1), 0)
        return [((b"", prefix), 1), *[((b"", (*prefix, *cell)), 1) for cell in counts.items()]]


class FieldStats(VocabularyStats):
    """For each field, its number of values, and the documents of each slot that have it."""

    def list_summands(self, token: bytes, counts: dict[int, int]) -> list[tuple[Key, int]]:
        field = get_field_prefix(token)
        if token.endswith(FIELD_PRESENCE_SUFFIX):
            return [((field, (slot,)), count) for slot, count in counts.items()]
        return [((field, ()), 1)]

    def list_fields(self) -> dict[bytes, tuple[int, dict[int, int]]]:
        """Return each field's number of values, which pruning can make 0, and its documents."""
        fields = {field: (self.sums.get((field, ()), 0), {}) for field, _ in self.sums}  # type: ignore[var-annotated]
        for (field, slot), count in self.sums.items():
            if slot:
                fields[field][1][slot[0]] = count
        return fields

    def count_internal_tokens(self) -> int:
        return len({field for field, _ in self.sums})


class MarkerStats(VocabularyStats):
    """For each slot of the margin layer, how many of its fitted documents are still trained."""

    def list_summands(self, token: bytes, counts: dict[int, int]) -> list[tuple[Key, int]]:
        if not token.startswith(MARKER_PREFIX):
            return []
        return [((b"", (slot,)), count) for slot, count in counts.items() if count > 0]
