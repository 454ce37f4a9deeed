"""The stored form of the counts: a hash table whose buckets are rows of `bayes._counts`.

A page is a sequence of records, each `FF token 00 counts`; no token contains either byte. The
counts are decimal numbers, each followed by a space: a label's slot, its scaled count, the next
slot, and so on.
"""

from __future__ import annotations

from typing import TYPE_CHECKING
from zlib import crc32

if TYPE_CHECKING:
    from collections.abc import Callable

HEADER_BUCKET = -1
SHARED_SCOPE = ""
# The scope that holds a refined model's margin layer, and the fixed-point scale of its weights.
LAYER_SCOPE, LAYER_SCALE = "#", 100_000
# Indices into a label's totals. All but the last are scaled counts.
DOCUMENT_WEIGHT, TOKEN_COUNT_SUM, DOCUMENT_LENGTH_SUM, DOCUMENT_COUNT = range(4)
ZERO_TOTALS = [0, 0, 0, 0]
# Labels that no user can supply, because they are stored as bytes that are invalid in UTF-8.
# Every document of a multi-label model counts under the first. The second counts the documents
# that contain each token, for TF-IDF. The third has only totals, which decay.py describes.
RESERVED_LABELS = "\udcfd", "\udcfc", "\udcfb"
ALL_DOCUMENTS_LABEL, DOCUMENT_FREQUENCY_LABEL, DECAY_LABEL = RESERVED_LABELS
ENCODING_ERRORS = "surrogateescape"


def build_bucket_finder(bucket_count: int) -> Callable[[bytes], int]:
    """Return the linear-hashing function: a new bucket takes tokens from one other bucket only."""
    mask = (1 << (bucket_count - 1).bit_length()) - 1
    half_mask = mask >> 1

    def find_bucket(token: bytes) -> int:
        bucket = crc32(token) & mask
        return bucket if bucket < bucket_count else bucket & half_mask

    return find_bucket


def find_counts(page: bytes, token: bytes) -> bytes:
    """Return the unparsed counts of `token`, which are empty if the page lacks it."""
    return page.partition(b"\xff%b\0" % token)[2].partition(b"\xff")[0]


def parse_counts(text: bytes) -> dict[int, int]:
    """Return the scaled count for each slot."""
    numbers = map(int, text.split())
    return dict(zip(numbers, numbers))


def add_counts(stored: bytes, added: bytes) -> bytes:
    """Return the sum of two unparsed counts. Only the slots that both have are parsed."""
    fields, added_fields = stored.split(), iter(added.split())
    new_cells: list[bytes] = []
    indices = dict(zip(fields[::2], range(1, len(fields), 2)))
    for slot, text in zip(added_fields, added_fields):
        index = indices.get(slot)
        if index is None:
            new_cells += slot, text
        elif count := int(fields[index]) + int(text):
            fields[index] = b"%d" % count
        else:
            fields[index - 1] = fields[index] = b""
    return b" ".join([*filter(None, fields), *new_cells, b""])


def format_numbers(numbers: list[int]) -> bytes:
    return b"%d " * len(numbers) % tuple(numbers)


def parse_page(page: bytes) -> dict[bytes, bytes]:
    """Return each token's unparsed counts."""
    fields = page.replace(b"\xff", b"\0").split(b"\0")
    return dict(zip(fields[1::2], fields[2::2]))


def format_page(records: dict[bytes, bytes]) -> bytes:
    return b"\xff".join([b"", *map(b"\0".join, records.items())])


def remove_record(page: bytes, token: bytes) -> tuple[bytes, bytes]:
    """Return `page` without `token`, and its unparsed counts, which are empty if it was absent."""
    head, _, tail = page.partition(b"\xff%b\0" % token)
    counts, separator, tail = tail.partition(b"\xff")
    return head + separator + tail, counts


def split_page(
    page: bytes, buckets: list[int], find_bucket: Callable[[bytes], int]
) -> dict[int, bytes]:
    """Distribute the records of `page` over `buckets`."""
    records = {bucket: [b""] for bucket in buckets}
    for record in page.split(b"\xff")[1:]:
        records[find_bucket(record.partition(b"\0")[0])].append(record)
    return {bucket: b"\xff".join(each) for bucket, each in records.items()}


class ScopeHeader:
    """The page with a scope's sizes, each label's totals in slot order, and vocabulary statistics.

    A free slot has an empty label.
    """

    def __init__(self, page: bytes) -> None:
        page, separator, statistics = page.partition(b"\xfe")
        self.statistics = separator + statistics
        sizes, *records = page.replace(b"\xff", b"\0").decode("utf8", ENCODING_ERRORS).split("\0")
        self.bucket_count, self.vocabulary_size, self.page_bytes = map(
            int, (sizes or "1 0 0").split()
        )
        self.labels = records[::2]
        self.totals = [list(map(int, numbers.split())) for numbers in records[1::2]]

    def format(self) -> bytes:
        sizes = format_numbers([self.bucket_count, self.vocabulary_size, self.page_bytes])
        records = b"".join(
            b"\xff%b\0%b" % (label.encode("utf8", ENCODING_ERRORS), format_numbers(totals))
            for label, totals in zip(self.labels, self.totals)
        )
        return sizes + records + self.statistics
