"""Whether a backend's memory stays constant as a table grows from 100,000 to 1,000,000 rows."""

from collections.abc import Callable, Iterator

from ..attachments.predictions import ATTACH_INBOX, FILL, measure_inbox_write
from ..harness.context import Context
from ..harness.database import (
    build_batch_statement,
    build_classify_statement,
    reset_model,
    train_model,
)
from ..harness.results import Part, Row, format_ratio
from ..harness.timing import NO_WORKERS, Cost, measure_statement
from ..harness.workloads import WORKLOADS
from ..throughput.tables import measure_table

WORKLOAD, ROW_COUNTS = WORKLOADS["trec6"], (100_000, 1_000_000)
# Each row joins a different pair of questions, so the rows are distinct and the vocabulary fixed.
CREATE_ROWS = """
    DROP TABLE IF EXISTS unlabelled;
    CREATE TABLE unlabelled AS
    SELECT n AS id, a.body || ' ' || b.body AS body, a.label FROM generate_series(1, {}) AS n
    JOIN training AS a ON a.id = n % 5000 JOIN training AS b ON b.id = n / 5000 % 5000"""
QUERY_CALL = "SELECT * FROM bayes.{}('default', 'SELECT body, label FROM unlabelled')"


def measure_training(context: Context) -> Cost:
    reset_model(context)
    return measure_statement(context, QUERY_CALL.format("train_from"))


def measure_memory(context: Context, measure: Callable[[Context], Cost]) -> Iterator[Row]:
    """The time per row and the backend's peak memory at two table sizes, in one process."""
    train_model(context, WORKLOAD)
    row: dict[str, str | float] = {}
    peaks = []
    for row_count in map(context.scale_count, ROW_COUNTS):
        context.execute(CREATE_ROWS.format(row_count))
        context.execute("VACUUM ANALYZE unlabelled")
        context.execute("CHECKPOINT")
        cost = measure(context)
        peaks.append(cost.megabytes)
        row[f"{row_count:,} rows, µs/row"] = cost.seconds / row_count * 1e6
        row[f"{row_count:,} rows, MB"] = cost.megabytes
    yield row | {"Memory growth": format_ratio(peaks[1], peaks[0])}


CASES: dict[str, Callable[[Context], Cost]] = {
    "classify_from": lambda context: measure_table(context, build_batch_statement(WORKLOAD)),
    "classify": lambda context: measure_table(
        context, build_classify_statement(WORKLOAD), NO_WORKERS
    ),
    "fill_predictions": lambda context: measure_inbox_write(context, FILL, ATTACH_INBOX),
    "train_from": measure_training,
    "evaluate": lambda context: measure_statement(context, QUERY_CALL.format("evaluate")),
}
MEMORY = Part(measure_memory, CASES)
