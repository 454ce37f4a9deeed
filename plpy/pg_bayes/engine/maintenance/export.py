"""Dumps a model's counts as deltas, and converts deltas to JSON that fits any encoding."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote_to_bytes

from ..storage.deltas import format_segment
from ..storage.pages import (
    DOCUMENT_COUNT,
    DOCUMENT_FREQUENCY_LABEL,
    DOCUMENT_LENGTH_SUM,
    ENCODING_ERRORS,
    LAYER_SCOPE,
    RESERVED_LABELS,
    ZERO_TOTALS,
)
from .page_ranges import read_page_range

if TYPE_CHECKING:
    from ..cache.cached_model import CachedModel

# The keys of a segment in an export.
_KEYS = ("scope", "label", "totals", "tokens", "amounts")
_UNESCAPED_BYTES = bytes(range(32, 127)).translate(None, b'%"\\|')
_SEGMENT = re.compile(
    rb"\xff[ -~]*\xfe[^\0\xfe\xff]+\xfe(\d{1,290} ){4}\xfe([^\xfe\xff]+\xfe([1-9]\d{0,290} )+|\xfe)"
)
# The values of a margin layer are signed.
_LAYER_SEGMENT = re.compile(
    rb"\xff.\xfe[^\0\xfe\xff]+\xfe(-?\d{1,18} ){4}\xfe([^\xfe\xff]+\xfe(-?[1-9]\d{0,17} )+|\xfe)"
)


def dump_counts(model: CachedModel, scope: str, range_index: int, dropped_digits: int) -> str:
    """Return a page range as a hexadecimal delta. The first range has the labels' totals."""
    scope_counts = model.get_counts(scope)
    counts_by_token = read_page_range(scope_counts, range_index)
    totals = {} if range_index else scope_counts.get_label_totals()
    if dropped_digits and scope != LAYER_SCOPE:
        totals = _scale_down_totals(totals, 10**dropped_digits)
        frequency_slot = scope_counts.slots.get(DOCUMENT_FREQUENCY_LABEL, -1)
        for counts in counts_by_token.values():
            _scale_down_counts(counts, 10**dropped_digits, frequency_slot)
    by_slot: dict[int, dict[bytes, int]] = defaultdict(dict)
    for token, counts in counts_by_token.items():
        for slot, count in counts.items():
            by_slot[slot][token] = count
    return b"".join(
        format_segment(scope, label, totals.get(label, ZERO_TOTALS), cells, list(cells.values()))
        for label, slot in scope_counts.slots.items()
        if (cells := by_slot[slot]) or label in totals
    ).hex()


def _scale_down_totals(totals: dict[str, list[int]], divisor: int) -> dict[str, list[int]]:
    """Totals are rounded up, so that a label remains as long as any of its tokens could."""
    retained = {label for label in totals if max(totals[label][:DOCUMENT_LENGTH_SUM]) >= divisor}
    return {
        label: [*[-(-total // divisor) for total in sums[:DOCUMENT_COUNT]], sums[DOCUMENT_COUNT]]
        for label, sums in totals.items()
        if label in retained or (retained and label == DOCUMENT_FREQUENCY_LABEL)
    }


def _scale_down_counts(counts: dict[int, int], divisor: int, frequency_slot: int) -> None:
    frequency = counts.pop(frequency_slot, 0)
    for slot in list(counts):
        counts[slot] //= divisor
        if not counts[slot]:
            del counts[slot]
    if counts and frequency:
        counts[frequency_slot] = -(-frequency // divisor)


def encode_delta(delta: bytes) -> str:
    """Return a JSON object for each segment. Text is percent-encoded, and bars separate tokens."""
    return json.dumps(
        [
            dict(zip(_KEYS, map(_encode_field, segment.split(b"\xfe"))))
            for segment in delta.split(b"\xff")[1:]
        ]
    )


def _encode_field(field: bytes) -> str:
    return quote(field, _UNESCAPED_BYTES).replace("%00", "|")


def decode_delta(text: str) -> bytes | None:
    """Return the delta, or None if `text` is not an output of `encode_delta`."""
    try:
        segments = [
            b"\xff"
            + b"\xfe".join([unquote_to_bytes(item[key].replace("|", "\0")) for key in _KEYS])
            for item in json.loads(text)
        ]
    except (LookupError, TypeError, AttributeError, RecursionError):
        return None
    return b"".join(segments) if all(map(is_valid_segment, segments)) else None


def is_valid_segment(segment: bytes) -> bool:
    is_layer = segment.startswith(b"\xff%b\xfe" % LAYER_SCOPE.encode())
    if not (_LAYER_SEGMENT if is_layer else _SEGMENT).fullmatch(segment):
        return False
    _, label, _, tokens, counts = segment.split(b"\xfe")
    is_text = label.decode("utf8", "ignore").encode() == label
    return (is_text or label.decode("utf8", ENCODING_ERRORS) in RESERVED_LABELS) and (
        not tokens or counts.count(b" ") == tokens.count(b"\0") + 1 == len({*tokens.split(b"\0")})
    )
