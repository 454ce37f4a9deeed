"""Run benchmark parts on a temporary server with default settings, and print Markdown tables."""

import os
import platform
import sys
import time
import traceback
from collections.abc import Sequence
from fnmatch import fnmatchcase
from importlib.metadata import version
from pathlib import Path
from typing import Any

import click
from threadpoolctl import threadpool_info

from pg_bayes.installation.installer import install
from pg_bayes.server import run_temporary_server

from .harness.context import TEMPLATE_DATABASE, Context
from .harness.results import Part, Row, format_tables
from .parts import PARTS

DEFAULT_REPEAT_COUNT, QUICK_SCALE = 3, 0.1
DIRECTORY = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


def select_cases(part: Part[Any], patterns: Sequence[str]) -> list[str]:
    """Return the names of the part's cases that match any of `patterns`."""
    return [name for name in part.cases if any(fnmatchcase(name, each) for each in patterns)]


def describe_environment(context: Context) -> str:
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    return (
        f"PostgreSQL {context.execute('SHOW server_version')}, {os.cpu_count()} cores. Client: "
        f"Python {platform.python_version()}, scikit-learn {version('scikit-learn')}, BLAS kernel "
        f"{', '.join(kernels) or 'unknown'}. Scale {context.scale:g}, "
        f"repeats {context.repeat_count}.\n"
    )


def run_part(context: Context, name: str, case_names: Sequence[str]) -> bool:
    """Run each case in a new database, and print the tables. Return whether all succeeded."""
    part, succeeded = PARTS[name], True
    rows: list[Row] = []
    for case_name in case_names:
        start = time.perf_counter()
        try:
            results = part.measure(context.create_database("bench"), part.cases[case_name])
            rows.extend({"Case": case_name, **row} for row in results)
        except Exception:
            # One failed case must not discard the results of a long run.
            traceback.print_exc()
            succeeded = False
        click.echo(f"{name} {case_name}: {time.perf_counter() - start:.1f} s", err=True)
    click.echo(f"## {name}\n\n{format_tables(rows, part.has_mean_row)}")
    return succeeded


@click.command()
@click.argument("corpora", type=DIRECTORY)
@click.argument("part_names", nargs=-1, type=click.Choice(list(PARTS)), metavar="[PARTS]...")
@click.option("--case", "patterns", multiple=True, default=["*"], help="A case name or glob.")
@click.option("--list", "list_only", is_flag=True, help="List the parts and their cases.")
@click.option("--scale", type=click.FloatRange(0, min_open=True), help="Multiplies all sizes.")
@click.option("--repeats", type=click.IntRange(1), help="Repeats of each timing (default 3).")
@click.option("--quick", is_flag=True, help=f"Default to --scale {QUICK_SCALE} --repeats 1.")
@click.option(
    "--release",
    type=DIRECTORY,
    envvar="RELEASE",
    help="Another checkout of pg_bayes, for the part `release`. Also read from $RELEASE.",
)
@click.option(
    "--tune-cache",
    type=click.Path(file_okay=False, path_type=Path),
    help="A directory that keeps the settings that `tune` chose, so later runs skip the search.",
)
def main(
    corpora: Path,
    part_names: Sequence[str],
    patterns: Sequence[str],
    list_only: bool,
    scale: float | None,
    repeats: int | None,
    quick: bool,
    release: Path | None,
    tune_cache: Path | None,
) -> None:
    """Run PARTS, or all. CORPORA has a directory for each corpus, with {train,test}.csv.gz."""
    selection = {
        name: case_names
        for name in part_names or PARTS
        if (case_names := select_cases(PARTS[name], patterns))
    }
    if not selection:
        raise click.UsageError(f"No case matches {', '.join(patterns)}. --list shows the names.")
    if list_only:
        for name, case_names in selection.items():
            click.echo(f"{name}: {PARTS[name].description}\n    {' '.join(case_names)}")
        return
    if release is None:
        if "release" in part_names:
            raise click.UsageError("The part `release` needs --release or $RELEASE.")
        selection.pop("release", None)
    with run_temporary_server() as server:
        context = Context(
            server=server,
            corpora_directory=corpora,
            tune_cache_directory=tune_cache or server.directory / "tuned",
            release_directory=release,
            scale=scale or (QUICK_SCALE if quick else 1),
            repeat_count=repeats or (1 if quick else DEFAULT_REPEAT_COUNT),
        )
        context.execute(f"CREATE DATABASE {TEMPLATE_DATABASE}")
        with context.connect(TEMPLATE_DATABASE) as connection:
            install(connection)
        click.echo(describe_environment(context))
        failed = [name for name, cases in selection.items() if not run_part(context, name, cases)]
    if failed:
        sys.exit(f"Parts with failed cases: {', '.join(failed)}")


if __name__ == "__main__":
    main()
