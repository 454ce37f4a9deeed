"""The form in which every file format is read: a header and numbered rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from ..engine.features.documents import MAX_DOC_BYTES
from ..errors import FileError
from .columns import ColumnSpec, normalize_column_name
from .options import FileOptions

__all__ = ["HEAD_LENGTH", "MAX_DOC_BYTES", "NumberedRows", "RowError", "Table", "clean_rows"]

# The number of lines or rows that are inspected before the rest is streamed.
HEAD_LENGTH = 100

# Each row with its number: the line that it starts on, or else its position from 1.
type NumberedRows = Iterator[tuple[int, Any]]


class RowError(FileError):
    """An error in the row `number`. `open_table` prefixes the file's name and the row's."""

    def __init__(self, number: int, message: str) -> None:
        super().__init__(message)
        self.number = number


@dataclass
class Table:
    """An open file. A row is a list of cells, or a dict if `separator` is None."""

    header: list[str]
    rows: NumberedRows
    columns: ColumnSpec
    options: FileOptions
    # The separator of the file, or the one to write its rows with.
    separator: str | None = None
    header_index: int = 0
    # What a row's number counts, for messages.
    row_unit: str = "line"
    # Whether the format is binary, so that its cells have types.
    is_binary: bool = False

    def __post_init__(self) -> None:
        self.doc_indices, self.label_index = self.columns.find_indices(self.header)

    def peek_rows(self) -> list[Any]:
        """Return the next `HEAD_LENGTH` rows without consuming them."""
        head = list(islice(self.rows, HEAD_LENGTH))
        self.rows = chain(head, self.rows)
        return [row for _, row in head]


def clean_rows(rows: NumberedRows, header: list[str], has_header: bool = True) -> NumberedRows:
    """Skip empty rows and repeated headers, and give each row of strings the width of `header`."""
    names, width = list(map(normalize_column_name, header)), len(header)
    # The length of one cell excludes most rows from the comparison with the header.
    max_name_length = max(map(len, header)) + 8 if has_header else -1
    for number, row in rows:
        if not "".join(row).strip():
            continue
        if len(row) != width:
            row = _resize_row(number, row, header)
        if len(row[0]) <= max_name_length and normalize_column_name(row[0]) in names:
            cells = list(map(normalize_column_name, row))
            if cells == names:
                continue
            if sorted(cells) == sorted(names):
                raise RowError(number, "it repeats the header with the columns in another order")
        yield number, row


def _resize_row(number: int, row: list[str], header: list[str]) -> list[str]:
    """Remove extra cells if they are empty, and add missing ones if their columns are unnamed."""
    if "".join(row[len(header) :] + header[len(row) :]).strip():
        raise RowError(
            number,
            f"it has {len(row)} cell{'s' * (len(row) > 1)}, and the header has {len(header)}. "
            "A cell that contains a separator or a line break needs quotes.",
        )
    return (row + [""] * len(header))[: len(header)]
