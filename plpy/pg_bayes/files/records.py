"""The formats whose rows are dicts: JSON Lines, a JSON array, and fastText's."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from ..errors import FileError
from .columns import ColumnSpec, MissingColumnError, normalize_column_name
from .options import FileOptions
from .table import HEAD_LENGTH, NumberedRows, RowError, Table

FASTTEXT_PREFIX = "__label__"
_FASTTEXT_LABEL = re.compile(rf"(?<!\S){FASTTEXT_PREFIX}(\S+)")
# Python can parse JSON that is too deep for it to serialize, or for PostgreSQL to parse.
_MAX_DEPTH = 1000
_TOO_DEEP = f"it is nested more than {_MAX_DEPTH:,} levels deep"
_RECORDS_HINT = (
    "Write an array of objects or JSON Lines, with one object for each row. "
    'In pandas, that is to_json(orient="records").'
)


def read_json_lines(lines: Iterable[str], columns: ColumnSpec, options: FileOptions) -> Table:
    """Read one JSON object from each of `lines`."""
    return _build_table(_parse_json_lines(lines), columns, options, "line")


def read_json_array(lines: Iterable[str], columns: ColumnSpec, options: FileOptions) -> Table:
    """Read `lines` as one JSON array of objects. Unlike other formats, it is loaded whole."""
    text = "".join(lines)
    try:
        items = json.loads(text)
    except RecursionError:
        raise FileError(_TOO_DEEP) from None
    except ValueError as error:
        raise FileError(f"it is not one JSON array: {error}") from None
    has_escapes = "\\u" in text
    rows = ((n, _validate_object(n, item, True, has_escapes)) for n, item in enumerate(items, 1))
    try:
        return _build_table(rows, columns, options, "item")
    except RowError as error:
        raise FileError(f"item {error.number}: {error}") from None


def read_fasttext(lines: Iterable[str], columns: ColumnSpec, options: FileOptions) -> Table:
    """Read `lines` in which each word that starts with `__label__` is a label."""

    def parse_lines() -> NumberedRows:
        for number, line in enumerate(lines, 1):
            if not line.isspace():
                labels = _FASTTEXT_LABEL.findall(line)
                label = labels if len(labels) > 1 else "".join(labels)
                yield number, {"text": _FASTTEXT_LABEL.sub("", line).strip(), "label": label}

    return _build_table(parse_lines(), columns, options, "line")


def _build_table(rows: NumberedRows, columns: ColumnSpec, options: FileOptions, unit: str) -> Table:
    """Return a Table whose header has the keys of the first `rows`. `unit` names their numbers."""
    head = list(islice(rows, HEAD_LENGTH))
    if not head:
        raise FileError("it is empty")
    keys: dict[str, str] = {}
    for key in chain.from_iterable(row for _, row in head):
        keys.setdefault(normalize_column_name(key), key)
    # This is what pandas' to_json writes by default.
    if len(head) == 1 and keys and all(isinstance(value, dict) for value in head[0][1].values()):
        raise FileError(f"it is one JSON object of columns or of rows. {_RECORDS_HINT}")
    try:
        return Table(list(keys.values()), chain(head, rows), columns, options, row_unit=unit)
    except MissingColumnError as error:
        raise FileError(f"{error} {_RECORDS_HINT}" if len(head) == 1 else error) from None


def _parse_json_lines(lines: Iterable[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        try:
            row = json.loads(line)
        except RecursionError:
            raise RowError(number, _TOO_DEEP) from None
        except ValueError as error:
            cause = getattr(error, "msg", error)
            hint = f". {_RECORDS_HINT}" if line.strip() == "{" else ""
            raise RowError(number, f"it is not one whole JSON object ({cause}){hint}") from None
        yield number, _validate_object(number, row, len(line) > 2 * _MAX_DEPTH, "\\u" in line)


def _validate_object(number: int, row: Any, may_be_deep: bool, has_escapes: bool) -> dict[str, Any]:
    """Return `row` if it is an object that PostgreSQL can store. The flags enable slow checks."""
    if not isinstance(row, dict):
        raise RowError(number, f"it is not a JSON object. {_RECORDS_HINT}")
    if may_be_deep and _measure_depth(row) > _MAX_DEPTH:
        raise RowError(number, _TOO_DEEP)
    if has_escapes:
        try:
            serialized = json.dumps(row, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise RowError(number, "it has an unpaired surrogate, which is not text") from None
        if b"\\u0000" in serialized.replace(b"\\\\", b""):
            raise RowError(number, "it has a NUL, which PostgreSQL cannot store")
    return row


def _measure_depth(value: Any) -> int:
    """Return the nesting depth of `value`, without recursion."""
    depth, level = 0, [value]
    while level := [node for node in level if isinstance(node, dict | list)]:
        depth += 1
        level = [
            child for node in level for child in (node.values() if isinstance(node, dict) else node)
        ]
    return depth
