"""Exception classes.

The database errors are aliases of psycopg's classes, so they keep `sqlstate` and `diag`, and
`except psycopg.Error` catches them.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from psycopg import errors

NotFound = errors.UndefinedObject  # 42704
AlreadyExists = errors.DuplicateObject  # 42710
BadArgument = errors.InvalidParameterValue  # 22023
NotAllowed = errors.InsufficientPrivilege  # 42501
PastLimit = errors.ProgramLimitExceeded  # 54000
WrongState = errors.ObjectNotInPrerequisiteState  # 55000
NeverTrained = errors.NoDataFound  # P0002


class SetupError(Exception):
    """A precondition is not met. The message names it, and the fix."""


class RemoteConnectionError(errors.OperationalError):
    """The database for published models cannot be reached."""


class FileError(Exception):
    """An input file is invalid. The message names the file, the line and the cause."""


def get_message_and_hint(error: errors.Error) -> tuple[str, str | None]:
    """Return the primary message and the hint of `error`, without its call stack."""
    message = error.diag.message_primary or str(error).strip()
    if isinstance(error, errors.InvalidSchemaName) and '"bayes"' in message:
        return "pg_bayes is not installed in this database", "Run pg-bayes install."
    return message, error.diag.message_hint


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Convert a failed import in the block to a SetupError that names the package's `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SetupError(
            f'The module {error.name} is missing. It comes with the extra "{extra}". '
            f'In a checkout of pg_bayes, run: pip install ".[{extra}]"'
        ) from None
