"""The latency of single inserts, some of which compact, on 20newsgroups."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean, median

from psycopg.errors import QueryCanceled

from ..harness.context import Context
from ..harness.database import get_tuned_settings, load_table, reset_model
from ..harness.results import Part, Row, format_ratio
from ..harness.timing import time_call
from ..harness.workloads import WORKLOADS, Workload
from ..harness.writers import ATTACH, CREATE_MESSAGES

INSERT_COUNT, PENDING_SAMPLE_INTERVAL = 3000, 50
WORKLOAD = WORKLOADS["20newsgroups"]
INSERT = "INSERT INTO messages (body, label) VALUES (%s, %s)"


def measure_insert_latency(context: Context, workload: Workload) -> Iterator[Row]:
    """Single inserts under a statement_timeout of 150 ms, into a table with as many rows."""
    insert_count = context.scale_count(INSERT_COUNT)
    examples = workload.sample_split(replace(context, scale=context.scale * 0.6), "train")
    load_table(context, "training", workload, examples[:insert_count])
    settings = get_tuned_settings(context, workload) if workload.is_tuned else workload.settings
    reset_model(context, settings)
    context.execute(CREATE_MESSAGES)
    context.execute("INSERT INTO messages (body, label) SELECT body, label FROM training")
    context.execute(ATTACH)
    context.execute("CHECKPOINT")
    seconds: list[float] = []
    timeout_count = max_pending_count = 0
    with context.connect() as connection, context.connect() as monitor:
        # The part `cold_start` measures a connection's first call, which starts Python.
        connection.execute(INSERT, examples[0])
        connection.execute("SET statement_timeout = '150ms'")
        for index, example in enumerate(examples[insert_count : 2 * insert_count]):
            try:
                seconds.append(time_call(lambda: connection.execute(INSERT, example)))  # noqa: B023
            except QueryCanceled:
                timeout_count += 1
            if index % PENDING_SAMPLE_INTERVAL == 0:
                (pending_count,) = next(monitor.execute("SELECT count(*) FROM bayes._pending"))
                max_pending_count = max(max_pending_count, pending_count)
    yield {
        "Median, ms": median(seconds) * 1e3,
        "Mean, ms": fmean(seconds) * 1e3,
        "Slowest, ms": max(seconds) * 1e3,
        "Slowest / median": format_ratio(max(seconds), median(seconds)),
        "Timeouts": timeout_count,
        "Most pending deltas": max_pending_count,
    }


INSERT_LATENCY = Part(
    measure_insert_latency,
    {
        "words": WORKLOAD,
        "pairs": WORKLOADS["20newsgroups_pairs"],
        "characters": replace(WORKLOAD, settings={"tokenizer": ["words", "pairs", "chars"]}),
        "tuned": replace(WORKLOAD, is_tuned=True),
    },
)
