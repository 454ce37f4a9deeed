"""Parquet files, which are streamed in small batches."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import pyarrow
import pyarrow.parquet

from ..errors import FileError
from .columns import ColumnSpec
from .options import FileOptions
from .table import NumberedRows, Table

_BATCH_ROWS = 1024
# With a read buffer, a column is decoded page by page, not one whole row group at a time.
_BUFFER_BYTES = 1 << 20


def read_parquet(file: IO[bytes], columns: ColumnSpec, options: FileOptions) -> Table:
    """Read `file`. Rows with a label are not written out again, so only `columns` are loaded."""
    with _convert_errors():
        source = pyarrow.parquet.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        header = source.schema_arrow.names
    doc_indices, label_index = columns.find_indices(header)
    if label_index is not None:
        header = [header[index] for index in (*doc_indices, label_index)]
    rows = _read_rows(source, None if label_index is None else header)
    return Table(header, rows, columns, options, ",", row_unit="row", is_binary=True)


@contextmanager
def _convert_errors() -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise FileError(f"it is not a readable Parquet file ({error})") from None


def _read_rows(source: Any, names: list[str] | None) -> NumberedRows:
    first_number = 1
    with _convert_errors():
        for batch in source.iter_batches(_BATCH_ROWS, columns=names, use_threads=False):
            values = [column.to_pylist() for column in batch.columns]
            yield from enumerate(zip(*values, strict=True), first_number)
            first_number += len(batch)
