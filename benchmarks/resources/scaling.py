"""How the cost per item changes when a size grows tenfold. Each size is timed once."""

from collections.abc import Callable, Iterator
from functools import partial

import psycopg

from ..harness.context import Context
from ..harness.database import (
    CLASSIFY_DOCUMENT,
    build_batch_statement,
    build_classify_statement,
    load_table,
    reset_model,
    train_model,
)
from ..harness.results import Row, build_part, format_ratio
from ..harness.timing import Cost, measure_medians, measure_statement, time_call
from ..harness.workloads import WORKLOADS
from ..throughput.tables import measure_table
from ..throughput.training import measure_training

WORKLOAD = WORKLOADS["trec6"]
TOKENS_PER_ROW, SCORED_ROW_COUNT, TENANT_COUNT = 10, 200_000, 25_000

# Yields the name of a call, the number of items that it processed, and its cost.
type Costs = Iterator[tuple[str, int, Cost]]


def compare_sizes(
    measure: Callable[[Context, int], Costs], unscaled_size: int, context: Context
) -> Iterator[Row]:
    size = context.scale_count(unscaled_size, 100)
    small_results, large_results = list(measure(context, size // 10)), list(measure(context, size))
    for (name, small_count, small), (_, large_count, large) in zip(
        small_results, large_results, strict=True
    ):
        small_time, large_time = small.seconds / small_count, large.seconds / large_count
        yield {
            "Size": size,
            "Call": name,
            "At a tenth, µs": small_time * 1e6,
            "At full size, µs": large_time * 1e6,
            "Growth": format_ratio(large_time, small_time),
            "At a tenth, MB": small.megabytes,
            "At full size, MB": large.megabytes,
        }


def measure_vocabulary(context: Context, token_count: int) -> Costs:
    """Train on rows of unique tokens, then classify a table of fixed size that uses them evenly."""
    training_count = token_count // TOKENS_PER_ROW
    row_count = context.scale_count(SCORED_ROW_COUNT)
    context.execute(
        f"""DROP TABLE IF EXISTS training, unlabelled;
            CREATE TABLE training AS
            SELECT n AS id, (n % 5)::text AS label, 'the ' || (
                SELECT string_agg(to_hex(n * {TOKENS_PER_ROW} + i) || 'w', ' ')
                FROM generate_series(0, {TOKENS_PER_ROW - 1}) AS i) AS body
            FROM generate_series(0, {training_count - 1}) AS n;
            CREATE TABLE unlabelled AS
            SELECT n AS id, body FROM generate_series(1, {row_count}) AS n
            JOIN training ON id = n::bigint * 7919 % {training_count} ORDER BY n;
            ANALYZE training, unlabelled"""
    )
    yield "`train_from`, per row", training_count, measure_training(context, WORKLOAD)
    context.execute("VACUUM")
    for name, build_statement in (
        ("`classify_from`, per row", build_batch_statement),
        ("`classify`, per row", build_classify_statement),
    ):
        yield name, row_count, measure_table(context, build_statement(WORKLOAD))


def measure_model_count(context: Context, model_count: int) -> Costs:
    """Create, train on 20 rows, use and drop `model_count` models, in one statement each."""
    load_table(context, "training", WORKLOAD, WORKLOAD.read_split(context, "train")[:20])
    source = f"FROM generate_series(1, {model_count}) AS n, concat('model ', n) AS name"
    for function, arguments in (
        ("create_model", "name"),
        ("train_from", f"name, '{WORKLOAD.training_query}'"),
        ("classify", "name, 'what is the capital of Peru'"),
        ("drop_model", "name"),
    ):
        cost = measure_statement(context, f"SELECT count(bayes.{function}({arguments})) {source}")
        yield f"`{function}`, per model", model_count, cost


def measure_document_size(context: Context, byte_count: int) -> Costs:
    """Train and classify one document of `byte_count` bytes."""
    train_model(context, WORKLOAD)
    doc = f"(SELECT left(repeat(string_agg(body, ' '), 100), {byte_count}) FROM training)"
    for name, statement in (
        ("`train`, per kB", f"SELECT bayes.train('default', {doc}, 'long')"),
        ("`classify`, per kB", CLASSIFY_DOCUMENT % doc),
    ):
        yield name, max(1, byte_count // 1000), measure_statement(context, statement)


def measure_oversized_document(context: Context) -> Iterator[Row]:
    """The time to reject an 18 MB document, against the time only to send it."""
    train_model(context, WORKLOAD)
    doc = "too long " * 2_000_000

    def classify_oversized() -> None:
        try:
            context.execute(CLASSIFY_DOCUMENT, doc)
        except psycopg.errors.ProgramLimitExceeded:
            return
        raise RuntimeError(f"classify accepted a document of {len(doc)} bytes")

    yield {
        "Sending 18 MB, s": time_call(lambda: context.execute("SELECT length(%s)", doc)),
        "Rejecting it, s": time_call(classify_oversized),
    }


def measure_tenants(context: Context) -> Iterator[Row]:
    """Reading the view `models` on a new connection, when one model has many tenants."""
    tenant_count = context.scale_count(TENANT_COUNT)
    reset_model(context, {"fields": {"body": "text", "company": "tenant"}})
    context.execute(
        "SELECT bayes.train_from('default', %s)",
        f"""SELECT jsonb_build_object('company', n / 2, 'body', 'order number ' || n), n % 2
            FROM generate_series(0, {2 * tenant_count - 1}) AS n""",
    )
    (seconds,) = measure_medians(
        context.repeat_count, lambda: measure_statement(context, "TABLE bayes.models").seconds
    )
    yield {"Tenants": tenant_count, "View `models`, s": seconds}


SCALING = build_part(
    "Costs at a large number of tokens, tenants, models and bytes in a document.",
    tokens=partial(compare_sizes, measure_vocabulary, 5_000_000),
    tenants=measure_tenants,
    models=partial(compare_sizes, measure_model_count, 5000),
    document_bytes=partial(compare_sizes, measure_document_size, 16_000_000),
    oversized_document=measure_oversized_document,
)
