"""Training and classifying against HashingVectorizer, fastText, River, bogofilter and SQL."""

from collections.abc import Iterator
from functools import partial

from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.naive_bayes import MultinomialNB

from ..accuracy.metrics import compute_accuracy
from ..baselines.base import Baseline
from ..baselines.fast_text import FastTextBaseline
from ..baselines.others import BogofilterBaseline, RiverBaseline, SqlJoinBaseline
from ..baselines.scikit_learn import TextBaseline
from ..harness.context import Connection, Context
from ..harness.database import build_batch_statement, load_table, load_unlabelled
from ..harness.results import Part, Row
from ..harness.timing import measure_client
from ..harness.workloads import Workload, select_workloads
from .documents import measure_classify_latency, measure_latency, read_test_docs
from .tables import measure_baseline_table, measure_table
from .training import measure_training

# These take up to milliseconds for a row, so their table is this many times smaller.
SLOW_BASELINES, SLOW_DIVISOR = (RiverBaseline, SqlJoinBaseline), 20


def build_baselines(context: Context, workload: Workload) -> dict[str, Baseline | SqlJoinBaseline]:
    hashing = HashingVectorizer(n_features=2**18, alternate_sign=False, norm=None)
    baselines: dict[str, Baseline | SqlJoinBaseline] = {
        "HashingVectorizer": TextBaseline(workload, hashing, MultinomialNB()),
        "fastText": FastTextBaseline(workload, {}),
        "River": RiverBaseline(workload),
        "SQL join": SqlJoinBaseline(),
    }
    if len({label for _, label in workload.read_split(context, "test")}) == 2:
        baselines["bogofilter"] = BogofilterBaseline(workload, context.server.directory)
    return baselines


def measure_other_baselines(context: Context, workload: Workload) -> Iterator[Row]:
    """Training time, time per table row, latency and accuracy of more baselines, timed once."""
    load_table(context, "training", workload, workload.sample_split(context, "train"))
    test_examples, docs = workload.read_split(context, "test"), read_test_docs(context, workload)

    def measure_output_accuracy(row_count: int) -> float:
        """The table `unlabelled` starts with the test split."""
        examples = test_examples[:row_count]
        labels = context.execute(
            """SELECT array_agg(label ORDER BY n)
               FROM generate_series(0, %s) AS n LEFT JOIN labelled ON id::integer = n""",
            len(examples) - 1,
        )
        return compute_accuracy(labels, examples)

    def build_row(
        name: str, training_seconds: float, seconds: float, row_count: int, latency: float | None
    ) -> Row:
        return {
            "Classifier": name,
            "Training, s": training_seconds,
            "Rows": row_count,
            "Table, µs/row": seconds / row_count * 1e6,
            "One document, µs": latency,
            "Accuracy, %": measure_output_accuracy(row_count),
        }

    training_seconds = measure_training(context, workload).seconds
    large_row_count = load_unlabelled(context, workload)
    seconds = measure_table(context, build_batch_statement(workload)).seconds
    with context.connect() as connection:
        measure_classify_latency(connection, docs)
        yield build_row(
            "pg_bayes",
            training_seconds,
            seconds,
            large_row_count,
            measure_classify_latency(connection, docs),
        )
        for name, baseline in build_baselines(context, workload).items():
            training_seconds = measure_client(context, baseline.fit_table).seconds
            divisor = SLOW_DIVISOR if isinstance(baseline, SLOW_BASELINES) else 1
            row_count = load_unlabelled(context, workload, max(1, large_row_count // divisor))
            seconds = measure_baseline_table(context, baseline.classify_table).seconds
            latency = None
            if isinstance(baseline, FastTextBaseline | RiverBaseline):
                latency = measure_latency(partial(fetch_and_predict, connection, baseline), docs)
            yield build_row(name, training_seconds, seconds, row_count, latency)


def fetch_and_predict(connection: Connection, baseline: Baseline, doc: str) -> None:
    """Predict after one round trip, which stands for fetching the row."""
    baseline.predict(next(connection.execute("SELECT %s::text", [doc])))


OTHER_BASELINES = Part(measure_other_baselines, select_workloads("rt_polarity banking77"))
