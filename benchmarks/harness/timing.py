"""Wall-clock time and peak memory. The memory functions read Linux's /proc."""

import ctypes
import gc
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from .context import Connection, Context

MEGABYTE = 2**20
NO_WORKERS = "SET max_parallel_workers_per_gather = 0"


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def time_call(function: Callable[[], object]) -> float:
    """Return the seconds that `function` takes."""
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def time_each[T](function: Callable[[T], object], items: Iterable[T]) -> list[float]:
    """Return the seconds that `function` takes for each of `items`."""
    return [time_call(partial(function, item)) for item in items]


def time_command(*command: str | Path) -> float:
    """Return the seconds that a new process takes, from its start to its exit."""
    return time_call(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))


def _read_memory_status(pid: int | str) -> dict[str, float]:
    """Return the sizes in /proc/`pid`/status, in megabytes."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {line.split(":")[0]: int(line.split()[1]) / 1024 for line in lines if line[-3:] == " kB"}


def get_backend_megabytes(connection: Connection) -> float:
    """Return the backend's peak private memory: its Python, but not shared buffers or code."""
    status = _read_memory_status(connection.info.backend_pid)
    return status["VmHWM"] - status["RssShmem"] - status["RssFile"]


def measure_statement(context: Context, statement: str, setup: Sequence[str] = ()) -> Cost:
    """Measure `statement` on a new connection, after the untimed `setup` statements.

    The time includes starting Python in the backend and loading the model.
    """
    with context.connect() as connection:
        for setup_statement in setup:
            connection.execute(setup_statement)
        seconds = time_call(lambda: connection.execute(statement))
        return Cost(seconds, get_backend_megabytes(connection))


def measure_client(context: Context, function: Callable[[Connection], object]) -> Cost:
    """Measure `function` in this process, given a new connection.

    The memory is the peak growth of the resident set, so it excludes an already fitted model.
    """
    # Free memory that glibc retains would be reused without growing the resident set.
    ctypes.CDLL(None).malloc_trim(0)
    with context.connect() as connection:
        Path("/proc/self/clear_refs").write_text("5")  # Resets VmHWM.
        initial_megabytes = _read_memory_status("self")["VmRSS"]
        seconds = time_call(lambda: function(connection))
        return Cost(seconds, _read_memory_status("self")["VmHWM"] - initial_megabytes)


def _run_interleaved[T](repeat_count: int, functions: Sequence[Callable[[], T]]) -> list[list[T]]:
    """Return each function's results. They alternate, so that machine noise affects all alike."""
    # Otherwise a baseline would pay for garbage collector passes over the loaded corpora.
    gc.collect()
    gc.freeze()
    results: list[list[T]] = [[] for _ in functions]
    order = list(range(len(functions)))
    try:
        for _ in range(repeat_count):
            for index in order:
                results[index].append(functions[index]())
            order.reverse()
    finally:
        gc.unfreeze()
    return results


def measure_medians(repeat_count: int, *functions: Callable[[], float]) -> list[float]:
    """Return each function's median result over `repeat_count` interleaved repeats."""
    return [median(results) for results in _run_interleaved(repeat_count, functions)]


def measure_costs(repeat_count: int, *functions: Callable[[], Cost]) -> list[Cost]:
    """Return each function's median time and maximum memory over interleaved repeats."""
    return [
        Cost(median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))
        for costs in _run_interleaved(repeat_count, functions)
    ]
