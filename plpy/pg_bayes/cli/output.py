"""Prints results: as tables on a terminal, as tab-separated lines in a pipe, or as JSON."""

import json
import math
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any
lazy import shutil
lazy import tempfile

import click
lazy from rich import box
lazy from rich.console import Console
lazy from rich.progress import Progress, wrap_file
lazy from rich.table import Column, Table
lazy from rich.text import Text

from ..client.steps import ProgressCallback
lazy from ..files.streams import COMPRESSIONS

JSON_FLAG = "pg_bayes.json"
# Users' text must not break a line, or send escape sequences to the terminal.
_CONTROL_CHARACTERS = dict.fromkeys([*range(32), *range(127, 160)], " ")


def is_json_requested() -> bool:
    return JSON_FLAG in click.get_current_context().meta


def format_json(value: Any) -> str:
    return json.dumps(_replace_non_finite(value), default=str, ensure_ascii=False)


def _replace_non_finite(value: Any) -> Any:
    """Convert the infinities and NaNs in `value` to strings, as JSON has none."""
    if isinstance(value, dict):
        return {key: _replace_non_finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_replace_non_finite, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def format_cell(value: object) -> str:
    """Return `value` as one line of text with no control characters."""
    if isinstance(value, float):
        return f"{value:.4f}".rstrip("0").rstrip(".")
    if isinstance(value, dict | list | bool):
        value = format_json(value)
    return "" if value is None else str(value).translate(_CONTROL_CHARACTERS)


def _sanitize_lines(text: str) -> str:
    return "\n".join(map(format_cell, text.split("\n")))


def print_notice(message: str) -> None:
    """Print `message` to standard error."""
    # click.echo would bypass a progress display, which replaces sys.stderr while it runs.
    print(_sanitize_lines(message), file=sys.stderr)


def print_result(data: Any, message: str) -> None:
    """Print `data` if JSON is requested, or else `message`."""
    click.echo(format_json(data) if is_json_requested() else _sanitize_lines(message))


def print_table(rows: Sequence[Mapping[str, Any]], columns: Sequence[str] = ()) -> None:
    """Print `rows`. If `columns` is given, only JSON includes the other columns."""
    columns = columns or list(rows[0] if rows else ())
    if is_json_requested():
        click.echo(format_json(rows))
        return
    cells = [[format_cell(row[name]) for name in columns] for row in rows]
    if sys.stdout.isatty():
        Console().print(build_rich_table(columns, cells))
    elif columns:
        click.echo("\n".join(map("\t".join, [columns, *cells])))


def print_record(row: Mapping[str, Any]) -> None:
    """Print `row` as one JSON object, or as a table of names and values."""
    if is_json_requested():
        click.echo(format_json(row))
    else:
        print_table([{"figure": name, "value": value} for name, value in row.items()])


def build_rich_table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    table = Table(
        *[Column(name, overflow="fold") for name in columns], box=box.SIMPLE_HEAD, show_edge=False
    )
    for row in rows:
        table.add_row(*map(Text, row))
    return table


def show_spinner(message: str) -> AbstractContextManager[Any]:
    """Show a spinner with `message` during the block, if standard error is a terminal."""
    if not sys.stderr.isatty():
        return nullcontext()
    return Console(stderr=True).status(message)


def show_progress(file: IO[bytes], message: str) -> AbstractContextManager[Any]:
    """Wrap `file` to show a progress bar as it is read, if standard error is a terminal."""
    if not sys.stderr.isatty() or not file.seekable():
        return nullcontext(file)
    source: Any = file
    size, console = os.fstat(file.fileno()).st_size, Console(stderr=True)
    return wrap_file(source, size, description=message, console=console, transient=True)


@contextmanager
def show_stages() -> Iterator[ProgressCallback | None]:
    """Yield a callback that shows each stage's progress bar, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    with Progress(console=Console(stderr=True), transient=True) as progress:

        def show_stage(stage: str, completed: int, total: int | None) -> None:
            if [task.description for task in progress.tasks] != [stage]:
                for task_id in progress.task_ids:
                    progress.remove_task(task_id)
                progress.add_task(stage, total=total)
            progress.update(progress.task_ids[0], completed=completed)

        show_stage("Connecting", 0, None)
        yield show_stage


@contextmanager
def open_output(path: Path | None) -> Iterator[IO[str]]:
    """Open `path` for writing, or standard output if it is None or -."""
    if path is None or str(path) == "-":
        stdout: Any = sys.stdout
        stdout.reconfigure(encoding="utf-8", newline="")
        yield stdout
        stdout.flush()
    elif path.suffix.lower() in (".xlsx", ".parquet"):
        raise click.UsageError(f"The output is text, so its name cannot end in {path.suffix}.")
    elif path.exists() and not path.is_file():
        with path.open("w", encoding="utf-8", newline="") as device:
            yield device
    else:
        with _replace_atomically(path.resolve()) as file:
            yield file


@contextmanager
def _replace_atomically(path: Path) -> Iterator[IO[str]]:
    """Yield a file, compressed as the suffix says, that replaces `path` if the block succeeds."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"the directory {path.parent} does not exist")
    opener: Any = COMPRESSIONS[path.suffix][1] if path.suffix in COMPRESSIONS else open
    with tempfile.TemporaryDirectory(prefix=".pg_bayes-", dir=path.parent) as directory:
        temporary_path = Path(directory, path.name)
        with opener(temporary_path, "wt", encoding="utf-8", newline="") as file:
            yield file
        if path.exists():
            shutil.copymode(path, temporary_path)
        temporary_path.replace(path)
