"""Reads a command's input: an argument, standard input, a file or a query."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import click

from ..client import Bayes, Model, Row
from ..errors import FileError
from . import output
lazy from ..files import ColumnSpec, ExampleReader, Table, open_table
lazy from ..files.labels import LabelNormalizer
lazy from ..files.options import FileOptions
lazy from ..files.table import MAX_DOC_BYTES

# A row's id is its number in the file.
STAGED_QUERY = "SELECT doc, label, id FROM pg_temp.pg_bayes_file"


@dataclass
class StagedFile:
    """What `stage_examples` has loaded."""

    row_count: int
    skipped_count: int
    # The names of the document's columns, and then of the label's.
    column_names: list[str]


def read_doc(text: str | None, encoding: str = "utf-8") -> str:
    """Return `text`, or if that is None, standard input decoded from `encoding`."""
    if text is not None:
        return text
    if sys.stdin.isatty():
        raise click.UsageError("Give TEXT, or pipe a document in.")
    content = sys.stdin.buffer.read(MAX_DOC_BYTES + 1)
    if len(content) > MAX_DOC_BYTES:
        raise FileError("standard input is larger than 16 MB. For many documents, use --file -.")
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise FileError(f"standard input is not {encoding} text. Give its --encoding.") from None


def check_distinct_files(input_path: Path | None, output_path: Path | None) -> None:
    """Raise a usage error if writing `output_path` would overwrite `input_path`."""
    if input_path and output_path and str(output_path) != "-" and output_path.is_file():
        # Standard input may be closed.
        with suppress(OSError):
            input_stat = os.fstat(0) if str(input_path) == "-" else input_path.stat()
            if os.path.samestat(input_stat, output_path.stat()):
                message = f"{output_path} is the file being read. Give --output another name."
                raise click.UsageError(message)


@contextmanager
def open_input(path: Path, show_progress: bool = True) -> Iterator[tuple[IO[bytes], str]]:
    """Yield `path`, or standard input for -, as a binary file and a name for messages."""
    with ExitStack() as stack:
        is_stdin = str(path) == "-"
        file = sys.stdin.buffer if is_stdin else stack.enter_context(path.open("rb"))
        if show_progress:
            file = stack.enter_context(output.show_progress(file, "Reading"))
        yield file, "standard input" if is_stdin else str(path)


@contextmanager
def open_input_table(
    path: Path,
    options: FileOptions,
    fields: dict[str, str] | None,
    has_label: bool = True,
    show_progress: bool = True,
) -> Iterator[Table]:
    """Yield `path` as a Table, with the columns that a model with `fields` reads."""
    if fields and options.text:
        raise click.UsageError("The model reads its fields by name, so --text does not apply.")
    columns = ColumnSpec(options.text, options.label, fields or {}, has_label)
    with (
        open_input(path, show_progress) as (file, name),
        open_table(file, name, columns, options) as table,
    ):
        if table.header_index:
            location = f"{table.row_unit} {table.header_index + 1}"
            output.print_notice(f"The header of {name} is on {location}.")
        yield table


def copy_to_temporary_table(
    bayes: Bayes, table: str, columns: str, rows: Iterable[Sequence[Any]]
) -> int:
    """Create `table` with `columns` until the transaction ends. Load `rows`, and count them."""
    with bayes.connection.cursor() as cursor:
        cursor.execute(f"CREATE TEMPORARY TABLE {table} ({columns}) ON COMMIT DROP")
        with cursor.copy(f"COPY pg_temp.{table} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        return cursor.rowcount


def stage_examples(
    bayes: Bayes, path: Path, options: FileOptions, settings: Row, known_labels: Iterable[str] = ()
) -> StagedFile:
    """Load the examples in `path` for `STAGED_QUERY`.

    `settings` and `known_labels` are those of the model that will read them.
    """
    known_labels = list(known_labels)
    with open_input_table(path, options, settings["fields"]) as table:
        reader = ExampleReader(table, settings["multilabel"], known_labels)
        rows = LabelNormalizer(known_labels, options).normalize(reader)
        columns = "id bigint, doc text, label text"
        row_count = copy_to_temporary_table(bayes, "pg_bayes_file", columns, rows)
        if reader.skipped_count:
            output.print_notice(f"Skipped {reader.skipped_count:,} with no document or no label.")
        if reader.skipped_labels:
            output.print_notice(
                f"Read as missing labels: {', '.join(sorted(reader.skipped_labels))}. "
                "To keep one as a label, name it in --keep-label."
            )
        if not row_count:
            raise FileError("it has no rows with both a document and a label")
    names = [table.header[index] for index in (*table.doc_indices, table.label_index or 0)]
    return StagedFile(row_count, reader.skipped_count, names)


@contextmanager
def open_examples_query(
    model: Model, query: str | None, path: Path | None, options: FileOptions
) -> Iterator[str | None]:
    """In a transaction, yield `query`, a query for the file `path`, or None for attached tables."""
    if query is not None and path:
        raise click.UsageError("Give --query or --file, not both.")
    if query is None and not path and not model.attachments():
        raise click.UsageError(f'"{model.name}" has no attached table. Give --file or --query.')
    with model.bayes.connection.transaction():
        if path:
            stage_examples(model.bayes, path, options, model.describe(), model.labels())
        yield STAGED_QUERY if path else query
