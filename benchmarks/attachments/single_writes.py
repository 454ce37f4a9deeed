"""What an attachment adds to statements that write one row, on sms_spam."""

from collections.abc import Iterator
from functools import partial

from ..harness.context import Context
from ..harness.results import Part, Row, format_ratio
from ..harness.timing import measure_medians, time_each
from ..harness.writers import ATTACH, INSERT_EXAMPLES, load_examples, reset_messages
from .bulk_writes import ATTACH_WITH_PREDICTIONS

STATEMENT_COUNT = 2000


def measure_single_writes(context: Context, statement: str) -> Iterator[Row]:
    """The mean time of a statement in its own transaction, on a table with the training split."""
    load_examples(context)

    def measure_mean(*setup: str) -> float:
        reset_messages(context, INSERT_EXAMPLES, *setup)
        with context.connect() as connection:
            seconds = time_each(
                lambda row_id: connection.execute(statement, [row_id]),
                range(context.scale_count(STATEMENT_COUNT) + 50),
            )[50:]
        return sum(seconds) / len(seconds) * 1e6

    unattached, attached, predicting = measure_medians(
        context.repeat_count,
        measure_mean,
        partial(measure_mean, ATTACH),
        partial(measure_mean, ATTACH_WITH_PREDICTIONS),
    )
    yield {
        "Not attached, µs": unattached,
        "Attached, µs": attached,
        "With `predict_into`, µs": predicting,
        "Attached / not attached": format_ratio(attached, unattached),
        "With `predict_into` / attached": format_ratio(predicting, attached),
    }


SINGLE_WRITES = Part(
    measure_single_writes,
    {
        "insert": f"{INSERT_EXAMPLES} WHERE id = %s",
        "unrelated_update": "UPDATE messages SET seen = 1 WHERE id = %s",
    },
)
