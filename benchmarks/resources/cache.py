"""Models that are larger than `bayes.cache_size`."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from ..harness.context import Context
from ..harness.database import (
    build_batch_statement,
    build_classify_statement,
    get_model_megabytes,
    load_unlabelled,
    reset_model,
    train_model,
)
from ..harness.results import Part, Row, format_ratio
from ..harness.timing import get_backend_megabytes, measure_costs
from ..harness.workloads import WORKLOADS, Workload
from ..throughput.tables import measure_table

LARGE_CACHE = "SET bayes.cache_size = '4GB'"
SYNTHETIC_ROW_COUNT = 50_000
SYNTHETIC_TEXT = "concat_ws(' ', 'a' || n % 20011, 'b' || n % 9973, 'c' || n % 101)"


def measure_cache_overflow(context: Context, case: tuple[Workload, int]) -> Iterator[Row]:
    """Classifying a table with a cache that is too small for the model, against a 4 GB cache."""
    workload, cache_megabytes = case
    train_model(context, workload)
    row_count = load_unlabelled(context, workload, context.scale_count(workload.row_count // 2))
    small_cache = f"SET bayes.cache_size = '{cache_megabytes}MB'"
    for name, statement in (
        ("`classify`", build_classify_statement(workload)),
        ("`classify_from`", build_batch_statement(workload)),
    ):
        large_cache_cost, cost = measure_costs(
            context.repeat_count,
            partial(measure_table, context, statement, LARGE_CACHE),
            partial(measure_table, context, statement, small_cache),
        )
        yield {
            "Call": name,
            "Stored model, MB": get_model_megabytes(context),
            "Cache, MB": cache_megabytes,
            "µs/row": cost.seconds / row_count * 1e6,
            "4 GB cache, µs/row": large_cache_cost.seconds / row_count * 1e6,
            "Slowdown": format_ratio(cost.seconds, large_cache_cost.seconds),
            "Backend, MB": cost.megabytes,
        }


class SyntheticModel(NamedTuple):
    """The settings of a model, and SQL expressions of the row number `n`."""

    settings: dict[str, Any]
    doc: str
    label: str


def measure_cache_limit(context: Context, model: SyntheticModel) -> Iterator[Row]:
    """A backend's memory growth with the default cache, on models that would not fit in it."""
    source = f"FROM generate_series(1, {context.scale_count(SYNTHETIC_ROW_COUNT)}) AS n"
    reset_model(context, model.settings)
    training_query = f"SELECT {model.doc}, {model.label} {source}"
    context.execute("SELECT bayes.train_from('default', %s)", training_query)
    select = f"SELECT max(bayes.probability('default', {model.doc}, '1'))"
    with context.connect() as connection:
        connection.execute(f"{select} FROM generate_series(1, 1) AS n")
        initial_megabytes = get_backend_megabytes(connection)
        connection.execute(f"{select} {source}")
        yield {"Growth, MB": get_backend_megabytes(connection) - initial_megabytes}


CACHE_OVERFLOW = Part(
    measure_cache_overflow,
    {
        "20newsgroups_pairs": (WORKLOADS["20newsgroups_pairs"], 16),
        "banking77_pairs": (WORKLOADS["banking77_pairs"], 1),
    },
)
CACHE_LIMIT = Part(
    measure_cache_limit,
    {
        "1000_labels": SyntheticModel({}, SYNTHETIC_TEXT, "n % 1000"),
        "scope_per_row": SyntheticModel(
            {"fields": {"user_id": "scope", "body": "text"}},
            f"jsonb_build_object('user_id', n, 'body', {SYNTHETIC_TEXT})",
            "n % 2",
        ),
    },
)
