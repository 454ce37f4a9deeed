"""A long run of inserts, relabels, deletes, scoring, decay and compaction, on sms_spam."""

import random
from collections.abc import Iterator
from functools import partial
from statistics import fmean, quantiles

from ..harness.context import Context
from ..harness.database import CLASSIFY_DOCUMENT, get_schema_bytes
from ..harness.results import Part, Row
from ..harness.timing import MEGABYTE, get_backend_megabytes, time_call
from ..harness.writers import ATTACH, INSERT_EXAMPLES, WORKLOAD, load_examples, reset_messages

PERIOD_COUNT = 6
INSERT = "INSERT INTO messages (body, label) VALUES (%s, %s)"
RELABEL = """UPDATE messages SET label = CASE label WHEN 'ham' THEN 'spam' ELSE 'ham' END
             WHERE id = %s"""
DELETE = "DELETE FROM messages WHERE id = %s"


def measure_mixed_writes(context: Context, write_count: int) -> Iterator[Row]:
    """An hour's writes at 10 a second, without pauses, on a table of constant size.

    A row for each ten minutes. Each minute ends with a decay and a compaction, and with the vacuum
    that autovacuum would run.
    """
    load_examples(context)
    reset_messages(context, INSERT_EXAMPLES, ATTACH)
    examples, generator = WORKLOAD.read_split(context, "train"), random.Random(0)
    rounds_per_minute, oldest_id = context.scale_count(write_count // 3 // 60), 1
    with context.connect() as connection:
        for period in range(PERIOD_COUNT):
            seconds = []
            for _ in range(60 // PERIOD_COUNT):
                for _ in range(rounds_per_minute):
                    doc, label = generator.choice(examples)
                    for statement, parameters in (
                        # Each row has a word of its own, as a real vocabulary keeps changing.
                        (INSERT, [f"{doc} w{oldest_id}", label]),
                        (RELABEL, [oldest_id + generator.randrange(len(examples))]),
                        (DELETE, [oldest_id]),
                    ):
                        write = partial(connection.execute, statement, parameters)
                        seconds.append(time_call(write))
                    connection.execute(CLASSIFY_DOCUMENT, [doc])
                    oldest_id += 1
                connection.execute("SELECT bayes.decay('default', 0.99), bayes.compact('default')")
                context.execute("VACUUM")
            yield {
                "Minutes": (period + 1) * 60 // PERIOD_COUNT,
                "Mean write, ms": fmean(seconds) * 1e3,
                "99th percentile, ms": quantiles(seconds, n=100)[-1] * 1e3,
                "Tables, MB": get_schema_bytes(context) / MEGABYTE,
                "Backend, MB": get_backend_megabytes(connection),
            }


MIXED_WRITES = Part(measure_mixed_writes, {"sms_spam": 36_000})
