"""Storage size, pruning and decay, on 20newsgroups."""

from collections.abc import Iterator
from functools import partial

from ..accuracy.metrics import measure_accuracy, prepare_splits
from ..harness.context import Context
from ..harness.database import get_model_megabytes, get_schema_bytes, reset_model, train_model
from ..harness.results import Row, build_part
from ..harness.timing import measure_medians, measure_statement, time_call
from ..harness.workloads import WORKLOADS

WORKLOAD = WORKLOADS["20newsgroups"]
MAX_TOKENS, MONTH_COUNT, DECAY_REPEAT_COUNT = 20_000, 120, 101


def build_rows(metrics: dict[str, float]) -> Iterator[Row]:
    return ({"Metric": name, "Value": value} for name, value in metrics.items())


def measure_storage(context: Context) -> Iterator[Row]:
    """The size of all tables and indexes, divided by the number of (token, label) counts."""
    train_model(context, WORKLOAD, WORKLOAD.sample_split(context, "train"))
    context.execute("VACUUM")
    cell_count = context.execute("SELECT count(*) FROM bayes.tokens")
    return build_rows({"Bytes per count": get_schema_bytes(context) / cell_count})


def measure_prune(context: Context) -> Iterator[Row]:
    """The time of `prune`, and its effect on size and test accuracy."""
    prepare_splits(context, WORKLOAD)
    max_tokens = context.scale_count(MAX_TOKENS)
    statement = f"SELECT bayes.prune('default', {max_tokens})"
    return build_rows(
        {
            "Size before, MB": get_model_megabytes(context),
            "Accuracy before, %": measure_accuracy(context),
            f"Pruning to {max_tokens:,} tokens, s": measure_statement(context, statement).seconds,
            "Size after, MB": get_model_megabytes(context),
            "Accuracy after, %": measure_accuracy(context),
        }
    )


def measure_decay(context: Context) -> Iterator[Row]:
    """The time of `decay` on a model of one document and on a large one."""
    train_model(context, WORKLOAD, WORKLOAD.sample_split(context, "train"))
    context.execute("SELECT bayes.create_model('small'), bayes.train('small', 'one document', 'a')")
    with context.connect() as connection:

        def time_decay(model: str) -> float:
            return time_call(lambda: connection.execute("SELECT bayes.decay(%s, 0.9)", [model]))

        small_seconds, large_seconds = measure_medians(
            DECAY_REPEAT_COUNT, partial(time_decay, "small"), partial(time_decay, "default")
        )
    return build_rows(
        {"One document, ms": small_seconds * 1e3, "Whole corpus, ms": large_seconds * 1e3}
    )


def measure_long_decay(context: Context) -> Iterator[Row]:
    """The size of a model that is trained monthly for ten years, with a decay of 0.9 a day."""
    examples = WORKLOAD.sample_split(context, "train")
    train_model(context, WORKLOAD, examples)
    initial_megabytes = get_model_megabytes(context)
    reset_model(context)
    with context.connect() as connection:
        for month in range(MONTH_COUNT):
            query = (
                f"{WORKLOAD.training_query} WHERE id * {MONTH_COUNT} / {len(examples)} = {month}"
            )
            connection.execute("SELECT bayes.decay('default', 0.9 ^ 30.4)")
            connection.execute("SELECT bayes.train_from('default', %s)", [query])
    context.execute("SELECT bayes.compact('default')")
    megabytes = get_model_megabytes(context)
    # These bring the product of all factors below 1e-191, where a decay rescales the counts.
    rescale = "SELECT bayes.decay('default', 1e-15), bayes.decay('default', 1e-15)"
    cost = measure_statement(context, f"{rescale}, bayes.decay('default', 0.9)")
    return build_rows(
        {
            "Size without decay, MB": initial_megabytes,
            "Size after ten years, MB": megabytes,
            "Decay that rewrites the model, s": cost.seconds,
        }
    )


MAINTENANCE = build_part(
    "Storage size, pruning and decay, on 20newsgroups.",
    storage=measure_storage,
    prune=measure_prune,
    decay=measure_decay,
    long_decay=measure_long_decay,
)
