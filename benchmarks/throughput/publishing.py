"""Published models: scoring in plain SQL, and the time that `publish` and `sync` take."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from pg_bayes import Bayes

from ..baselines.scikit_learn import fit_baseline
from ..harness.context import Context
from ..harness.database import build_call, load_table, reset_model, train_model
from ..harness.results import Part, Row, format_ratio
from ..harness.timing import measure_medians, measure_statement, time_call
from ..harness.workloads import Workload, select_workloads
from .documents import measure_classify_latency, measure_latency, read_test_docs

SYNC_ROW_COUNT, CHANGE_COUNT = 1_000_000, 100


def create_remote(context: Context) -> Context:
    return replace(context, database="postgres").create_database("remote", template="template0")


def time_publication(context: Context, remote: Context) -> float:
    with Bayes.connect(context.dsn) as bayes:
        return time_call(partial(bayes.publish, "default", remote.dsn))


def measure_published_document(context: Context, workload: Workload) -> Iterator[Row]:
    """One `classify` of a published model with its round trip, and `predict` in this process."""
    baseline = fit_baseline(context, workload, train_model(context, workload))
    remote, docs = create_remote(context), read_test_docs(context, workload)
    time_publication(context, remote)
    with remote.connect() as connection:
        measure_classify_latency(connection, docs)
        latency, baseline_latency = measure_medians(
            context.repeat_count,
            partial(measure_classify_latency, connection, docs),
            partial(measure_latency, lambda doc: baseline.predict([doc]), docs),
        )
    with Bayes.connect(context.dsn) as engine, Bayes.connect(remote.dsn) as published:
        expected, actual = (each.model("default").scores_many(docs) for each in (engine, published))
    pairs = zip(expected, actual, strict=True)
    yield {
        "Published, µs": latency,
        "scikit-learn, µs": baseline_latency,
        "Speedup": format_ratio(baseline_latency, latency),
        "Largest difference in probability": max(abs(a[c] - b[c]) for a, b in pairs for c in a),
    }


def measure_publication(context: Context, workload: Workload) -> Iterator[Row]:
    """`publish` into an empty database, and again after a change, beside `train_from`."""
    train_model(context, workload)
    remotes: list[Context] = []

    def time_training() -> float:
        reset_model(context, workload.settings)
        return measure_statement(context, build_call("train_from", workload)).seconds

    def time_first_publication() -> float:
        remotes[:] = [create_remote(context)]
        return time_publication(context, remotes[0])

    def time_later_publication() -> float:
        context.execute("SELECT bayes.train('default', 'change', min(label)) FROM training")
        return time_publication(context, remotes[0])

    training, first = measure_medians(context.repeat_count, time_training, time_first_publication)
    (later,) = measure_medians(context.repeat_count, time_later_publication)
    yield {
        "`train_from`, s": training,
        "First `publish`, s": first,
        "Later `publish`, s": later,
        "First / `train_from`": format_ratio(first, training),
        "Later / `train_from`": format_ratio(later, training),
    }


def measure_sync(context: Context, workload: Workload) -> Iterator[Row]:
    """The first `sync` of a large table, one after 100 updates, and one after none."""
    remote, row_count = create_remote(context), context.scale_count(SYNC_ROW_COUNT)
    load_table(remote, "training", workload, workload.generate_rows(context, row_count))
    reset_model(context, workload.settings)

    def time_sync() -> float:
        with Bayes.connect(context.dsn) as bayes:
            return time_call(partial(bayes.sync, "default", remote.dsn, workload.training_query))

    def time_sync_after_changes() -> float:
        step = row_count // CHANGE_COUNT
        remote.execute(f"UPDATE training SET body = body || ' edited' WHERE id % {step} = 0")
        return time_sync()

    first = time_sync()
    (changed,) = measure_medians(context.repeat_count, time_sync_after_changes)
    (unchanged,) = measure_medians(context.repeat_count, time_sync)
    yield {
        "Rows": row_count,
        "First, s": first,
        "100 changes, s": changed,
        "No change, s": unchanged,
        "100 changes / first": format_ratio(changed, first),
    }


PUBLISHED_DOCUMENT = Part(
    measure_published_document, select_workloads("sms_spam banking77 20newsgroups zh_thucnews")
)
PUBLISH = Part(measure_publication, select_workloads("20newsgroups"))
SYNC = Part(measure_sync, select_workloads("sms_spam"))
