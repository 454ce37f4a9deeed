"""The commands models, export, import and drop."""

from contextlib import closing
from pathlib import Path

import click

from ..client import Bayes
from . import output, sources
from .options import INPUT_FILE, OUTPUT_FILE, format_examples
from .session import Session
lazy from ..files import open_lines


@click.command(epilog=format_examples("models", "models --json"))
@click.pass_obj
def models(session: Session) -> None:
    """List the models that you may read."""
    columns = ["model", "algorithm", "labels", "documents", "tokens", "calibrated", "owner"]
    output.print_table(session.bayes.models(), columns)


@click.command(epilog=format_examples("export tickets -o tickets.jsonl.gz"))
@click.argument("name", metavar="MODEL")
@click.option("-o", "--output", "output_path", type=OUTPUT_FILE, help="Default: standard output.")
@click.pass_obj
def export(session: Session, name: str, output_path: Path | None) -> None:
    """Write a model as JSON Lines."""
    with (
        output.open_output(output_path) as file,
        closing(session.bayes.export_model(name)) as lines,
    ):
        file.writelines(line + "\n" for line in lines)


@click.command("import", epilog=format_examples("import tickets tickets.jsonl.gz"))
@click.argument("name", metavar="MODEL")
@click.argument("path", required=False, type=INPUT_FILE, metavar="[FILE]")
@click.option("--file", type=INPUT_FILE, help="The same as FILE.")
@click.option("--query", metavar="SQL", help="A SELECT that returns the lines.")
@click.pass_obj
def import_(
    session: Session, name: str, path: Path | None, file: Path | None, query: str | None
) -> None:
    """Create a model from an export."""
    if sum(map(bool, (path, file, query))) != 1:
        raise click.UsageError("Give one of FILE, --file and --query.")
    session.allow_create = True
    bayes = session.bayes
    with bayes.connection.transaction():
        query = query or _stage_lines(bayes, path or file or Path("-"))
        with output.show_spinner("Importing"):
            bayes.import_model(name, query)
    output.print_result({"imported": name}, f'Imported "{name}".')


def _stage_lines(bayes: Bayes, path: Path) -> str:
    """Load the lines of `path` into a temporary table, and return a query that selects them."""
    with sources.open_input(path) as (file, name), open_lines(file, name) as lines:
        rows = ((line,) for line in lines if not line.isspace())
        sources.copy_to_temporary_table(bayes, "pg_bayes_export", "line text", rows)
    return "SELECT line FROM pg_temp.pg_bayes_export"


@click.command(epilog=format_examples("drop tickets"))
@click.argument("name", metavar="MODEL")
@click.option("--if-exists", is_flag=True, help="Succeed if the model does not exist.")
@click.option("--cascade", is_flag=True, help="Detach it from its tables first.")
@click.pass_obj
def drop(session: Session, name: str, if_exists: bool, cascade: bool) -> None:
    """Delete a model and all its training."""
    session.bayes.drop_model(name, if_exists, cascade)
    output.print_result({"dropped": name}, f'Dropped "{name}".')
