"""Reads a file's content from memory, as the commands do."""

import io

from pg_bayes.files import ColumnSpec, ExampleReader, build_doc_reader, open_table
from pg_bayes.files.options import FileOptions


def read_pairs(content, columns=None, multilabel=False, name="my.csv", **options):
    """Return the (doc, label) pairs in the bytes `content`. `options` are FileOptions."""
    columns = columns or ColumnSpec(options.get("text"), options.get("label"))
    with open_table(io.BytesIO(content), name, columns, FileOptions(**options)) as table:
        return [(doc, label) for _, doc, label in ExampleReader(table, multilabel)]


def read_docs(content, name="my.csv", **options):
    """Return the docs in the bytes `content`, which has no labels."""
    columns = ColumnSpec(options.get("text"), has_label=False)
    with open_table(io.BytesIO(content), name, columns, FileOptions(**options)) as table:
        return [build_doc_reader(table)(*row) for row in table.rows]
