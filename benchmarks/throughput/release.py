"""This checkout against another checkout, in two databases of one server."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from statistics import fmean
from typing import NamedTuple

from ..harness.context import Context
from ..harness.database import (
    build_call,
    build_classify_statement,
    load_unlabelled,
    reset_model,
    train_model,
)
from ..harness.results import Part, Row, format_ratio
from ..harness.timing import measure_medians, measure_statement, time_each
from ..harness.workloads import WORKLOADS, Workload
from ..harness.writers import ATTACH, INSERT_EXAMPLES, WORKLOAD, load_examples, reset_messages
from .documents import CONNECTIONS_PER_REPEAT, build_first_call_timer, read_test_docs
from .tables import measure_table

type Timer = Callable[[], float]

STATEMENT_COUNT, WARM_UP_COUNT, BULK_ROW_COUNT = 300, 20, 20_000


class Case(NamedTuple):
    # Sets up one database, and returns the function that measures one repeat in `unit`.
    prepare: Callable[[Context], Timer]
    unit: str
    repeat_multiplier: float = 1


def prepare_classify(workload: Workload, context: Context) -> Timer:
    """`classify` on a large table, with default settings."""
    train_model(context, workload)
    row_count, statement = load_unlabelled(context, workload), build_classify_statement(workload)
    return lambda: measure_table(context, statement).seconds / row_count * 1e6


def prepare_first_call(workload: Workload, context: Context) -> Timer:
    """The first `classify` on a new connection."""
    train_model(context, workload)
    return build_first_call_timer(context, read_test_docs(context, workload))


def prepare_single_writes(statement: str, context: Context) -> Timer:
    """The mean time of `statement` on one row of an attached table, compaction included.

    Commits are asynchronous, as the WAL flush would hide the difference between the checkouts.
    """
    load_examples(context)
    row_count = context.scale_count(STATEMENT_COUNT, 50) + WARM_UP_COUNT
    repeats = count()

    def time_statements() -> float:
        reset_messages(context, INSERT_EXAMPLES, ATTACH)
        table_size = context.execute("SELECT count(*) FROM examples")
        offset = next(repeats) * row_count
        ids = [[1 + (offset + index) % (table_size - 1)] for index in range(row_count)]
        with context.connect() as connection:
            connection.execute("SET synchronous_commit = off")
            seconds = time_each(partial(connection.execute, statement), ids)
        return fmean(seconds[WARM_UP_COUNT:]) * 1e6

    return time_statements


def prepare_bulk_delete(context: Context) -> Timer:
    """One DELETE of every row of an attached table."""
    row_count = context.scale_count(BULK_ROW_COUNT)
    load_examples(context, WORKLOAD.generate_rows(context, row_count))

    def time_delete() -> float:
        reset_messages(context, INSERT_EXAMPLES, ATTACH)
        return measure_statement(context, "DELETE FROM messages").seconds / row_count * 1e6

    return time_delete


def prepare_tune(workload: Workload, context: Context) -> Timer:
    """`tune` of a default model that is trained on the training split."""
    train_model(context, workload, workload.sample_split(context, "train"))

    def time_tune() -> float:
        reset_model(context)
        context.execute(build_call("train_from", workload))
        return measure_statement(context, build_call("tune", workload)).seconds

    return time_tune


def install_release(context: Context) -> None:
    """Run the installer of `context.release_directory` on the context's database."""
    source_directory = f"{context.release_directory}/plpy"
    # Without this check, Python would fall back to the installed package.
    if not os.path.isdir(f"{source_directory}/pg_bayes"):
        raise FileNotFoundError(f"{context.release_directory} is not a checkout of pg_bayes")
    subprocess.run(
        [sys.executable, "-m", "pg_bayes", "--dsn", context.dsn, "install"],
        env=os.environ | {"PYTHONPATH": source_directory},
        stdout=subprocess.DEVNULL,
        check=True,
    )


def measure_release(context: Context, case: Case) -> Iterator[Row]:
    """This checkout against the one that --release names, with interleaved repeats."""
    release_context = context.create_database("release", template="template0")
    install_release(release_context)
    release_time, current_time = measure_medians(
        max(1, round(context.repeat_count * case.repeat_multiplier)),
        case.prepare(release_context),
        case.prepare(context),
    )
    yield {
        "Unit": case.unit,
        "Release": release_time,
        "This checkout": current_time,
        "Speedup": format_ratio(release_time, current_time),
    }


CORPORA = ("sms_spam", "banking77", "20newsgroups")
SINGLE_WRITES = {
    "insert": f"{INSERT_EXAMPLES} WHERE id = %s",
    "relabel": """UPDATE messages SET label = CASE label WHEN 'ham' THEN 'spam' ELSE 'ham' END
                  WHERE id = %s""",
    "delete": "DELETE FROM messages WHERE id = %s",
}
RELEASE = Part(
    measure_release,
    {
        **{
            f"classify_{name}": Case(partial(prepare_classify, WORKLOADS[name]), "µs/row")
            for name in CORPORA
        },
        **{
            f"first_call_{name}": Case(
                partial(prepare_first_call, WORKLOADS[name]), "ms", CONNECTIONS_PER_REPEAT * 2
            )
            for name in CORPORA
        },
        **{
            name: Case(partial(prepare_single_writes, statement), "µs", 2)
            for name, statement in SINGLE_WRITES.items()
        },
        "bulk_delete": Case(prepare_bulk_delete, "µs/row"),
        **{
            f"tune_{name}": Case(partial(prepare_tune, WORKLOADS[name]), "s", 1 / 3)
            for name in ("sms_spam", "banking77")
        },
    },
)
