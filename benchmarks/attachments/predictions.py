"""Filling the prediction columns of a table's existing rows."""

from collections.abc import Iterator
from functools import partial

from ..harness.context import Context
from ..harness.database import load_unlabelled, train_model
from ..harness.results import Part, Row
from ..harness.timing import Cost, measure_costs, measure_statement
from ..harness.workloads import Workload, select_workloads

FILL = "CALL bayes.fill_predictions('default', 'inbox')"
ATTACH_INBOX = """SELECT bayes.attach(
    'default', 'inbox', 'body', predict_into => 'predicted', probability_into => 'probability')"""
PLAIN_UPDATE = "UPDATE inbox SET predicted = 'label', probability = 0.5"


def measure_inbox_write(context: Context, statement: str, *setup: str) -> Cost:
    """Measure `statement` on `inbox`, a new copy of `unlabelled` with NULL predictions."""
    context.execute(
        """DROP TABLE IF EXISTS inbox CASCADE;
           CREATE TABLE inbox AS
           SELECT id, body, NULL::text AS predicted, NULL::real AS probability FROM unlabelled"""
    )
    for setup_statement in (*setup, "VACUUM ANALYZE inbox", "CHECKPOINT"):
        context.execute(setup_statement)
    cost = measure_statement(context, statement)
    if not context.execute("SELECT count(predicted) FROM inbox"):
        raise RuntimeError(f"{statement} wrote no prediction")
    return cost


def measure_fill_predictions(context: Context, workload: Workload) -> Iterator[Row]:
    """`fill_predictions` on a table with no index, against an UPDATE that writes constants."""
    train_model(context, workload)
    row_count = load_unlabelled(context, workload, context.scale_count(workload.row_count // 2))
    update_cost, cost = measure_costs(
        context.repeat_count,
        partial(measure_inbox_write, context, PLAIN_UPDATE),
        partial(measure_inbox_write, context, FILL, ATTACH_INBOX),
    )
    yield {
        "Rows": row_count,
        "Plain `UPDATE`, µs/row": update_cost.seconds / row_count * 1e6,
        "`fill_predictions`, µs/row": cost.seconds / row_count * 1e6,
        "`fill_predictions`, MB": cost.megabytes,
    }


FILL_PREDICTIONS = Part(
    measure_fill_predictions, select_workloads("sms_spam banking77 20newsgroups")
)
