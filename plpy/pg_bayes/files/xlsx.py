"""Excel workbooks. A formula cell has the value that was last saved with it."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from itertools import chain, islice
from typing import IO, Any

import openpyxl
from openpyxl.utils.escape import unescape

from ..errors import FileError
from .columns import ColumnSpec
from .header import find_header, number_columns
from .numbers import NumberCell
from .options import FileOptions
from .table import HEAD_LENGTH, NumberedRows, Table, clean_rows


@contextmanager
def open_xlsx(file: IO[bytes], columns: ColumnSpec, options: FileOptions) -> Iterator[Table]:
    """Yield the sheet that `options.sheet` names, or the only visible one that has data."""
    with warnings.catch_warnings():
        # These are about styles and extensions, which do not affect values.
        warnings.filterwarnings("ignore", module="openpyxl")
        with _convert_errors():
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
        with closing(workbook):
            yield _read_sheet(_select_sheet(workbook.worksheets, options.sheet), columns, options)


@contextmanager
def _convert_errors() -> Iterator[None]:
    """Convert any exception to a FileError: openpyxl has no class for a malformed file."""
    try:
        yield
    except Exception as error:
        raise FileError(
            f"it is a zip archive, but not a valid xlsx workbook ({error}). "
            "Extract it, or save it as xlsx or CSV UTF-8."
        ) from None


def _select_sheet(sheets: list[Any], name: str | None) -> Any:
    if name is None:
        sheets = [
            sheet
            for sheet in sheets
            if sheet.sheet_state == "visible" and any(any(row) for _, row in _read_rows(sheet))
        ]
        if not sheets:
            raise FileError("it is empty")
    matches = [sheet for sheet in sheets if name is None or sheet.title.lower() == name.lower()]
    if len(matches) == 1:
        return matches[0]
    problem = "it has several sheets" if name is None else f'it has no sheet named "{name}"'
    listing = ", ".join(f'"{sheet.title}"' for sheet in sheets)
    raise FileError(f"{problem}. Choose one with --sheet: {listing}.")


def _read_sheet(sheet: Any, columns: ColumnSpec, options: FileOptions) -> Table:
    rows = _read_rows(sheet)
    head = list(islice(rows, HEAD_LENGTH))
    if not any(any(row) for _, row in head):
        raise FileError(f'the first {HEAD_LENGTH} rows of the sheet "{sheet.title}" are empty')
    width = max(len(row) for _, row in head)
    # A workbook omits a row's trailing empty cells.
    rows = ((number, row + [""] * (width - len(row))) for number, row in chain(head, rows))
    if options.no_header:
        header_index, first_row = 0, next(row for _, row in head if any(row))
        header, columns = number_columns(first_row + [""] * (width - len(first_row)), columns)
    else:
        lines = ["\t".join('"' + c.replace('"', '""') + '"' for c in row) for _, row in head]
        header_index, _ = find_header(lines, columns, "\t")
        _, header = next(islice(rows, header_index, None))
    rows = clean_rows(rows, header, has_header=not options.no_header)
    return Table(header, rows, columns, options, ",", header_index, "row", is_binary=True)


def _read_rows(sheet: Any) -> NumberedRows:
    # Some programs write wrong dimensions, which would truncate the sheet.
    sheet.reset_dimensions()
    with _convert_errors():
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            yield number, list(map(_format_cell, values))


def _format_cell(value: Any) -> str:
    if isinstance(value, str):
        # Control characters are stored as in _x000D_. NUL and surrogates cannot be stored.
        return unescape(value).replace("\0", " ").encode(errors="replace").decode()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return NumberCell(value)
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return "" if value is None else str(value)
