"""Converts a number to tokens that name ranges which contain it."""

from __future__ import annotations

from bisect import bisect
from math import frexp, isfinite, ldexp

# A bin is a quarter of a doubling. These are the bounds of those from 0.5 to 1.
_QUARTER_OCTAVES = [2 ** (quarter / 4 - 1) for quarter in range(5)]
# The width and the offset, in bins, of the wider ranges. They overlap, so that a bin shares at
# least one of them with the two bins on each side of it.
_WIDE_RANGES = ((4, 0), (4, 2))


def find_bin(magnitude: float) -> int:
    fraction, exponent = frexp(magnitude)
    return 4 * exponent + bisect(_QUARTER_OCTAVES, fraction) - 1


def get_bin_start(bin_index: int) -> float:
    return ldexp(_QUARTER_OCTAVES[bin_index % 4], bin_index // 4)


def _format_range(first_bin: int, width: int, is_negative: bool) -> bytes:
    low = get_bin_start(first_bin)
    high = low * 2 ** (width / 4)
    return b"%.4g..%.4g" % ((-high, -low) if is_negative else (low, high))


def tokenize_number(value: str, with_wide_ranges: bool) -> list[bytes]:
    try:
        number = float(value)
    except ValueError:
        return []
    if not number or not isfinite(number):
        return [] if number else [b"0"]
    index = find_bin(abs(number))
    return [
        _format_range(index - (index - offset) % width, width, number < 0)
        for width, offset in ((1, 0), *(_WIDE_RANGES if with_wide_ranges else ()))
    ]
