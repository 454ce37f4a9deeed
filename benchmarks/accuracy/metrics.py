"""Metrics on the table `testing`, in percent.

They use `classify` and `scores`, as `evaluate` would leave out rows that both splits contain.
"""

from collections.abc import Sequence
from statistics import fmean

from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

from ..harness.context import Context
from ..harness.database import load_table, train_model
from ..harness.workloads import Example, Workload


def prepare_splits(context: Context, workload: Workload) -> list[Example]:
    """Train the model on the training split. Load the test split as `testing`, and return it."""
    train_model(context, workload, workload.sample_split(context, "train"))
    examples = workload.sample_split(context, "test")
    load_table(context, "testing", workload, examples)
    return examples


def compute_accuracy(predicted_labels: Sequence[object], examples: Sequence[Example]) -> float:
    pairs = zip(predicted_labels, examples, strict=True)
    return 100 * fmean(predicted == label for predicted, (_, label) in pairs)


def measure_accuracy(context: Context, doc_expression: str = "body") -> float:
    """Return the model's accuracy. An abstention counts as an error."""
    is_correct = f"(bayes.classify('default', {doc_expression}) = label) IS TRUE"
    return float(context.execute(f"SELECT 100 * avg(({is_correct})::integer) FROM testing AS t"))


def compute_micro_f1(expected: Sequence[list[str]], predicted: Sequence[list[str]]) -> float:
    binarize = MultiLabelBinarizer().fit([*expected, *predicted]).transform
    return float(100 * f1_score(binarize(expected), binarize(predicted), average="micro"))


def measure_micro_f1(context: Context, min_tags: int) -> float:
    """Return the micro-F1 of the model's `tags`."""
    query = "SELECT label, coalesce(bayes.tags('default', body, min_tags => %s), '{}') FROM testing"
    with context.connect() as connection:
        return compute_micro_f1(*zip(*connection.execute(query, [min_tags]), strict=True))


def measure_calibration_error(context: Context) -> float:
    """Return the expected calibration error over ten bins."""
    return float(
        context.execute(
            """SELECT 100 * sum(abs(error)) / sum(row_count) FROM (
                   SELECT count(*) AS row_count,
                          sum(((bayes.classify(body) = t.label) IS TRUE)::integer - probability)
                              AS error
                   FROM testing AS t, bayes.scores('default', body, top => 1)
                   GROUP BY least(floor(probability * 10), 9)
               ) AS bins"""
        )
    )
