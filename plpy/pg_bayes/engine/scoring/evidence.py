"""A lazily filled table of each token's evidence: its terms, packed into one integer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..storage.token_format import get_token_prefix

if TYPE_CHECKING:
    from collections.abc import Callable

    from .formula import Formula, TokenTerms

    # A token or, for TF-IDF, a repeated token with its number of occurrences.
    EvidenceKey = bytes | tuple[bytes, int]

# A dictionary entry with its key, apart from the key's content.
_ENTRY_BYTES = 150
# Growth is reported to the cache in increments of this size.
ACCOUNTING_BYTES = 4096
# Tokens with more counts than this seldom have the same ones as another token.
_MAX_MEMOIZED_COUNTS = 4


class Evidence(dict):  # type: ignore[type-arg]
    """Maps a token to the integer that `pack` makes of its terms, or to 0 if it is unknown.

    A document is then scored by one `sum` in C.
    """

    __slots__ = ("add_memory_usage", "formula", "has_prefixes", "memo", "pack", "unaccounted_bytes")

    def __init__(
        self,
        formula: Formula,
        pack: Callable[[TokenTerms], int],
        add_memory_usage: Callable[[int], None],
    ) -> None:
        self.formula = formula
        self.pack = pack
        self.add_memory_usage = add_memory_usage
        self.unaccounted_bytes = 0
        # Whether tokens with equal counts can differ in their terms.
        self.has_prefixes = bool(formula.fields) or len(set(formula.settings.shares)) > 1
        # By stored counts. Most tokens are rare, and have the same counts as many others.
        self.memo: dict[object, int] = {}

    def __missing__(self, key: EvidenceKey) -> int:
        token, occurrences = key if isinstance(key, tuple) else (key, 1)
        scope_counts = self.formula.counts
        stored = scope_counts.get_stored_counts(token)
        memo_key: object = stored
        if token in scope_counts.pending.token_counts:
            memo_key = None
        elif stored and (self.has_prefixes or occurrences > 1):
            memo_key = get_token_prefix(token), occurrences, stored
        layer = self.formula.layer
        if layer and stored and memo_key:
            is_pending = token in layer.counts.pending.token_counts
            memo_key = None if is_pending else (memo_key, layer.counts.get_stored_counts(token))
        packed = self.memo.get(memo_key)
        if packed is None:
            counts = scope_counts.merge_pending(token, stored)
            packed = (
                self.pack(self.formula.compute_terms(token, counts, occurrences)) if counts else 0
            )
            # Large integers fragment the heap.
            self.unaccounted_bytes += packed.__sizeof__() * 5 // 4
            if memo_key is not None and len(counts) <= _MAX_MEMOIZED_COUNTS:
                self.memo[memo_key] = packed
                self.unaccounted_bytes += _ENTRY_BYTES + len(stored)
        self[key] = packed
        self.unaccounted_bytes += _ENTRY_BYTES + len(token)
        if self.unaccounted_bytes > ACCOUNTING_BYTES:
            size, self.unaccounted_bytes = self.unaccounted_bytes, 0
            self.add_memory_usage(size)
        return packed

    def clear(self) -> None:
        super().clear()
        self.memo = {}
