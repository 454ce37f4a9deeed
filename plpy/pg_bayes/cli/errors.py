"""Reports a command's failure as a message and an exit code."""

import re
import subprocess
from collections.abc import Collection
from typing import Any

import click
import psycopg

from ..errors import FileError, RemoteConnectionError, SetupError, get_message_and_hint
from . import output

EXIT_FAILURE, EXIT_INVALID_FILE, EXIT_NO_CONNECTION, EXIT_INTERRUPTED = 1, 3, 4, 130

# The server's hints name SQL functions and parameters. Those are public, and the wording is not.
# So a hint is identified by the SQLSTATE and one such name.
_COMMAND_HINTS = {
    ("42704", "create_model"): "pg-bayes models lists the models, and train --create makes one.",
    ("42710", "if_not_exists"): "Choose another name, or drop the model first.",
    ("22023", "multilabel"): "Leave --tags out, or create the model with --multilabel.",
    ("55000", "force"): "Include those rows in --file or --query, or pass --force to drop them.",
}
_SQL_NAME = re.compile(r"\bbayes\.(\w+)|\b(\w+) =>")
_TRUE_ARGUMENT = re.compile(r"\b(\w+) => true\b")


def translate_hint(sqlstate: str | None, hint: str, option_names: Collection[str]) -> str:
    """Rewrite the server's `hint` for a command that has the options `option_names`.

    If `_COMMAND_HINTS` has an entry, it replaces all but a suggested name. Otherwise each
    `name => true` becomes `--name`, if the command has that option.
    """
    for function, parameter in _SQL_NAME.findall(hint):
        if command_hint := _COMMAND_HINTS.get((sqlstate or "", function or parameter)):
            # A question that ends in a quoted name is a suggestion, such as: Did you mean "spam"?
            suggestions = re.findall(r'(?:^|(?<=[.?] ))[^."?]*"[^"]*"\?', hint)
            return " ".join([*suggestions, command_hint])

    def format_option(match: re.Match[str]) -> str:
        option = "--" + match[1].replace("_", "-")
        return option if option in option_names else match[0]

    return _TRUE_ARGUMENT.sub(format_option, hint)


class ErrorReportingGroup(click.Group):
    """A command group that reports expected exceptions without a traceback."""

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except psycopg.Error as error:
            message, hint = get_message_and_hint(error)
            if isinstance(error, psycopg.OperationalError) and not error.sqlstate:
                hint = "Specify a database with --dsn, or use a private one with --local DIR."
                hint = None if isinstance(error, RemoteConnectionError) else hint
                _exit_with_error(context, EXIT_NO_CONNECTION, message, hint)
            parameters = self.commands[str(context.invoked_subcommand)].params
            option_names = [name for parameter in parameters for name in parameter.opts]
            hint = hint and translate_hint(error.sqlstate, hint, option_names)
            _exit_with_error(context, EXIT_FAILURE, message, hint, error.sqlstate)
        except FileError as error:
            _exit_with_error(context, EXIT_INVALID_FILE, str(error))
        except BrokenPipeError:
            raise
        except (SetupError, OSError, UnicodeError, subprocess.CalledProcessError) as error:
            _exit_with_error(context, EXIT_FAILURE, str(error))
        except KeyboardInterrupt:
            _exit_with_error(context, EXIT_INTERRUPTED, "interrupted")


def _exit_with_error(
    context: click.Context,
    exit_code: int,
    message: str,
    hint: str | None = None,
    sqlstate: str | None = None,
) -> None:
    if output.is_json_requested():
        error = {"error": message, "hint": hint, "sqlstate": sqlstate}
        click.echo(output.format_json(error), err=True)
    else:
        output.print_notice(f"Error: {message}" + (f"\n{hint}" if hint else ""))
    context.exit(exit_code)
