"""Single-row inserts into an attached table from concurrent clients, on sms_spam."""

import time
from collections.abc import Iterator
from functools import partial

from ..harness.context import Context
from ..harness.database import get_schema_bytes, reset_model
from ..harness.results import Part, Row, format_ratio
from ..harness.timing import MEGABYTE, measure_medians
from ..harness.writers import (
    ATTACH,
    INSERT_EXAMPLES,
    WORKLOAD,
    load_examples,
    measure_insert_rate,
    reset_messages,
    run_writers,
)
from ..throughput.documents import measure_classify_latency, read_test_docs

DURATION_SECONDS = 2
EIGHT_CLIENTS = "-c 8 -j 2"

# The conventional design. It sorts the tokens, so that concurrent single inserts cannot deadlock.
UPSERT_TRIGGER = """
DROP TABLE IF EXISTS token_counts, label_counts;
CREATE TABLE token_counts (token text, label text, count bigint, PRIMARY KEY (token, label));
CREATE TABLE label_counts (label text PRIMARY KEY, documents bigint);
CREATE OR REPLACE FUNCTION upsert_counts() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO token_counts AS c
    SELECT token, new.label, count(*)
    FROM regexp_split_to_table(lower(new.body), '[^[:alnum:]]+') AS token
    WHERE token <> '' GROUP BY token ORDER BY token
    ON CONFLICT (token, label) DO UPDATE SET count = c.count + excluded.count;
    INSERT INTO label_counts AS c VALUES (new.label, 1)
    ON CONFLICT (label) DO UPDATE SET documents = c.documents + 1;
    RETURN NULL;
END $$;
CREATE TRIGGER upsert_counts AFTER INSERT ON messages FOR EACH ROW EXECUTE FUNCTION upsert_counts();
"""


def measure_concurrent_writes(context: Context, sleep_ms: int) -> Iterator[Row]:
    """Inserts per second from 8 clients, with no trigger, an upsert trigger and an attachment.

    Each transaction stays open for `sleep_ms` after its insert.
    """
    load_examples(context)
    options = f"{EIGHT_CLIENTS} -T {context.scale_count(DURATION_SECONDS)}"

    def measure_rate(*setup: str) -> float:
        reset_messages(context, *setup)
        return measure_insert_rate(context, options, sleep_ms)

    plain_rate, upsert_rate, rate = measure_medians(
        context.repeat_count,
        measure_rate,
        partial(measure_rate, UPSERT_TRIGGER),
        partial(measure_rate, ATTACH),
    )
    yield {
        "No trigger, inserts/s": plain_rate,
        "Upsert trigger, inserts/s": upsert_rate,
        "pg_bayes, inserts/s": rate,
    }


def measure_scoring_during_training(context: Context, snapshot_age: int) -> Iterator[Row]:
    """One `classify` on a warm connection while 4 clients train the same model.

    If `snapshot_age` is not 0, another session has held a snapshot for that many seconds of
    training, which keeps vacuum from removing the compacted deltas.
    """
    load_examples(context)
    reset_messages(context, INSERT_EXAMPLES, ATTACH)
    docs = read_test_docs(context, WORKLOAD) * 3
    with context.connect() as connection, context.connect() as snapshot_holder:
        measure_latency = partial(measure_classify_latency, connection, docs)
        (idle_latency,) = measure_medians(context.repeat_count, measure_latency)
        if snapshot_age:
            snapshot_holder.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE examples LIMIT 1")
        with run_writers(context, client_count=4):
            time.sleep(snapshot_age * min(context.scale, 1))
            (latency,) = measure_medians(context.repeat_count, measure_latency)
    yield {
        "Idle, µs": idle_latency,
        "During training, µs": latency,
        "Slowdown": format_ratio(latency, idle_latency),
    }


def measure_sustained_inserts(context: Context, row_count: int) -> Iterator[Row]:
    """The size of the schema `bayes` after many single inserts, against one backfill of them."""
    load_examples(context)
    reset_messages(context, ATTACH)
    transactions_per_client = context.scale_count(row_count // 8)
    measure_insert_rate(context, f"{EIGHT_CLIENTS} -t {transactions_per_client}")
    size = get_schema_bytes(context)
    pending_count = context.execute("SELECT pending FROM bayes.models")
    reset_model(context)
    context.execute("VACUUM FULL")
    context.execute(ATTACH)
    yield {
        "Inserts": transactions_per_client * 8,
        "After the inserts, MB": size / MEGABYTE,
        "After a backfill, MB": get_schema_bytes(context) / MEGABYTE,
        "Pending deltas": pending_count,
    }


CONCURRENT_WRITES = Part(measure_concurrent_writes, {"insert_only": 0, "2_ms_of_other_work": 2})
SCORING_DURING_TRAINING = Part(
    measure_scoring_during_training, {"no_old_snapshot": 0, "old_snapshot": 5}
)
SUSTAINED_INSERTS = Part(measure_sustained_inserts, {"sms_spam": 50_000})
