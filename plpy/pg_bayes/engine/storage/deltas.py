"""The stored form of training that awaits compaction, and the sum of such deltas.

A delta is a sequence of segments, each `FF scope FE label FE totals FE tokens FE counts`. Tokens
are joined by 00, and a space follows each scaled count. A single count applies to all the tokens.
"""

from __future__ import annotations

from itertools import cycle
from typing import TYPE_CHECKING

from .pages import ENCODING_ERRORS, ZERO_TOTALS, format_numbers

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

# The memory that each takes in a PendingCounts; slightly more than measured.
_SCOPE_BYTES, _LABEL_BYTES, _TOKEN_BYTES, _COUNT_BYTES = 600, 300, 340, 70


def format_segment(
    scope: str, label: str, totals: list[int], tokens: Iterable[bytes], counts: list[int]
) -> bytes:
    return b"\xff%b\xfe%b\xfe%b\xfe%b\xfe%b" % (
        scope.encode(),
        label.encode("utf8", ENCODING_ERRORS),
        format_numbers(totals),
        b"\0".join(tokens),
        format_numbers(counts),
    )


def parse_segments(
    delta: bytes,
) -> Iterator[tuple[str, str, list[int], list[bytes], Iterable[int]]]:
    """Yield each segment's scope, label, totals, tokens, and a scaled count for each token."""
    for segment in delta.split(b"\xff")[1:]:
        scope, label, totals, tokens, counts = segment.split(b"\xfe")
        yield (
            scope.decode(),
            label.decode("utf8", ENCODING_ERRORS),
            list(map(int, totals.split())),
            tokens.split(b"\0") if tokens else [],
            cycle(map(int, counts.split())),
        )


def remove_label(delta: bytes, label: str) -> bytes:
    """Return `delta` without the segments of `label`."""
    encoded = label.encode("utf8", ENCODING_ERRORS)
    segments = [each for each in delta.split(b"\xff")[1:] if each.split(b"\xfe", 2)[1] != encoded]
    return b"\xff".join([b"", *segments])


class PendingCounts:
    """What the pending deltas add to one scope, by label name: only compaction assigns slots."""

    def __init__(self) -> None:
        self.totals: dict[str, list[int]] = {}
        self.token_counts: dict[bytes, dict[str, int]] = {}
        # The tokens that changed since the vocabulary size was computed; None until it has been.
        self.changed_tokens: set[bytes] | None = None

    def add_totals(self, label: str, totals: list[int]) -> None:
        previous = self.totals.get(label, ZERO_TOTALS)
        self.totals[label] = [old + added for old, added in zip(previous, totals)]

    def get_uncounted_tokens(self) -> Iterable[bytes]:
        """Return the tokens whose changes the vocabulary size does not reflect yet."""
        return self.token_counts if self.changed_tokens is None else self.changed_tokens


def add_delta(pending_by_scope: dict[str, PendingCounts], delta: bytes) -> int:
    """Add `delta` to `pending_by_scope`, and return the bytes of memory that this took."""
    size = len(delta)
    for scope, label, totals, tokens, counts in parse_segments(delta):
        pending = pending_by_scope.get(scope)
        if pending is None:
            pending = pending_by_scope[scope] = PendingCounts()
            size += _SCOPE_BYTES
        size += 0 if label in pending.totals else _LABEL_BYTES
        pending.add_totals(label, totals)
        token_counts = pending.token_counts
        previous_size = len(token_counts)
        for token, count in zip(tokens, counts):
            by_label = token_counts.get(token)
            if by_label is None:
                token_counts[token] = {label: count}
            else:
                by_label[label] = by_label.get(label, 0) + count
        if pending.changed_tokens is not None:
            pending.changed_tokens.update(tokens)
        size += (len(token_counts) - previous_size) * _TOKEN_BYTES + len(tokens) * _COUNT_BYTES
    return size
