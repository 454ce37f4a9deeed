"""Imports NumPy for the batch path, and has the array operations that several packages share."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

# A backend must not start threads: they would receive the server's signals.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    Array = Any

__all__ = ["count_runs", "expand_ranges", "np", "split_by_size"]


def expand_ranges(starts: Array, lengths: Array) -> Array:
    """Return the concatenation of the integer ranges with these `starts` and `lengths`."""
    offsets = np.cumsum(lengths) - lengths
    return np.repeat(starts - offsets, lengths) + np.arange(lengths.sum())


def count_runs(values: Array) -> tuple[Array, Array]:
    """Return the start index and the length of each run of equal values."""
    is_boundary = np.ones(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=is_boundary[1:-1])
    boundaries = np.flatnonzero(is_boundary)
    return boundaries[:-1], boundaries[1:] - boundaries[:-1]


def split_by_size(sizes: Array, max_size: int) -> Iterator[slice]:
    """Yield consecutive slices whose `sizes` sum to at most `max_size`, or that have one item."""
    ends, start = np.cumsum(sizes), 0
    while start < len(ends):
        limit = max_size + (ends[start - 1] if start else 0)
        stop = max(int(np.searchsorted(ends, limit, "right")), start + 1)
        yield slice(start, stop)
        start = stop
