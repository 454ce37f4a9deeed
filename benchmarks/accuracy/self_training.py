"""The effect of self-training on a model that starts with few labelled rows."""

import json
from collections.abc import Iterator

from ..harness.context import Context
from ..harness.database import load_table
from ..harness.results import Part, Row
from ..harness.workloads import WORKLOADS
from ..harness.writers import reset_messages
from .metrics import measure_accuracy

WORKLOAD = WORKLOADS["youtube_spam"]


def measure_self_training(context: Context, labelled_count: int) -> Iterator[Row]:
    """Test accuracy on youtube_spam with and without `self_train`, when few rows have a label."""
    examples = WORKLOAD.read_split(context, "train")
    load_table(context, "testing", WORKLOAD, WORKLOAD.read_split(context, "test"))
    rows = [
        (doc, label if index < labelled_count else None)
        for index, (doc, label) in enumerate(examples)
    ]

    def measure_with(rules: str | None) -> float:
        reset_messages(context)
        context.execute(
            "SELECT bayes.attach('default', 'messages', 'body', 'label', self_train => %s)", rules
        )
        with context.connect() as connection, connection.cursor() as cursor:
            cursor.executemany("INSERT INTO messages (body, label) VALUES (%s, %s)", rows)
        return measure_accuracy(context)

    rules = json.dumps({label: {"above": 0.9, "weight": 0.1} for _, label in examples})
    yield {"Without `self_train`, %": measure_with(None), "With it, %": measure_with(rules)}


# Self-training starts at 150 labelled rows, but not at 5.
SELF_TRAINING = Part(measure_self_training, {"5_labelled": 5, "150_labelled": 150})
