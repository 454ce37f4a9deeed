"""The overhead of the Python client and the command line over the equivalent plain SQL."""

import csv
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import pandas

from pg_bayes import Bayes

from ..harness.context import Context
from ..harness.database import reset_model, train_model
from ..harness.results import Row, build_part, format_ratio
from ..harness.timing import measure_medians, time_call, time_command
from ..harness.workloads import WORKLOADS, Example
from .documents import CLASSIFY_SCRIPT

WORKLOAD, ROW_COUNT = WORKLOADS["sms_spam"], 100_000
TRAIN_QUERY = "SELECT bayes.train_from('default', 'TABLE incoming')"
CLASSIFY_QUERY = "SELECT * FROM bayes.classify_from('default', 'SELECT text FROM incoming')"
# A child's peak memory starts at its parent's size, so a small process starts the command.
PEAK_MEMORY_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def build_command(context: Context, *arguments: str | Path) -> list[str]:
    return [sys.executable, "-m", "pg_bayes", "--dsn", context.dsn, *map(str, arguments)]


def write_csv(context: Context, row_count: int = ROW_COUNT) -> tuple[Path, Sequence[Example]]:
    examples = WORKLOAD.generate_rows(context, context.scale_count(row_count))
    path = context.server.directory / "rows.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *examples])
    return path, examples


def time_sql(context: Context, path: Path, query: str) -> float:
    """Time a COPY of `path` into the table `incoming`, and a COPY of `query` back out."""
    with context.connect() as connection, connection.cursor() as cursor:

        def run_query() -> None:
            cursor.execute("CREATE TEMPORARY TABLE incoming (text text, label text)")
            with cursor.copy("COPY incoming FROM STDIN (FORMAT csv, HEADER)") as copy:
                copy.write(path.read_bytes())
            with cursor.copy(f"COPY ({query}) TO STDOUT (FORMAT csv)") as copy:
                b"".join(copy)

        return time_call(run_query)


def time_client(context: Context, function: Callable[[Bayes], object]) -> float:
    with Bayes.connect(context.dsn) as bayes:
        return time_call(lambda: function(bayes))


def compare_with_sql(
    context: Context, sql_timer: Callable[[], float], timers: dict[str, Callable[[], float]]
) -> Iterator[Row]:
    sql_seconds, *results = measure_medians(context.repeat_count, sql_timer, *timers.values())
    for name, seconds in zip(timers, results, strict=True):
        yield {
            "Call": name,
            "Seconds": seconds,
            "Plain SQL, s": sql_seconds,
            "Slowdown": format_ratio(seconds, sql_seconds),
        }


def measure_training(context: Context) -> Iterator[Row]:
    """Training an empty model on a file's rows."""
    path, examples = write_csv(context)

    def time_after_reset(timer: Callable[..., float], *arguments: object) -> float:
        reset_model(context)
        return timer(*arguments)

    def train_many(bayes: Bayes) -> None:
        bayes.model("default").train_many(examples)

    command = build_command(context, "train", "default", path)
    return compare_with_sql(
        context,
        partial(time_after_reset, time_sql, context, path, TRAIN_QUERY),
        {
            "`train_many`": partial(time_after_reset, time_client, context, train_many),
            "`pg-bayes train`": partial(time_after_reset, time_command, *command),
        },
    )


def measure_classifying(context: Context) -> Iterator[Row]:
    """Classifying a file's rows."""
    train_model(context, WORKLOAD)
    path, examples = write_csv(context)
    docs = [doc for doc, _ in examples]
    command = build_command(context, "classify", "default", "--file", path)
    return compare_with_sql(
        context,
        partial(time_sql, context, path, CLASSIFY_QUERY),
        {
            "`classify_many`": partial(
                time_client, context, lambda bayes: bayes.model("default").classify_many(docs)
            ),
            "`pg-bayes classify --file`": partial(time_command, *command),
        },
    )


def measure_startup(context: Context) -> Iterator[Row]:
    """One text from the command line, against a minimal psycopg script."""
    train_model(context, WORKLOAD)
    doc = WORKLOAD.read_split(context, "test")[0][0]
    command = build_command(context, "classify", "default", "--", doc)
    return compare_with_sql(
        context,
        partial(time_command, sys.executable, "-c", CLASSIFY_SCRIPT, context.dsn, doc),
        {"`pg-bayes classify`, one text": partial(time_command, *command)},
    )


def measure_memory(context: Context) -> Iterator[Row]:
    """The peak memory of the commands, for CSV and Parquet at two file sizes."""
    reset_model(context)

    def measure_peak(*arguments: str | Path) -> float:
        command = [sys.executable, "-c", PEAK_MEMORY_SCRIPT, *build_command(context, *arguments)]
        return float(subprocess.check_output(command))

    for row_count in (ROW_COUNT // 2, ROW_COUNT * 4):
        csv_path, examples = write_csv(context, row_count)
        parquet_path = csv_path.with_suffix(".parquet")
        # All rows are in one row group, which must not be decoded at once.
        pandas.DataFrame(examples, columns=["text", "label"]).to_parquet(parquet_path)
        for name, path in {"CSV": csv_path, "Parquet": parquet_path}.items():
            yield {
                "Format": name,
                "Rows": len(examples),
                "`pg-bayes train`, MB": measure_peak("train", "default", path),
                "`pg-bayes classify`, MB": measure_peak("classify", "default", "--file", path),
            }


CLIENTS = build_part(
    "The Python client and the command line against plain SQL, on sms_spam.",
    train=measure_training,
    classify=measure_classifying,
    startup=measure_startup,
    memory=measure_memory,
)
