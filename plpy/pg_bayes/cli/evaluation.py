"""The commands evaluate, tune, refine and report."""

from pathlib import Path

import click
from psycopg import IsolationLevel

from ..errors import require_extra
from . import output, sources
from .options import OUTPUT_FILE, add_example_options, format_examples
from .session import Session
lazy from ..files.options import FileOptions


@click.command(
    epilog=format_examples(
        "evaluate tickets --file tickets.csv",
        'evaluate tickets --query "SELECT body, team FROM tickets" --by-label',
    )
)
@click.argument("name", metavar="MODEL")
@add_example_options
@click.option("--by-label", is_flag=True, help="Show each label's precision and recall instead.")
@click.pass_obj
def evaluate(
    session: Session,
    name: str,
    query: str | None,
    file: Path | None,
    file_options: FileOptions,
    by_label: bool,
) -> None:
    """Measure a model's accuracy.

    A row that it was trained on is scored with that training left out.
    Without --query or --file, the rows are those of its attached tables.
    """
    model = session.bayes.model(name)
    with (
        sources.open_examples_query(model, query, file, file_options) as query,
        output.show_spinner("Scoring"),
    ):
        metrics = model.label_report(query) if by_label else model.evaluate(query)
    if isinstance(metrics, list):
        output.print_table(metrics)
    else:
        output.print_record(metrics)


@click.command(
    epilog=format_examples("tune tickets --file tickets.csv", "tune tickets --refine --dry-run")
)
@click.argument("name", metavar="MODEL")
@add_example_options
@click.option("--force", is_flag=True, help="Drop earlier training that these rows lack.")
@click.option("--refine", "refines", is_flag=True, help="Tune for a margin layer, and fit it.")
@click.option("--dry-run", is_flag=True, help="Show the trials, and leave the model unchanged.")
@click.pass_obj
def tune(
    session: Session,
    name: str,
    query: str | None,
    file: Path | None,
    file_options: FileOptions,
    force: bool,
    refines: bool,
    dry_run: bool,
) -> None:
    """Find the best settings, and rebuild the model with them.

    Without --query or --file, the rows are those of its attached tables.
    """
    model = session.bayes.model(name)
    with (
        sources.open_examples_query(model, query, file, file_options) as query,
        output.show_spinner("Tuning"),
    ):
        trials = model.tune(query, force, apply=not dry_run, refine=refines)
    output.print_table(trials)


@click.command(epilog=format_examples("refine tickets --file tickets.csv"))
@click.argument("name", metavar="MODEL")
@add_example_options
@click.pass_obj
def refine(
    session: Session, name: str, query: str | None, file: Path | None, file_options: FileOptions
) -> None:
    """Fit a margin layer over the counts, and store it if it is as accurate.

    Pass the rows that the model was trained on.
    Without --query or --file, the rows are those of its attached tables.
    """
    model = session.bayes.model(name)
    with (
        sources.open_examples_query(model, query, file, file_options) as query,
        output.show_spinner("Refining"),
    ):
        result = model.refine(query)
    output.print_record(result)


@click.command(epilog=format_examples("report tickets --file tickets.csv -o tickets.html"))
@click.argument("name", metavar="MODEL")
@click.option(
    "-o", "--output", "output_path", type=OUTPUT_FILE, required=True, help="The page to write."
)
@add_example_options
@click.pass_obj
def report(
    session: Session,
    name: str,
    output_path: Path,
    query: str | None,
    file: Path | None,
    file_options: FileOptions,
) -> None:
    """Write one HTML page with a model's metrics and charts.

    Without --query or --file, the rows are those of its attached tables.
    """
    sources.check_distinct_files(file, output_path)
    with require_extra("report"):
        from ..report import fetch_report_data, render_report

    model = session.bayes.model(name)
    with output.open_output(output_path) as output_file:
        # All metrics on the page come from the same snapshot.
        session.bayes.connection.isolation_level = IsolationLevel.REPEATABLE_READ
        with (
            sources.open_examples_query(model, query, file, file_options) as query,
            output.show_spinner("Scoring"),
        ):
            data = fetch_report_data(model, query)
        with output.show_spinner("Drawing"):
            page = render_report(data, id_heading="Line" if file else "Id")
        output_file.write(page)
    if str(output_path) != "-":
        output.print_result({"written": str(output_path)}, f"Wrote {output_path}")
