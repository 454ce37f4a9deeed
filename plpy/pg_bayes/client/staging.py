"""Loads (doc, label) pairs into a temporary table, for the SQL functions that take a query."""

from collections.abc import Callable

from .batches import Batch, Pairs, format_unnest, has_type_conflict, split_pairs
from .steps import Query, Steps
from .values import dump_json

_TABLE = "pg_temp.pg_bayes_examples"


def run_on_staged_examples[T](pairs: Pairs, consume: Callable[[str], Steps[T]]) -> Steps[T]:
    """Stage `pairs`, and return the result of `consume` on a query that selects them.

    A row's `id` is its index in `pairs`. The steps must run in a transaction.
    """
    # The columns are text because the first batch may have only missing values.
    yield Query(f"CREATE TABLE {_TABLE} (id bigint, doc text, label text)")
    types, row_count = Batch(), 0
    for batch in split_pairs(pairs):
        if has_type_conflict(types, batch.doc_type, batch.label_type):
            raise TypeError(
                f"the pair at index {row_count} or later has another type of doc or label than "
                "those before it. Pass one type of each"
            )
        types.doc_type = batch.doc_type or types.doc_type
        types.label_type = batch.label_type or types.label_type
        docs = format_unnest("%s::json", batch.doc_type)
        labels = format_unnest("%s::json", batch.label_type)
        first_id, row_count = row_count, row_count + len(batch.docs)
        yield Query(
            f"""INSERT INTO {_TABLE}
                SELECT generate_series(%s::bigint, %s::bigint), {docs}, {labels}""",
            [first_id, row_count - 1, dump_json(batch.docs), dump_json(batch.labels)],
        )
    columns = f"doc::{types.doc_type or 'text'}, label::{types.label_type or 'text'}, id"
    result = yield from consume(f"SELECT {columns} FROM {_TABLE}")
    yield Query(f"DROP TABLE {_TABLE}")
    return result
