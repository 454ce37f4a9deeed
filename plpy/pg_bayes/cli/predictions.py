"""`classify --file`: writes a file's rows again, each with a prediction."""

import csv
import json
import re
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import lru_cache
from itertools import count
from typing import IO, Any

from ..client import Model
from ..client.values import dump_json
from ..errors import FileError
from ..files import Table, build_doc_reader
from ..files.columns import normalize_column_name
from ..files.header import NO_SEPARATOR
from ..files.numbers import NumberCell
from ..files.table import NumberedRows, RowError
from . import output

# Batches are small, so that this process reads and writes while the server scores.
_MAX_BATCH_ROWS, _MAX_BATCH_CHARACTERS = 2_000, 2_000_000

_CLASSIFY_QUERY = """
SELECT json_agg(label) AS labels,
    json_agg(CASE WHEN label IS NOT NULL THEN round(probability * 1e4) / 1e4 END) AS probabilities
FROM bayes.classify_many(
    %(model)s, ARRAY(SELECT json_array_elements_text(%(docs)s::json)), %(min_probability)s)
"""
# OFFSET 0 prevents a second evaluation of the tags for their probabilities.
_TAGS_QUERY = """
SELECT json_agg(tags) AS labels, json_agg(ARRAY(
           SELECT round(bayes.probability(%(model)s, doc, tag) * 1e4) / 1e4 FROM unnest(tags) AS tag
       )) AS probabilities
FROM (SELECT doc, bayes.tags(%(model)s, doc{threshold}) AS tags
      FROM json_array_elements_text(%(docs)s::json) AS doc OFFSET 0) AS r
"""

# A row, its label and its probability. With tags, the last two are lists.
type Prediction = tuple[Any, Any, Any]
# Takes a JSON array of docs, and returns their labels and probabilities.
type BatchScorer = Callable[[str], tuple[list[Any], list[Any]]]


def write_predictions(
    model: Model, table: Table, file: IO[str], min_probability: float | None, tags: bool
) -> None:
    """Write each row of `table` to `file`, with the label, or the `tags`, that `model` predicts."""
    threshold = "" if min_probability is None else ", %(min_probability)s"
    query = _TAGS_QUERY.format(threshold=threshold) if tags else _CLASSIFY_QUERY

    def score_batch(docs: str) -> Any:
        parameters = {"model": model.name, "min_probability": min_probability, "docs": docs}
        (row,) = model.bayes.rows(query, parameters)
        return row["labels"], row["probabilities"]

    new_names = _choose_column_names(table.header)
    if not table.separator:
        table.rows = _reject_existing_keys(table.rows, new_names)
    write = _write_csv if table.separator and not output.is_json_requested() else _write_json
    # If a write fails, the scoring thread must end before its connection is closed.
    with closing(_predict_rows(table, score_batch)) as predictions:
        write(table, new_names, predictions, file)


def _predict_rows(table: Table, score_batch: BatchScorer) -> Generator[Prediction]:
    """Yield each row's prediction. A thread scores one batch ahead of the consumer."""

    def predict(rows: list[Any], docs: str) -> Iterator[Prediction]:
        return zip(rows, *score_batch(docs), strict=True)

    pending: list[Future[Iterator[Prediction]]] = []
    with ThreadPoolExecutor(1) as executor:
        for rows, docs in _read_batches(table):
            pending.append(executor.submit(predict, rows, dump_json(docs)))
            if len(pending) > 1:
                yield from pending.pop(0).result()
        for future in pending:
            yield from future.result()


def _read_batches(table: Table) -> Iterator[tuple[list[Any], list[str | None]]]:
    """Yield the rows of `table` in batches, each with its docs."""
    read_doc = build_doc_reader(table)
    has_text_cells = table.separator and not table.is_binary
    rows: list[Any] = []
    docs: list[str | None] = []
    size = 0
    for number, row in table.rows:
        rows.append(row)
        docs.append(read_doc(number, row))
        size += sum(map(len, row)) if has_text_cells else len(str(row))
        if len(rows) == _MAX_BATCH_ROWS or size > _MAX_BATCH_CHARACTERS:
            yield rows, docs
            rows, docs, size = [], [], 0
    if rows:
        yield rows, docs


def _generate_numbered_names(name: str) -> Iterator[str]:
    """Yield `name`, `name_2`, `name_3` and so on."""
    return (f"{name}_{number}" if number > 1 else name for number in count(1))


def _choose_column_names(header: list[str]) -> list[str]:
    """Return names for the label's and the probability's column that `header` does not have."""
    used = set(map(normalize_column_name, header))
    pairs = zip(*map(_generate_numbered_names, ("predicted", "probability")), strict=True)
    return list(next(pair for pair in pairs if used.isdisjoint(map(normalize_column_name, pair))))


def _deduplicate_names(header: list[str]) -> list[str]:
    """Number the repeated names in `header`, so that they can be an object's keys."""
    keys: list[str] = []
    for name in header:
        candidates = _generate_numbered_names(name)
        unused = (key for key in candidates if key not in keys and key not in header)
        keys.append(next(unused) if name in keys else name)
    return keys


def _reject_existing_keys(rows: NumberedRows, new_names: list[str]) -> NumberedRows:
    """Raise at a row that has one of `new_names`, which were chosen from the first rows only."""
    for number, row in rows:
        for name in new_names:
            if name in row:
                hint = "Rename it, or move this row to the top."
                raise RowError(number, f'its key "{name}" would be overwritten. {hint}')
        yield number, row


def _write_json(
    table: Table, new_names: list[str], predictions: Iterator[Prediction], file: IO[str]
) -> None:
    """Write JSON Lines, or one array if --json is set."""
    keys = _deduplicate_names(table.header)
    objects = (
        (dict(zip(keys, row, strict=True)) if table.separator else row)
        | dict(zip(new_names, new_values, strict=True))
        for row, *new_values in predictions
    )
    encode = dump_json if table.is_binary else json.JSONEncoder(ensure_ascii=False).encode
    lines = map(encode, objects)
    if output.is_json_requested() or table.row_unit == "item":
        file.write("[")
        file.writelines(f"{',' * bool(index)}\n{line}" for index, line in enumerate(lines))
        file.write("\n]\n")
    else:
        file.writelines(line + "\n" for line in lines)


def _escape_formula(cell: Any) -> Any:
    """Prefix an apostrophe to text that a spreadsheet would evaluate, unless it is a number."""
    if not isinstance(cell, str) or isinstance(cell, NumberCell):
        return cell
    if re.match(r"\s*[=+\-@＝＋－＠]|[\t\r\n]", cell):  # noqa: RUF001
        return cell if re.fullmatch(r"[+-]\d+(\.\d+)?", cell) else "'" + cell
    return cell


_escape_label = lru_cache(10_000)(_escape_formula)


def _write_csv(
    table: Table, new_names: list[str], predictions: Iterator[Prediction], file: IO[str]
) -> None:
    separator = "," if table.separator == NO_SEPARATOR else str(table.separator)
    # A single column may contain any separator, so it needs quotes once there are more columns.
    is_unquoted = table.options.quotes is False and table.separator != NO_SEPARATOR
    quoting: dict[str, Any] = {"quoting": csv.QUOTE_NONE, "quotechar": None} if is_unquoted else {}
    # The writer quotes only the characters of its line terminator, so that must have CR and LF.
    writer = csv.writer(_LineWriter(file), delimiter=separator, lineterminator="\r\n", **quoting)

    def copy_cells(row: Any) -> Any:
        # Text from a workbook or Parquet would become a formula by the conversion to CSV.
        return map(_escape_formula, row) if table.is_binary else row

    if not table.options.no_header:
        writer.writerow([*copy_cells(table.header), *new_names])
    for row, label, probability in predictions:
        if isinstance(label, list):
            label, probability = "|".join(label), "|".join(map(str, probability))
        try:
            writer.writerow(
                [*copy_cells(row), _escape_label(label), probability if label else None]
            )
        except csv.Error:
            raise FileError(f'"{label}" cannot be written without quotes. Use --json.') from None


class _LineWriter:
    """Writes CSV rows to `file` with LF endings, and without control characters on a terminal."""

    def __init__(self, file: IO[str]) -> None:
        self.file = file
        self.is_terminal = file.isatty()

    def write(self, row: str) -> None:
        row = row[:-2]
        if self.is_terminal:
            row = "\t".join(map(output.format_cell, row.split("\t")))
        self.file.write(row + "\n")
