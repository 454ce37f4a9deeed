"""The commands install, uninstall, extension and demo."""

import shlex
from pathlib import Path

import click

from ..errors import SetupError
from . import output
from .options import INPUT_FILE, add_file_options, format_examples
from .session import Session
lazy from .. import server
lazy from ..files.options import FileOptions
lazy from ..installation import installer
lazy from .demo import run_demo


@click.command(epilog=format_examples("--dsn postgresql://postgres@localhost/app install"))
@click.option(
    "--dump-role",
    "dump_roles",
    metavar="ROLE",
    multiple=True,
    help="Let this role read every model's private tables, as pg_dump needs to. Repeatable.",
)
@click.pass_obj
def install(session: Session, dump_roles: tuple[str, ...]) -> None:
    """Install pg_bayes over the connection, or upgrade it."""
    session.allow_create = True
    connection = session.bayes.connection
    installer.install(connection, dump_roles)
    for role in installer.list_blocked_dump_roles(connection):
        output.print_notice(
            f'pg_dump will fail for "{role}", which owns the database, as the schema bayes is '
            f"private. To allow it, install again with --dump-role {shlex.quote(role)}."
        )
    name = connection.info.dbname
    output.print_result(
        {"installed": name}, f'pg_bayes is installed in database "{name}", schema bayes.'
    )


@click.command(epilog=format_examples("uninstall", "uninstall --drop-models"))
@click.option("--drop-models", is_flag=True, help="Also drop any models.")
@click.pass_obj
def uninstall(session: Session, drop_models: bool) -> None:
    """Remove pg_bayes from the database."""
    connection = session.bayes.connection
    installer.uninstall(connection, drop_models)
    name = connection.info.dbname
    output.print_result({"uninstalled": name}, f'pg_bayes is removed from database "{name}".')


@click.command(epilog=format_examples("extension --pg-config /usr/lib/postgresql/17/bin/pg_config"))
@click.option("--pg-config", metavar="PATH", help="The server's pg_config. By default, from PATH.")
@click.option(
    "--into",
    "directory",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write to this directory instead.",
)
def extension(pg_config: str | None, directory: Path | None) -> None:
    """Write the files that CREATE EXTENSION needs."""
    if pg_config and directory:
        raise click.UsageError("Give --pg-config or --into, not both.")
    directory = directory or Path(
        server.pg_config(pg_config or "pg_config", "--sharedir"), "extension"
    )
    try:
        paths = installer.write_extension(directory)
    except PermissionError:
        raise SetupError(f"Cannot write to {directory}. Use sudo, or `pg-bayes install`.") from None
    lines = [f"Wrote {path}" for path in paths]
    lines.append("Now run, as a superuser: CREATE EXTENSION pg_bayes CASCADE;")
    output.print_result({"written": paths}, "\n".join(lines))


@click.command(epilog=format_examples("demo", "demo reviews.csv --text Review --label Stars"))
@click.argument("file", required=False, type=INPUT_FILE)
@add_file_options()
def demo(file: Path | None, file_options: FileOptions) -> None:
    """Run example queries on a temporary server.

    It loads FILE, or a small sample, then attaches, classifies, evaluates and explains.
    """
    run_demo(file, file_options)
