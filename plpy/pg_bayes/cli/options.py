"""The options and parameter types that several commands share."""

import codecs
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

from . import output
lazy from ..files.options import FileOptions

type Command = Callable[..., Any]

INPUT_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, allow_dash=True, path_type=Path)


def format_examples(*commands: str) -> str:
    """Return a help epilog that lists `commands`."""
    return "\b\nExamples:\n" + "\n".join(f"  pg-bayes {command}" for command in commands)


def _store_json_flag(context: click.Context, _option: click.Parameter, is_set: bool) -> None:
    if is_set:
        context.meta[output.JSON_FLAG] = True


def _validate_encoding(_context: click.Context, _option: click.Parameter, name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise click.BadParameter(f'"{name}" is not an encoding. Try cp1252 or utf-16.') from None
    return codecs.lookup(name).name


json_option = click.option(
    "--json", is_flag=True, expose_value=False, callback=_store_json_flag, help="Print JSON."
)
_TEXT_OPTION = click.option("--text", metavar="COLUMN", help="The column with the documents.")
_LABEL_OPTIONS = [
    click.option("--label", metavar="COLUMN", help="The column with the labels."),
    click.option(
        "--label-separators",
        metavar="CHARACTERS",
        help="The characters between several labels in a cell. May be empty.  [default: |,;]",
    ),
    click.option(
        "--similar-labels",
        type=click.Choice(["refuse", "merge", "keep"]),
        help="How to treat labels such as Spam and spam.  [default: refuse]",
    ),
    click.option(
        "--keep-label",
        metavar="LABEL",
        multiple=True,
        help="Read LABEL, such as NA, as a label and not as a missing value. Repeatable.",
    ),
]
_FORMAT_OPTIONS = [
    click.option("--encoding", default="utf-8", show_default=True, callback=_validate_encoding),
    click.option("--no-header", is_flag=True, help="There is no header: COLUMN counts from 1."),
    click.option("--quotes/--no-quotes", default=None, help="Whether quotes enclose cells."),
    click.option("--escapes/--no-escapes", default=None, help="Whether backslashes start escapes."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal separator."),
    click.option("--sheet", metavar="NAME", help="The sheet of an xlsx workbook."),
]


def add_file_options(has_label: bool = True) -> Callable[[Command], Command]:
    """Return a decorator that adds the file options, and passes them as `file_options`."""
    options = [_TEXT_OPTION, *(_LABEL_OPTIONS if has_label else []), *_FORMAT_OPTIONS]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run_command(*args: Any, **kwargs: Any) -> Any:
            values = {field.name: kwargs.pop(field.name, None) for field in fields(FileOptions)}
            specified = {name: value for name, value in values.items() if value is not None}
            return command(*args, file_options=FileOptions(**specified), **kwargs)

        for option in reversed(options):
            option(run_command)
        return run_command

    return decorate


def add_example_options(command: Command) -> Command:
    """Add --query, --file and the file options to `command`."""
    query = click.option("--query", metavar="SQL", help="A SELECT of documents and labels.")
    file = click.option("--file", type=INPUT_FILE, help="A file of them; - is standard input.")
    return query(file(add_file_options()(command)))
