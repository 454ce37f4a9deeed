"""Finds the header and the separator of a table, below any title lines."""

import csv
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..errors import FileError
from .columns import ColumnSpec, MissingColumnError

SEPARATORS = ",;\t|"
# The separator of a one-column file, in which commas and the like are part of the text.
NO_SEPARATOR = "\x1f"
_MAX_INSPECTED_LENGTH = 100_000


class _Line(NamedTuple):
    line_index: int
    separator: str
    cells: list[str]
    filled_count: int
    known_count: int


def find_header(
    head: Sequence[str], columns: ColumnSpec, separators: str = SEPARATORS
) -> tuple[int, str]:
    """Return the index in `head` of the line that names `columns`, and its separator."""
    lines = [_split_line(index, text, columns, separators) for index, text in enumerate(head)]
    lines = [line for line in lines if line.filled_count]
    if not lines:
        raise FileError("it is empty")
    candidates = (line for index, line in enumerate(lines) if _is_header(lines, index, columns))
    header = next(candidates, None) or _find_first_full_line(lines)
    if error := _get_column_error(header, columns):
        hint = " If the file has no header, pass --no-header, and column numbers from 1."
        raise FileError(f"{error}{hint if isinstance(error, MissingColumnError) else ''}")
    separator = header.separator if len(header.cells) > 1 else NO_SEPARATOR
    above = [
        _split_line(index, text, columns, separator)
        for index, text in enumerate(head[: header.line_index])
    ]
    if first_row := _find_data_row(above, header, columns):
        error = _get_column_error(lines[0] if separator == NO_SEPARATOR else first_row, columns)
        raise FileError(
            f"line {header.line_index + 1} could be the header, but what is above it looks like a "
            "table. If that is a title, delete it. If the file has no header, pass --no-header. "
            f"Otherwise: {error or 'move it below the header.'}"
        )
    return header.line_index, separator


def find_headerless_separator(head: Sequence[str], columns: ColumnSpec) -> str:
    """Return the separator that splits every row of `head` into the same number of cells."""
    head = [text[:_MAX_INSPECTED_LENGTH] for text in head if text.strip()]
    # Text has commas more often than the other separators, so they are tried last.
    widths = {
        separator: [len(row) for row in csv.reader(head, delimiter=separator)]
        for separator in "\t;|,"
    }
    for separator, counts in widths.items():
        if min(counts) == max(counts) > 1:
            return separator
    if not columns.has_label and not columns.fields and columns.text in (None, "1"):
        return NO_SEPARATOR
    return max(widths, key=lambda separator: sum(count > 1 for count in widths[separator]))


def number_columns(first_row: Sequence[str], columns: ColumnSpec) -> tuple[list[str], ColumnSpec]:
    """Return the header "1", "2" and so on for a file that has none, and `columns` in its terms."""
    header = [str(number) for number in range(1, len(first_row) + 1)]
    if len(header) == 1:
        columns = replace(columns, text=columns.text or "1")
    try:
        columns.find_indices(header)
    except MissingColumnError:
        options = "--fields" if columns.fields else "--text"
        options += " and --label" * columns.has_label
        listing = ", ".join(f'{n}: "{cell[:40]}"' for n, cell in enumerate(first_row[:50], 1))
        raise FileError(
            f"with --no-header, give column numbers in {options}. The first row has {listing}."
        ) from None
    return header, columns


def _split_line(index: int, text: str, columns: ColumnSpec, separators: str) -> _Line:
    """Split `text` at the one of `separators` that gives most known names, then most cells."""
    splits = []
    for separator in separators:
        reader = csv.reader(
            [text[:_MAX_INSPECTED_LENGTH]], delimiter=separator, skipinitialspace=True
        )
        cells = next(reader, [])
        filled_count = sum(bool(cell.strip(SEPARATORS + " ")) for cell in cells)
        known_count = columns.count_known_headers(cells)
        splits.append(_Line(index, separator, cells, filled_count, known_count))
    return max(splits, key=lambda line: (line.known_count, len(line.cells)))


def _get_column_error(line: _Line, columns: ColumnSpec) -> FileError | None:
    """Return the reason why `line` cannot be the header, if there is one."""
    try:
        columns.find_indices(line.cells)
    except FileError as error:
        return error
    return None


def _find_data_row(above: Sequence[_Line], header: _Line, columns: ColumnSpec) -> _Line | None:
    """Return the first line `above` the header that has a row's shape and may not be a title."""
    rows = [
        line for line in above if len(line.cells) >= header.filled_count < 2 * line.filled_count
    ]
    if len(rows) == 1:
        # A title may contain a separator. The header must then be unlike any row of data.
        has_only_names = header.known_count == header.filled_count
        is_exact = columns.is_exact_match(header.cells) and (
            has_only_names or header.known_count > 1
        )
        if is_exact or (has_only_names and not above[-1].filled_count):
            return None
    return rows[0] if rows else None


def _is_header(lines: Sequence[_Line], index: int, columns: ColumnSpec) -> bool:
    """Return whether `lines[index]` is the header. `lines` excludes the empty ones."""
    line = lines[index]
    if _get_column_error(line, columns):
        return False
    if line.known_count > 1:
        return True
    # One known name could also be a title, such as "Comments", or a cell of the data.
    follows_empty_line = index == 0 or lines[index - 1].line_index < line.line_index - 1
    if line.filled_count == 1:
        next_lines = lines[index + 1 : index + 2]
        is_title = any(below.known_count and below.filled_count > 1 for below in next_lines)
        return not is_title and (index == 1 or follows_empty_line)
    is_widest = all(above.filled_count < line.filled_count for above in lines[:index])
    return follows_empty_line or is_widest


def _find_first_full_line(lines: Sequence[_Line]) -> _Line:
    """Return the first line that has at least the most frequent number of filled cells."""
    widths = [line.filled_count for line in lines]
    modal_width = max(widths, key=lambda width: (widths.count(width), width))
    return next(line for line in lines if line.filled_count >= modal_width)
