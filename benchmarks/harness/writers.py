"""The table `messages`, and pgbench clients that insert rows of the table `examples` into it."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from .context import Context
from .database import load_table, reset_model
from .workloads import WORKLOADS, Example

ATTACH = "SELECT bayes.attach('default', 'messages', 'body', 'label')"
CREATE_MESSAGES = """CREATE TABLE messages (
    id bigserial PRIMARY KEY, body text, label text, predicted text, seen integer)"""
INSERT_EXAMPLES = "INSERT INTO messages (body, label) SELECT body, label FROM examples"
WORKLOAD = WORKLOADS["sms_spam"]


def load_examples(context: Context, examples: list[Example] | None = None) -> None:
    """Create the table `examples`, by default from the training split of `WORKLOAD`."""
    load_table(context, "examples", WORKLOAD, examples or WORKLOAD.read_split(context, "train"))
    context.execute("ALTER TABLE examples ADD PRIMARY KEY (id)")


def reset_messages(context: Context, *setup: str) -> None:
    """Replace the table `messages` and the model with empty ones, then run `setup`."""
    reset_model(context)
    for statement in ("DROP TABLE IF EXISTS messages", CREATE_MESSAGES, *setup):
        context.execute(statement)
    context.execute("VACUUM")
    context.execute("CHECKPOINT")


def _start_pgbench(context: Context, options: str, sleep_ms: int = 0) -> subprocess.Popen[str]:
    """Start clients that insert one row per transaction, which stays open for `sleep_ms`."""
    insert = f"{INSERT_EXAMPLES} WHERE id = :n;"
    if sleep_ms:
        insert = f"BEGIN;\n{insert}\n\\sleep {sleep_ms} ms\nCOMMIT;"
    max_id = context.execute("SELECT max(id) FROM examples")
    script = context.server.directory / "insert.sql"
    script.write_text(f"\\set n random(0, {max_id})\n{insert}\n")
    command = [str(context.server.bin_dir / "pgbench"), "-n", "-M", "prepared", "-f", str(script)]
    return subprocess.Popen(
        [*command, *options.split(), context.dsn], stdout=subprocess.PIPE, text=True
    )


def measure_insert_rate(context: Context, options: str, sleep_ms: int = 0) -> float:
    """Run pgbench with `options` to completion, and return its transactions per second."""
    process = _start_pgbench(context, options, sleep_ms)
    output = process.communicate()[0]
    if process.returncode:
        raise RuntimeError(f"pgbench exited with status {process.returncode}:\n{output}")
    return float(re.findall(r"tps = ([\d.]+)", output)[0])


@contextmanager
def run_writers(context: Context, client_count: int, timeout: int = 120) -> Iterator[None]:
    """Keep `client_count` clients inserting from before the block starts until it ends."""
    query = "SELECT last_value + is_called::integer FROM messages_id_seq"
    initial_value = context.execute(query)
    with _start_pgbench(context, f"-c {client_count} -T {timeout}") as process:
        try:
            while process.poll() is None and context.execute(query) < initial_value + 100:
                pass
            yield
            if process.poll() is not None:
                raise RuntimeError(f"pgbench exited early, with status {process.returncode}")
        finally:
            process.terminate()
