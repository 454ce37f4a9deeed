"""The latency of classifying one document, on a warm connection and on a new one."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle
from statistics import median

from ..baselines.scikit_learn import fit_baseline
from ..harness.context import Connection, Context
from ..harness.database import CLASSIFY_DOCUMENT, train_model
from ..harness.results import Part, Row, format_ratio
from ..harness.timing import measure_medians, time_call, time_command, time_each
from ..harness.workloads import Workload, select_workloads
from ..harness.writers import CREATE_MESSAGES, load_examples, run_writers

DOCUMENT_COUNT = 300
# A first call is short and noisy, so each repeat opens this many connections.
CONNECTIONS_PER_REPEAT = 7

CLASSIFY_SCRIPT = """
import sys, psycopg
with psycopg.connect(sys.argv[1], autocommit=True) as connection:
    print(connection.execute("SELECT bayes.classify('default', %s)", sys.argv[2:]).fetchone()[0])
"""
BASELINE_SCRIPT = """
import pathlib, pickle, sys
vectorizer, estimator = pickle.loads(pathlib.Path(sys.argv[1]).read_bytes())
print(estimator.predict(vectorizer.transform(sys.argv[2:]))[0])
"""


def read_test_docs(context: Context, workload: Workload) -> list[str]:
    """Return up to DOCUMENT_COUNT docs, evenly spaced over the test split."""
    docs = [doc for doc, _ in workload.read_split(context, "test")]
    count = context.scale_count(DOCUMENT_COUNT, 50)
    return docs[:: max(1, len(docs) // count)][:count]


def measure_latency(function: Callable[[str], object], docs: Sequence[str]) -> float:
    """Return the median microseconds that `function` takes for a doc."""
    return median(time_each(function, docs)) * 1e6


def measure_classify_latency(connection: Connection, docs: Sequence[str]) -> float:
    cursor = connection.cursor()
    return measure_latency(lambda doc: cursor.execute(CLASSIFY_DOCUMENT, [doc]).fetchone(), docs)


def build_first_call_timer(
    context: Context, docs: Sequence[str], statement: str = CLASSIFY_DOCUMENT
) -> Callable[[], float]:
    """Return a function that times `statement` on a new connection and the next doc, in ms."""
    remaining_docs = cycle(docs)

    def time_first_call() -> float:
        with context.connect() as connection:
            return time_call(partial(connection.execute, statement, [next(remaining_docs)])) * 1e3

    return time_first_call


def measure_warm_document(context: Context, workload: Workload) -> Iterator[Row]:
    """One `classify` on a warm connection, also while another table is written.

    The baseline predicts in this process, with no round trip. Both have seen the docs once. The
    writer is one pgbench client that inserts into a table with no model, as fast as it can.
    """
    baseline = fit_baseline(context, workload, train_model(context, workload))
    docs = read_test_docs(context, workload)
    load_examples(context)
    context.execute(CREATE_MESSAGES)
    with context.connect() as connection:
        measure_idle = partial(measure_classify_latency, connection, docs)
        measure_baseline = partial(measure_latency, lambda doc: baseline.predict([doc]), docs)

        def measure_during_writes() -> float:
            with run_writers(context, client_count=1):
                return measure_classify_latency(connection, docs * 3)

        measure_baseline()
        unseen_latency = measure_idle()
        baseline_latency, latency, busy_latency = measure_medians(
            context.repeat_count, measure_baseline, measure_idle, measure_during_writes
        )
    yield {
        "scikit-learn, µs": baseline_latency,
        "pg_bayes, µs": latency,
        "Speedup": format_ratio(baseline_latency, latency),
        "During writes, µs": busy_latency,
        "Slowdown during writes": format_ratio(busy_latency, latency),
        "First pass over the docs, µs": unseen_latency,
    }


def measure_cold_start(context: Context, workload: Workload) -> Iterator[Row]:
    """A connection's first `classify`, and a new client process against a new scikit-learn one.

    The scikit-learn process loads a pickled model from a file. The empty PL/Python function is
    the lower bound for a first call.
    """
    model_path = context.server.directory / "baseline.pickle"
    fit_baseline(context, workload, train_model(context, workload)).save(model_path)
    context.execute("CREATE FUNCTION no_op(text) RETURNS text LANGUAGE plpython3u AS 'pass'")
    docs = read_test_docs(context, workload)
    empty_ms, first_call_ms = measure_medians(
        context.repeat_count * CONNECTIONS_PER_REPEAT,
        build_first_call_timer(context, docs, "SELECT no_op(%s)"),
        build_first_call_timer(context, docs),
    )
    baseline_seconds, seconds = measure_medians(
        context.repeat_count,
        partial(time_command, sys.executable, "-c", BASELINE_SCRIPT, model_path, docs[0]),
        partial(time_command, sys.executable, "-c", CLASSIFY_SCRIPT, context.dsn, docs[0]),
    )
    yield {
        "Empty PL/Python call, ms": empty_ms,
        "First `classify`, ms": first_call_ms,
        "New scikit-learn process, ms": baseline_seconds * 1e3,
        "New client process, ms": seconds * 1e3,
        "Speedup": format_ratio(baseline_seconds, seconds),
    }


WARM_DOCUMENT = Part(
    measure_warm_document,
    select_workloads("sms_spam banking77 20newsgroups zh_thucnews sms_spam_tuned banking77_tuned"),
)
COLD_START = Part(measure_cold_start, select_workloads("sms_spam 20newsgroups banking77_tuned"))
