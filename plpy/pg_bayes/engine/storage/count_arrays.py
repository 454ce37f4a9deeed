"""One scope's counts as arrays: sorted token hashes, with a sparse row of counts for each."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..arrays import count_runs, expand_ranges, np
from .pages import (
    ALL_DOCUMENTS_LABEL,
    DOCUMENT_FREQUENCY_LABEL,
    DOCUMENT_WEIGHT,
    TOKEN_COUNT_SUM,
    ZERO_TOTALS,
    format_numbers,
)
from .spill import create_spill_file
from .token_format import FIELD_PRESENCE_SUFFIX, get_token_prefix

if TYPE_CHECKING:
    from collections.abc import Generator

    from ..arrays import Array
    from .counts import ScopeCounts
    from .token_hashes import TokenHasher

_PAGES_PER_STEP = 2000
# The attributes whose size grows with the vocabulary.
_LARGE_ARRAYS = ("hashes", "first_ids", "offsets", "columns", "counts", "prefix_ids", "frequencies")


class CountArrays:
    """A token's id is its index in `hashes`. Counts are scaled counts, as floats.

    The columns are `labels` and then, in a multi-label model, ALL_DOCUMENTS_LABEL. `cells` has each
    token's number of non-zero counts, and then their columns and values, in token order.
    """

    def __init__(
        self,
        labels: list[str],
        totals: Array,
        hashes: Array,
        cells: tuple[Array, Array, Array],
        prefixes: list[bytes],
        prefix_ids: Array,
    ) -> None:
        self.labels = labels
        # A row for each of a label's totals but the last, with an item for each column.
        self.totals = totals
        self.token_count = len(hashes)
        self.hashes = np.append(hashes, np.uint64(2**64 - 1))
        self.offsets = np.append(0, np.cumsum(cells[0])).astype(np.uint32)
        self.columns, self.counts = cells[1].astype(np.uint16), cells[2]
        self.prefixes, self.prefix_ids = prefixes, prefix_ids.astype(np.uint16)
        # For TF-IDF: the documents that contain each token, and all documents.
        self.frequencies, self.document_count = np.zeros(0), 0.0
        # By field prefix, for an algorithm that needs fields: each column's documents that have it.
        self.field_documents: dict[bytes, Array] = {}
        # An index on the top bits of the hashes, so that a lookup takes about one probe.
        bit_count = max(len(hashes) * 3 // 2, 2).bit_length()
        self.shift = np.uint64(64 - bit_count)
        bucket_sizes = np.bincount((hashes >> self.shift).view(np.int64), minlength=1 << bit_count)
        self.first_ids = (np.cumsum(bucket_sizes) - bucket_sizes).astype(np.int32)
        self.is_spilled = False

    def find_tokens(self, hashes: Array) -> tuple[Array, Array]:
        """Return an id for each hash, and whether it is that of a known token."""
        token_ids = self.first_ids.take((hashes >> self.shift).view(np.int64)).astype(np.int64)
        found = self.hashes.take(token_ids)
        unresolved = np.flatnonzero(found < hashes)
        while len(unresolved):
            token_ids[unresolved] = next_ids = token_ids[unresolved] + 1
            found[unresolved] = next_hashes = self.hashes.take(next_ids)
            unresolved = unresolved[next_hashes < hashes[unresolved]]
        return token_ids, found == hashes

    def get_cells(self, token_ids: Array) -> tuple[Array, Array, Array]:
        """Return the index in `token_ids`, the column and the value of each non-zero count."""
        starts = self.offsets.take(token_ids).astype(np.int64)
        lengths = self.offsets.take(token_ids + 1) - starts
        cells = expand_ranges(starts, lengths)
        indices = np.repeat(np.arange(len(token_ids)), lengths)
        return indices, self.columns.take(cells).astype(np.int64), self.counts.take(cells)

    def get_dense_counts(self, token_ids: Array) -> Array:
        """Return a matrix with a row for each column and an item for each token."""
        indices, columns, values = self.get_cells(token_ids)
        dense = np.zeros((self.totals.shape[1], len(token_ids)))
        dense[columns, indices] = values
        return dense

    def get_memory_bytes(self) -> int:
        return 0 if self.is_spilled else sum([getattr(self, a).nbytes for a in _LARGE_ARRAYS])

    def spill(self) -> None:
        """Move the large arrays to a memory-mapped temporary file."""
        with create_spill_file() as file:
            offsets = {}
            for name in _LARGE_ARRAYS:
                offsets[name] = file.seek(-file.tell() % 8, 1)
                file.write(getattr(self, name).data)
            file.flush()
            mapped = np.asarray(np.memmap(file, np.uint8, "r"))
        for name, offset in offsets.items():
            array = getattr(self, name)
            setattr(self, name, mapped[offset : offset + array.nbytes].view(array.dtype))
        self.is_spilled = True


def list_records(counts: ScopeCounts) -> Generator[tuple[list[bytes], list[bytes]], None, None]:
    """Yield tokens and their unparsed counts: first as stored, then as deltas change them."""
    buckets = range(counts.header.bucket_count)
    for start in buckets[::_PAGES_PER_STEP]:
        pages = b"".join([counts.pages[i] for i in buckets[start : start + _PAGES_PER_STEP]])
        fields = pages.replace(b"\xff", b"\0").split(b"\0")
        yield fields[1::2], fields[2::2]
    pending = list(counts.pending.token_counts)
    for start in range(0, len(pending), 5 * _PAGES_PER_STEP):
        tokens = pending[start : start + 5 * _PAGES_PER_STEP]
        cells = [[n for cell in counts.get_counts(token).items() for n in cell] for token in tokens]
        yield tokens, list(map(format_numbers, cells))


def load_count_arrays(
    counts: ScopeCounts,
    labels: list[str],
    hasher: TokenHasher,
    multilabel: bool,
    with_prefixes: bool,
) -> Generator[None, None, CountArrays]:
    """Convert a scope whose pages have all been fetched. It yields where it can be paused."""
    label_totals = counts.get_label_totals()
    names = [*labels, ALL_DOCUMENTS_LABEL] if multilabel else labels
    # The document frequency gets the column after the last.
    slot_columns = np.full(len(counts.slots) + len(counts.header.labels), -1, np.int16)
    for column, label in enumerate([*names, DOCUMENT_FREQUENCY_LABEL]):
        if label in label_totals:
            slot_columns[counts.slots[label]] = column
    largest = max([max(sums[: TOKEN_COUNT_SUM + 1]) for sums in label_totals.values()], default=0)
    prefixes: dict[bytes, int] = {}
    chunks, presence_tokens = [], set()
    for tokens, texts in list_records(counts):
        text = b"-1 -1 ".join([*texts, b""])
        numbers = np.fromstring(text, np.int64 if largest < 2**62 else float, sep=" ")
        slots, values = numbers[::2].astype(np.int64), numbers[1::2]
        is_cell = slots >= 0
        sizes = np.diff(np.flatnonzero(~is_cell), prepend=-1) - 1
        prefix_ids = np.zeros(len(tokens), np.uint16)
        if with_prefixes:
            token_prefixes = list(map(get_token_prefix, tokens))
            for prefix in set(token_prefixes).difference(prefixes):
                prefixes[prefix] = len(prefixes)
                presence_tokens.add(prefix + FIELD_PRESENCE_SUFFIX)
            prefix_ids[:] = list(map(prefixes.__getitem__, token_prefixes))
        columns, values = slot_columns.take(slots[is_cell]), values[is_cell].astype(float)
        chunks.append((hasher.hash_tokens(tokens), sizes, prefix_ids, columns, values))
        yield None
    hashes, sizes, prefix_ids, columns, values = map(np.concatenate, zip(*chunks))
    del chunks
    # Of equal tokens, the last has the pending deltas added.
    order = np.argsort(hashes)
    order = np.maximum.reduceat(order, count_runs(hashes[order])[0]) if len(order) else order
    yield None
    is_internal = np.isin(hashes, hasher.hash_tokens(list(presence_tokens)))
    order = order[(sizes[order] > 0) & ~is_internal[order]]
    cells = expand_ranges((np.cumsum(sizes) - sizes)[order], sizes[order])
    columns, values, token_ids = (
        columns[cells],
        values[cells],
        np.repeat(np.arange(len(order)), sizes[order]),
    )
    is_count, is_frequency = (columns >= 0) & (columns < len(names)), columns == len(names)
    yield None
    totals = [label_totals.get(label, ZERO_TOTALS)[:-1] for label in names]
    arrays = CountArrays(
        labels,
        np.array(totals, float).reshape(-1, len(ZERO_TOTALS) - 1).T,
        hashes[order],
        (
            np.bincount(token_ids[is_count], minlength=len(order)),
            columns[is_count],
            values[is_count],
        ),
        list(prefixes) or [b""],
        prefix_ids[order],
    )
    if DOCUMENT_FREQUENCY_LABEL in label_totals:
        arrays.document_count = float(label_totals[DOCUMENT_FREQUENCY_LABEL][DOCUMENT_WEIGHT])
        arrays.frequencies = np.bincount(token_ids[is_frequency], values[is_frequency], len(order))
    for token in presence_tokens:
        if documents := counts.get_counts(token):
            by_column = [documents.get(counts.slots.get(label, -1), 0) for label in names]
            arrays.field_documents[token[:-1]] = np.array(by_column, float)
    return arrays
