"""The longest wait of a write while a call rewrites its table's model, on sms_spam."""

import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..harness.context import Context
from ..harness.results import Part, Row
from ..harness.timing import measure_statement
from ..harness.writers import ATTACH, INSERT_EXAMPLES, WORKLOAD, load_examples, reset_messages

CLIENT_COUNT, BLOCKER_SECONDS = 4, 3
WRITES = (
    f"{INSERT_EXAMPLES} WHERE id = :n",
    "UPDATE messages SET label = CASE label WHEN 'ham' THEN 'spam' ELSE 'ham' END WHERE id = :n",
    "UPDATE messages SET seen = :n WHERE id = :n",
    "DELETE FROM messages WHERE id = :n",
)
CREATE_SOURCE = """SELECT bayes.create_model('source');
    SELECT bayes.train_from('source', 'SELECT body, label FROM examples LIMIT 20000')"""


class OnlineCall(NamedTuple):
    statement: str
    setup: tuple[str, ...] = (ATTACH,)
    row_count: int = 200_000
    writes_per_second: int | None = 500
    has_blocker: bool = False


@contextmanager
def record_write_latencies(
    context: Context, row_count: int, rate: int | None
) -> Iterator[list[float]]:
    """Keep clients writing during the block. The list then has each write's milliseconds."""
    latencies: list[float] = []
    with tempfile.TemporaryDirectory() as directory:
        command = [str(context.server.bin_dir / "pgbench"), "-n", "-M", "prepared", "-T", "3600"]
        command += ["-c", str(CLIENT_COUNT), "-l", f"--log-prefix={directory}/log"]
        command += ["-R", str(rate)] if rate else []
        for index, statement in enumerate(WRITES):
            script = Path(directory, f"{index}.sql")
            script.write_text(f"\\set n random(0, {row_count})\n{statement};\n")
            command += ["-f", str(script)]
        with subprocess.Popen([*command, context.dsn], stdout=subprocess.DEVNULL) as process:
            try:
                time.sleep(0.5)
                start_time = time.time()
                yield latencies
                time.sleep(0.3)
            finally:
                # As at the end of its duration, pgbench finishes its transactions and its log.
                process.send_signal(signal.SIGALRM)
        if process.returncode:
            raise RuntimeError(f"a write failed: pgbench exited with status {process.returncode}")
        for line in next(Path(directory).glob("log*")).read_text().splitlines():
            _, _, latency, _, end_time, end_fraction, *schedule_lag = map(int, line.split())
            if end_time + end_fraction / 1e6 > start_time:
                latencies.append((latency - sum(schedule_lag)) / 1000)


def measure_online_call(context: Context, call: OnlineCall) -> Iterator[Row]:
    """Writes by 4 clients that insert, relabel, update and delete while the call runs.

    With `has_blocker`, another writer's transaction stays open for 3 s after the call first
    requests its lock. Without `writes_per_second`, the clients write as fast as they can.
    """
    row_count = context.scale_count(call.row_count)
    load_examples(context, WORKLOAD.generate_rows(context, row_count))
    reset_messages(context, INSERT_EXAMPLES, *call.setup)

    def run_blocker() -> None:
        with context.connect() as blocker, blocker.transaction():
            blocker.execute("LOCK messages IN ROW EXCLUSIVE MODE")
            query = (
                "SELECT bool_or(NOT granted) FROM pg_locks WHERE relation = 'messages'::regclass"
            )
            while not next(blocker.execute(query))[0]:
                time.sleep(0.01)
            time.sleep(BLOCKER_SECONDS * min(context.scale, 1))

    with record_write_latencies(context, row_count, call.writes_per_second) as latencies:
        if call.has_blocker:
            threading.Thread(target=run_blocker, daemon=True).start()
            time.sleep(0.1)
        seconds = measure_statement(context, call.statement).seconds
    if problem := context.execute(
        "SELECT problem FROM bayes.check_model('default') WHERE problem !~ '^double counting'"
    ):
        raise RuntimeError(f"after {call.statement}: {problem}")
    yield {
        "Rows": row_count,
        "Call, s": seconds,
        "Writes": len(latencies),
        "Longest write, ms": max(latencies),
    }


CALLS = {
    "attach": OnlineCall(ATTACH, ()),
    "rebuild": OnlineCall("SELECT bayes.rebuild('default')"),
    "tune": OnlineCall("SELECT * FROM bayes.tune('default')"),
    "prune": OnlineCall("SELECT bayes.prune('default', 2000)"),
    **{
        name: OnlineCall(f"SELECT bayes.{name}('default', 'source')", (ATTACH, CREATE_SOURCE))
        for name in ("replace_model", "merge_model")
    },
}
ONLINE_CALLS = Part(
    measure_online_call,
    {
        **CALLS,
        "rebuild_behind_transaction": CALLS["rebuild"]._replace(has_blocker=True),
        "rebuild_unthrottled": CALLS["rebuild"]._replace(writes_per_second=None),
        **{
            f"large_{name}": CALLS[name]._replace(row_count=2_000_000)
            for name in ("attach", "rebuild")
        },
    },
)
