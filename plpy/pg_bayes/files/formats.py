"""Identifies a file's format from its first bytes, and opens it as a Table."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from pathlib import PurePath
from typing import IO, Any

from ..errors import FileError, require_extra
from .columns import ColumnSpec
from .delimited import read_delimited
from .options import DEFAULT_OPTIONS, FileOptions
from .records import FASTTEXT_PREFIX, read_fasttext, read_json_array, read_json_lines
from .streams import decode_lines, limit_line_length, open_decompressed
from .table import HEAD_LENGTH, RowError, Table

_ZIP_SIGNATURE, _XLS_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# A Thrift field header follows, which tells the file from text that starts with these letters.
_PARQUET_SIGNATURE = b"PAR1\x15"


@contextmanager
def open_table(
    file: IO[bytes], name: str, columns: ColumnSpec, options: FileOptions = DEFAULT_OPTIONS
) -> Iterator[Table]:
    """Yield `file` as a Table with `columns`. A FileError from the block is given its `name`."""
    with open_decompressed(file, name) as stream, ExitStack() as resources:
        signature = stream.peek(5)
        if signature.startswith(_XLS_SIGNATURE):
            raise FileError("it is an xls or an encrypted workbook. Save it as xlsx or CSV UTF-8.")
        if signature.startswith(_ZIP_SIGNATURE):
            with require_extra("files"):
                from .xlsx import open_xlsx
            source = _make_seekable(stream, resources)
            table = resources.enter_context(open_xlsx(source, columns, options))
        elif options.sheet is not None:
            raise FileError("it is not an xlsx workbook, so --sheet does not apply")
        elif signature.startswith(_PARQUET_SIGNATURE):
            with require_extra("files"):
                from .parquet import read_parquet
            table = read_parquet(_make_seekable(stream, resources), columns, options)
        else:
            table = _read_text(stream, PurePath(name.lower()).suffixes, columns, options)
        try:
            yield table
        except RowError as error:
            raise FileError(f"{table.row_unit} {error.number}: {error}") from None


def _make_seekable(stream: Any, resources: ExitStack) -> Any:
    """Return `stream`, or a temporary copy if it is a pipe or compressed."""
    if hasattr(stream, "raw") and stream.seekable():
        return stream
    copy = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    return copy


def _read_text(
    stream: IO[bytes], suffixes: list[str], columns: ColumnSpec, options: FileOptions
) -> Table:
    """Read a text format, chosen by the first line and by the `suffixes` of the file's name."""
    remaining_lines = decode_lines(stream, options.encoding)
    head = list(islice(remaining_lines, HEAD_LENGTH))
    first_line = next(filter(None, map(str.strip, head)), "")
    if not first_line:
        raise FileError("it is empty")
    lines = chain(head, remaining_lines)
    is_named_json = not {".json", ".jsonl", ".ndjson"}.isdisjoint(suffixes[-2:])
    if not options.no_header or is_named_json:
        if re.match(r"\[" if is_named_json else r"\[\s*(\{|\]?$)", first_line):
            return read_json_array(lines, columns, options)
        if is_named_json or first_line.startswith("{"):
            return read_json_lines(limit_line_length(lines), columns, options)
    if first_line.startswith(FASTTEXT_PREFIX):
        return read_fasttext(limit_line_length(lines), columns, options)
    return read_delimited(limit_line_length(lines), columns, options, ".txt" in suffixes[-2:])
