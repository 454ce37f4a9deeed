"""CSV, TSV, and the backslash-escaped text that PostgreSQL's COPY and MySQL write."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from ..errors import FileError
from .columns import ColumnSpec
from .header import NO_SEPARATOR, find_header, find_headerless_separator, number_columns
from .options import FileOptions
from .table import HEAD_LENGTH, MAX_DOC_BYTES, NumberedRows, RowError, Table, clean_rows

# The csv module only unescapes a character that follows the backslash literally.
_LITERAL_ESCAPES = {
    f"\\{letter}": f"\\{character}"
    for letter, character in zip("bfnrtv", "\b\f\n\r\t\v", strict=True)
} | {"\\N": ""}
_COPY_ESCAPE = re.compile(r"\\[bfnrtv\\N]")
_WINDOWS_PATH = re.compile(r"\b[A-Za-z]:\\(?!\\)")
_ESCAPES_HINT = (
    "Pass --escapes if backslashes start escapes, as in the text format of PostgreSQL's COPY, "
    "or --no-escapes if they are plain text."
)


def read_delimited(
    lines: Iterator[str], columns: ColumnSpec, options: FileOptions, is_named_txt: bool = False
) -> Table:
    """Read `lines` as a table. With no header, a .txt file without tabs has one doc a line."""
    csv.field_size_limit(MAX_DOC_BYTES)
    head = list(islice(lines, HEAD_LENGTH))
    if options.no_header:
        header_index, separator = 0, find_headerless_separator(head, columns)
        is_one_text = not (columns.has_label or columns.fields) and columns.text in (None, "1")
        if is_named_txt and is_one_text and separator != "\t":
            separator = NO_SEPARATOR
    else:
        header_index, separator = find_header(head, columns)
    head = head[header_index:]
    # Rows without a label are written out again, so their cells must not change.
    parser = _RowParser(separator, options, head, keep_spaces=not columns.has_label)
    rows = parser.parse(chain(head, lines), header_index + 1)
    first = next((item for item in rows if "".join(item[1]).strip()), None)
    if first is None:
        raise FileError("it is empty")
    header = first[1]
    if options.no_header:
        header, columns = number_columns(header, columns)
        rows = chain([first], rows)
    rows = clean_rows(rows, header, has_header=not options.no_header)
    return Table(header, rows, columns, options, separator, header_index)


class _RowParser:
    """Splits lines into cells, and rejects a row whose quotes or backslashes are ambiguous."""

    def __init__(
        self, separator: str, options: FileOptions, head: list[str], keep_spaces: bool
    ) -> None:
        self.separator, self.options = separator, options
        self.keep_spaces = keep_spaces and not options.escapes
        # COPY's text format has tabs, and no quoting.
        is_copy_format = options.escapes and separator == "\t"
        self.has_quotes = not is_copy_format if options.quotes is None else options.quotes
        # Many programs write TSV and plain lines with no quoting. A quoted header rules that out.
        self.may_lack_quoting = (
            options.quotes is None
            and (separator == "\t" or (separator == NO_SEPARATOR and options.no_header))
            and (options.no_header or not head[0].startswith('"'))
        )
        self.may_be_copy_format = separator == "\t" and all(map(_is_valid_copy_line, head))
        self.source_lines: list[str] = []

    def parse(self, lines: Iterable[str], first_number: int) -> NumberedRows:
        """Yield each row of `lines`, the first of which has the number `first_number`."""
        reader = csv.reader(
            self._record_lines(lines),
            delimiter=self.separator,
            # Otherwise a quote after a space would not open a cell.
            skipinitialspace=not self.options.escapes,
            strict=True,
            quoting=csv.QUOTE_MINIMAL if self.has_quotes else csv.QUOTE_NONE,
            escapechar="\\" if self.options.escapes else None,
        )
        number, source_lines = first_number, self.source_lines
        try:
            for row in reader:
                text = "".join(source_lines)
                if len(source_lines) > 1 and self.may_lack_quoting and self.has_quotes:
                    self._check_multiline_row(number, row)
                if "\\" in text and self.options.escapes is None:
                    self._check_backslashes(number, row, text)
                if self.keep_spaces and (text[0] == " " or self.separator + " " in text):
                    _restore_leading_spaces(row, text, self.has_quotes)
                source_lines.clear()
                yield number, row
                number = first_number + reader.line_num
        except csv.Error as error:
            raise RowError(number, self._describe_error(error)) from None

    def _record_lines(self, lines: Iterable[str]) -> Iterator[str]:
        """Yield `lines` as the csv module needs them, and keep the current row's source."""
        for line in lines:
            self.source_lines.append(line)
            if self.options.escapes:
                line = _COPY_ESCAPE.sub(lambda match: _LITERAL_ESCAPES.get(match[0], r"\\"), line)
                line += "" if line.endswith(("\r", "\n")) and line[-2:-1] != "\\" else "\n"
            yield line

    def _check_multiline_row(self, number: int, row: list[str]) -> None:
        """Raise if each line of `row` would be a complete row without quoting."""
        lines = [line for line in self.source_lines if not line.isspace()]
        if len(lines) > 1 and all(line.count(self.separator) == len(row) - 1 for line in lines):
            raise RowError(
                number,
                f"a quote joins {len(lines)} lines that each look like a row. Pass --no-quotes if "
                "quotes are plain text, or --quotes if this is one cell.",
            )

    def _check_backslashes(self, number: int, row: list[str], text: str) -> None:
        """Raise if `row`, whose source is `text`, has COPY's NULL or one of its escapes."""
        if "\\N" in row:
            raise RowError(number, f"it has the cell \\N, which may mean NULL. {_ESCAPES_HINT}")
        self.may_be_copy_format = self.may_be_copy_format and _is_valid_copy_line(text)
        if self.may_be_copy_format and re.search(r"\\[nrt]", text.replace("\\\\", "")):
            raise RowError(number, f"it has \\n, \\r or \\t in a cell. {_ESCAPES_HINT}")

    def _describe_error(self, error: csv.Error) -> str:
        hint = "Close the quote, or pass --no-quotes if this file's quotes are plain text."
        if "limit" in str(error):
            return f"a cell is larger than 16 MB. {hint}"
        if not self.options.escapes and '\\"' in "".join(self.source_lines):
            return 'a quote is escaped with a backslash, as in \\". Pass --escapes to read that.'
        return f"a quote is misplaced. {hint}"


def _is_valid_copy_line(line: str) -> bool:
    """Return whether every backslash in `line` starts an escape that COPY writes."""
    return "\\" not in _COPY_ESCAPE.sub("", line) and not _WINDOWS_PATH.search(line)


def _restore_leading_spaces(row: list[str], text: str, has_quotes: bool) -> None:
    """Restore to the unquoted cells of `row` the leading spaces that they have in `text`."""
    end = -1
    for index, cell in enumerate(row):
        start = end = end + 1
        while text.startswith(" ", end):
            end += 1
        if has_quotes and text.startswith('"', end):
            end += len(cell) + cell.count('"') + 2
        else:
            end += len(cell)
            row[index] = text[start:end]
