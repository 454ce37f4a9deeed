"""Statements that write many rows of an attached table, on sms_spam."""

from collections.abc import Iterator, Sequence
from functools import partial

from ..harness.context import Connection, Context
from ..harness.results import Row, build_part, format_ratio
from ..harness.timing import measure_client, measure_medians, measure_statement
from ..harness.writers import ATTACH, INSERT_EXAMPLES, WORKLOAD, load_examples, reset_messages

ROW_COUNT, GROWTH_ROW_COUNTS = 100_000, (3000, 30_000)
TRAIN = "SELECT bayes.train_from('default', 'SELECT body, label FROM messages')"
ATTACH_WITH_PREDICTIONS = f"{ATTACH.removesuffix(')')}, predict_into => 'predicted')"
INSERT_ROWS = INSERT_EXAMPLES + " WHERE id < {row_count}"
INSERT_DUPLICATES = """INSERT INTO messages (body, label)
                       SELECT 'same', 'ham' FROM generate_series(1, {row_count})"""
INSERT_IN_LOOP = """DO $$ BEGIN FOR i IN 1 .. {row_count} LOOP
    INSERT INTO messages (body, label) VALUES ('same word' || i, 'ham'); END LOOP; END $$"""


def load_rows(context: Context, unscaled_count: int) -> int:
    row_count = context.scale_count(unscaled_count)
    load_examples(context, WORKLOAD.generate_rows(context, row_count))
    return row_count


def time_statement(context: Context, statement: str, *setup: str) -> float:
    reset_messages(context, *setup)
    return measure_statement(context, statement).seconds


def build_overhead_row(row_count: int, unattached_seconds: float, seconds: float) -> Row:
    return {
        "Rows": row_count,
        "Not attached, s": unattached_seconds,
        "Attached, s": seconds,
        "Slowdown": format_ratio(seconds, unattached_seconds),
    }


def measure_copy(context: Context) -> Iterator[Row]:
    """COPY into an attached table, against a plain COPY followed by `train_from`."""
    row_count = load_rows(context, ROW_COUNT)
    with (
        context.connect() as connection,
        connection.cursor().copy("COPY examples (body, label) TO STDOUT") as source,
    ):
        data = b"".join(source)

    def time_copy(is_attached: bool) -> float:
        def copy_rows(connection: Connection) -> None:
            with connection.cursor().copy("COPY messages (body, label) FROM STDIN") as copy:
                copy.write(data)
            if not is_attached:
                connection.execute(TRAIN)

        reset_messages(context, *([ATTACH] if is_attached else []))
        return measure_client(context, copy_rows).seconds

    timers = partial(time_copy, is_attached=False), partial(time_copy, is_attached=True)
    yield build_overhead_row(row_count, *measure_medians(context.repeat_count, *timers))


def measure_unrelated_update(context: Context) -> Iterator[Row]:
    """An UPDATE of a column that the attachment does not use."""
    row_count = load_rows(context, ROW_COUNT)
    timer = partial(time_statement, context, "UPDATE messages SET seen = 1", INSERT_EXAMPLES)
    yield build_overhead_row(
        row_count, *measure_medians(context.repeat_count, timer, partial(timer, ATTACH))
    )


def measure_growth(statements: Sequence[str], context: Context) -> Iterator[Row]:
    """The time per row of the last of `statements` at two sizes, which should be equal."""
    load_rows(context, max(GROWTH_ROW_COUNTS))
    row: dict[str, float] = {}
    for row_count in map(context.scale_count, GROWTH_ROW_COUNTS):
        *setup, statement = (each.format(row_count=row_count) for each in statements)
        seconds = time_statement(context, statement, *setup)
        row[f"{row_count:,} rows, µs/row"] = seconds / row_count * 1e6
    yield row


BULK_WRITES = build_part(
    "Statements that write many rows of an attached table.",
    copy=measure_copy,
    unrelated_update=measure_unrelated_update,
    insert_with_predictions=partial(
        measure_growth, [INSERT_ROWS.format(row_count=3000), ATTACH_WITH_PREDICTIONS, INSERT_ROWS]
    ),
    delete_duplicates=partial(measure_growth, [ATTACH, INSERT_DUPLICATES, "DELETE FROM messages"]),
    inserts_in_one_transaction=partial(measure_growth, [ATTACH, INSERT_IN_LOOP]),
)
