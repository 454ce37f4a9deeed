"""Converts a table's rows to documents and labels. Validating them here lets errors name a row."""

import json
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import Any

from ..client.values import dump_json, is_missing
from .columns import normalize_column_name
from .labels import MISSING_LABELS, split_labels
from .numbers import NumberParser
from .table import MAX_DOC_BYTES, RowError, Table

_MAX_LABEL_LENGTH = 200
# A character has at most four bytes, so a shorter doc need not be encoded to check its size.
_MAX_UNCHECKED_LENGTH = MAX_DOC_BYTES // 4

# Takes a row's number and the row.
type DocReader = Callable[[int, Any], str | None]


class ExampleReader:
    """Iterates over the number, doc and label of each row of `table` that has both.

    With `multilabel`, a label is a list. `known_labels` are never read as missing values.
    """

    def __init__(
        self, table: Table, multilabel: bool = False, known_labels: Iterable[str] = ()
    ) -> None:
        self.table, self.multilabel = table, multilabel
        self.missing_labels = MISSING_LABELS.difference(known_labels, table.options.keep_label)
        self.skipped_count = 0
        # The members of `missing_labels` that have occurred.
        self.skipped_labels: set[str] = set()

    def __iter__(self) -> Iterator[tuple[int, str, Any]]:
        assert self.table.label_index is not None
        read_doc = build_doc_reader(self.table)
        get_label_cell = _build_cell_getter(self.table, self.table.label_index)
        read_label = self._read_labels if self.multilabel else self._read_label
        for number, row in self.table.rows:
            doc, label = read_doc(number, row), read_label(number, get_label_cell(row))
            if doc is None or label is None:
                self.skipped_count += 1
            else:
                yield number, doc, label

    def _read_label(self, number: int, cell: object) -> str | None:
        label = (cell if isinstance(cell, str) else _format_value(number, cell, "label")).strip()
        if label in self.missing_labels:
            self.skipped_labels.add(label)
            return None
        if len(label) > _MAX_LABEL_LENGTH:
            message = f"the label is longer than {_MAX_LABEL_LENGTH} characters. Check --label."
            raise RowError(number, message)
        if "\0" in label:
            raise RowError(number, "the label has a NUL, which PostgreSQL cannot store")
        return label or None

    def _read_labels(self, number: int, cell: object) -> list[str] | None:
        """Return None for an unlabelled row. `[]` is a row to which no label applies."""
        if isinstance(cell, str):
            text = cell.strip()
            if not text or text in self.missing_labels:
                self._read_label(number, text)
                return None
            try:
                cell = split_labels(text, self.table.options.label_separators)
            except ValueError, SyntaxError:
                raise RowError(number, "a quote is misplaced in the list of labels") from None
        if is_missing(cell):
            return None
        items = cell if isinstance(cell, list) else [cell]
        return list(filter(None, (self._read_label(number, item) for item in items)))


def build_doc_reader(table: Table) -> DocReader:
    """Return a function that gives a row's text, or its fields as JSON. Empty text gives None."""
    getters = [_build_cell_getter(table, index) for index in table.doc_indices]
    if table.columns.fields:
        return _build_fields_reader(table, getters)
    (get_cell,) = getters

    def read_text(number: int, row: Any) -> str | None:
        text = get_cell(row)
        if not isinstance(text, str):
            text = _format_value(number, text, "text")
        return _validate_doc(number, text) if text and not text.isspace() else None

    return read_text


def _build_fields_reader(table: Table, getters: list[Callable[[Any], Any]]) -> DocReader:
    # A locale with a decimal comma does not separate cells with commas, and JSON has no locale.
    check_ambiguity = table.is_binary or table.separator not in (",", None)
    fields = []
    for (name, kind), get_cell in zip(table.columns.fields.items(), getters, strict=True):
        parse: Callable[[str], str] = str.strip
        if kind == "number":
            sample = map(get_cell, table.peek_rows())
            parse = NumberParser(name, table.options.decimal, check_ambiguity, sample).parse
        fields.append((name, get_cell, parse))

    def read_fields(number: int, row: Any) -> str:
        values = {}
        try:
            for name, get_cell, parse in fields:
                cell = get_cell(row)
                values[name] = (parse(cell) or None) if isinstance(cell, str) else cell
        except ValueError as error:
            raise RowError(number, str(error)) from None
        return _validate_doc(number, dump_json(values))

    return read_fields


def _build_cell_getter(table: Table, index: int) -> Callable[[Any], Any]:
    """Return a function that gives a row's cell in the column `index`."""
    if table.separator:
        return itemgetter(index)
    key = table.header[index]
    normalized_key = normalize_column_name(key)

    def get_by_key(row: dict[str, Any]) -> Any:
        if key in row:
            return row[key]
        matches = (row[name] for name in row if normalize_column_name(name) == normalized_key)
        return next(matches, None)

    return get_by_key


def _format_value(number: int, value: object, role: str) -> str:
    """Return the text of a cell that is not a string. `role` is "text" or "label"."""
    if isinstance(value, list | dict):
        hint = " A list of labels needs a --multilabel model." if role == "label" else ""
        raise RowError(number, f"the {role} is a list or an object.{hint}")
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise RowError(number, f"the {role} is binary data, not UTF-8 text") from None
    if is_missing(value):
        return ""
    return json.dumps(value) if isinstance(value, int | float) else str(value)


def _validate_doc(number: int, doc: str) -> str:
    if len(doc) > _MAX_UNCHECKED_LENGTH and len(doc.encode()) > MAX_DOC_BYTES:
        raise RowError(number, "the document is larger than 16 MB")
    if "\0" in doc:
        raise RowError(number, "the document has a NUL, which PostgreSQL cannot store")
    return doc
