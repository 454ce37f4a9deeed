"""Reads documents and labels from files: CSV, TSV, JSON, fastText, xlsx and Parquet."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

# Lazy, because every command imports the submodule `options`.
lazy from .columns import ColumnSpec
lazy from .examples import ExampleReader, build_doc_reader
lazy from .formats import open_table
lazy from .streams import open_lines
lazy from .table import Table

__all__ = [
    "ColumnSpec",
    "ExampleReader",
    "Table",
    "build_doc_reader",
    "open_lines",
    "open_table",
    "read_examples",
]


def read_examples(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield the text and label of each row of `path` that has both, with the default options."""
    with path.open("rb") as file, open_table(file, str(path), ColumnSpec()) as table:
        for _, text, label in ExampleReader(table):
            yield text, label
