"""The commands train and untrain."""

import json
import os
import re
from pathlib import Path
from typing import Any

import click

from ..client import Bayes, Model, Row
from ..errors import SetupError
from . import output, sources
from .options import INPUT_FILE, Command, add_example_options, add_file_options, format_examples
from .session import Session
from .sources import STAGED_QUERY
lazy from ..files.options import FileOptions


def _parse_fields(_context: click.Context, _option: click.Parameter, value: str | None) -> Any:
    """Parse `name:kind,name:kind`, or a JSON object, into a dict."""
    if value is None:
        return None
    try:
        if value.lstrip().startswith("{"):
            return json.loads(value)
        pairs = (re.split("[:=](?=[^:=]*$)", item) for item in value.split(","))
        return {name.strip(): kind.strip() for name, kind in pairs}
    except ValueError:
        raise click.BadParameter("Write it as subject:text,country:category, or as JSON.") from None


_SETTINGS_OPTIONS = [
    click.option("--algorithm", metavar="NAME", help="As in create_model."),
    click.option("--tokenizer", metavar="NAME|JSON", help="As in create_model."),
    click.option("--format", metavar="NAME", help="The documents' format, as in create_model."),
    click.option(
        "--fields", metavar="COLUMN:KIND,...", callback=_parse_fields, help="Read columns."
    ),
    click.option("--multilabel", is_flag=True, default=None, help="A row may have several labels."),
    click.option("--max-length", metavar="N", type=int, help="As in create_model."),
]


def add_settings_options(command: Command) -> Command:
    for option in reversed(_SETTINGS_OPTIONS):
        option(command)
    return command


@click.command(
    epilog=format_examples(
        "train tickets tickets.csv --create",
        "train tickets export.tsv.gz --text Question --label Team --replace",
        "train fraud orders.csv --create --fields note:text,amount:number",
    )
)
@click.argument("name", metavar="MODEL")
@click.argument("file", type=INPUT_FILE)
@add_file_options()
@click.option("--create", is_flag=True, help="Create the model if it does not exist.")
@click.option("--replace", is_flag=True, help="Drop all training but that of attached tables.")
@add_settings_options
@click.pass_obj
def train(
    session: Session,
    /,
    name: str,
    file: Path,
    file_options: FileOptions,
    create: bool,
    replace: bool,
    **settings: Any,
) -> None:
    """Train on the rows of a file, in one transaction.

    FILE is CSV, TSV, JSON, fastText, xlsx or Parquet, and may be compressed; - is standard input.
    """
    session.allow_create = create
    bayes = session.bayes
    settings = {setting: value for setting, value in settings.items() if value is not None}
    with bayes.connection.transaction():
        if create:
            bayes.create_model(name, **settings, if_not_exists=True)
        model = bayes.model(name)
        description = model.describe()
        if not replace:
            check_settings_match(
                bayes, description, settings, "or add --replace to train it from scratch"
            )
        labels = () if replace else model.labels()
        staged = sources.stage_examples(bayes, file, file_options, description | settings, labels)
        with output.show_spinner(f"Training on {staged.row_count:,} rows"):
            duplicate_count = 0
            if replace:
                model.rebuild(STAGED_QUERY, **settings, force=True)
            elif description["documents"]:
                duplicate_count = _train_and_count_duplicates(model)
            else:
                model.train_from(STAGED_QUERY)
    result = {
        "model": name,
        "trained": staged.row_count,
        "already_had": duplicate_count,
        "skipped": staged.skipped_count,
        "columns": staged.column_names,
    }
    output.print_result(result, _format_summary(result, replace))


def _train_and_count_duplicates(model: Model) -> int:
    query = "SELECT bayes._count_duplicates(%s, %s) AS duplicate_count"
    (row,) = model.bayes.rows(query, [model.name, STAGED_QUERY])
    model.train_from(STAGED_QUERY)
    return int(row["duplicate_count"])


def check_settings_match(bayes: Bayes, description: Row, settings: Row, alternative: str) -> None:
    """Raise if `settings` differ from the model's `description`, as they would have no effect."""
    if settings.get("tokenizer", description["tokenizer"]) != description["tokenizer"]:
        # Only the server can normalize a tokenizer specification.
        with bayes.connection.transaction(force_rollback=True):
            temporary = bayes.create_model(os.urandom(16).hex(), tokenizer=settings["tokenizer"])
            settings = settings | {"tokenizer": temporary.describe()["tokenizer"]}
    for setting, value in settings.items():
        if description[setting] != value:
            raise SetupError(
                f'model "{description["model"]}" has {setting} '
                f"{output.format_json(description[setting])}. "
                f"Leave --{setting.replace('_', '-')} out, {alternative}."
            )


def _format_summary(result: Row, replaced: bool) -> str:
    *doc_columns, label_column = result["columns"]
    lines = [
        f'Trained "{result["model"]}" on {result["trained"]:,} rows: '
        f"{label_column} from {', '.join(doc_columns)}.",
        "They replace its earlier training."
        if replaced
        else f"It already had {result['already_had']:,} of them.",
    ]
    if result["already_had"]:
        lines[-1] += " Those now count again; --replace would train from scratch."
    return "\n".join(lines)


@click.command(
    epilog=format_examples(
        'untrain tickets "I was charged twice" billing', "untrain tickets --file old.csv"
    )
)
@click.argument("name", metavar="MODEL")
@click.argument("example", nargs=-1, metavar="[TEXT LABEL]")
@add_example_options
@click.pass_obj
def untrain(
    session: Session,
    name: str,
    example: tuple[str, ...],
    query: str | None,
    file: Path | None,
    file_options: FileOptions,
) -> None:
    """Undo the training of one document, or of all the rows of a file or a query."""
    if len(example) != (0 if query or file else 2):
        raise click.UsageError("Give TEXT and LABEL, or --file, or --query.")
    model = session.bayes.model(name)
    if example:
        model.untrain(*example)
        row_count = 1
    else:
        with (
            sources.open_examples_query(model, query, file, file_options) as query,
            output.show_spinner("Untraining"),
        ):
            row_count = model.untrain_from(str(query))
    result = {"model": name, "untrained": row_count}
    output.print_result(result, f'Untrained {row_count:,} from "{name}".')
