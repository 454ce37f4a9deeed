"""The commands publish, unpublish and sync."""

import time
from collections.abc import Callable
from typing import Any

import click
import psycopg

from ..client import Row
from ..errors import get_message_and_hint
from . import output
from .options import Command, format_examples
from .session import Session
from .training import add_settings_options, check_settings_match
lazy from ..publishing.publication import unpublish_model
lazy from ..publishing.remote import connect_remote, resolve_dsn

# After a failure, --watch tries again at least this often.
_MAX_RETRY_SECONDS = 30


def _resolve_remote(_context: click.Context, _option: click.Parameter, dsn: str) -> str:
    if not dsn:
        raise click.BadParameter("It is empty.")
    return resolve_dsn(dsn)


def _remote_option(name: str) -> Callable[[Command], Command]:
    return click.option(
        name,
        "remote",
        metavar="DSN",
        required=True,
        envvar="PG_BAYES_REMOTE",
        show_envvar=True,
        callback=_resolve_remote,
        help="A connection string or URL for the database that has no engine.",
    )


@click.command(epilog=format_examples('--local db publish routing --to "$DATABASE_URL"'))
@click.argument("name", metavar="MODEL")
@_remote_option("--to")
@click.pass_obj
def publish(session: Session, name: str, remote: str) -> None:
    """Copy a model's weights to a database that has no plpython3u."""
    model = session.bayes.model(name)
    with output.show_stages() as on_progress:
        is_published = model.publish(remote, on_progress)
    message = f'Published "{name}".' if is_published else f'"{name}" is already up to date there.'
    output.print_result({"model": name, "published": is_published}, message)


@click.command(epilog=format_examples('unpublish routing --from "$DATABASE_URL"'))
@click.argument("name", metavar="MODEL")
@_remote_option("--from")
def unpublish(name: str, remote: str) -> None:
    """Remove a published model, and the schema with the last one."""
    with connect_remote(remote) as connection:
        is_dropped = unpublish_model(connection, name)
    message = f'Unpublished "{name}"' + (", and dropped the schema bayes." if is_dropped else ".")
    output.print_result({"unpublished": name, "schema_dropped": is_dropped}, message)


@click.command(
    epilog=format_examples(
        '--local db sync routing --remote "$DATABASE_URL" --create \\\n'
        "      --query 'SELECT body, team FROM tickets' --watch 60"
    )
)
@click.argument("name", metavar="MODEL")
@_remote_option("--remote")
@click.option("--query", metavar="SQL", required=True, help="A SELECT of documents and labels.")
@click.option("--create", is_flag=True, help="Create the model if it does not exist.")
@click.option(
    "--watch",
    metavar="SECONDS",
    type=click.FloatRange(0, min_open=True),
    help="Repeat at this interval until interrupted.",
)
@add_settings_options
@click.pass_obj
def sync(
    session: Session,
    /,
    name: str,
    remote: str,
    query: str,
    create: bool,
    watch: float | None,
    **settings: Any,
) -> None:
    """Train a model on a remote query, and publish it there if it changed."""
    session.allow_create = create
    settings = {setting: value for setting, value in settings.items() if value is not None}

    def run_once() -> Row:
        bayes = session.bayes
        if create:
            bayes.create_model(name, **settings, if_not_exists=True)
        model = bayes.model(name)
        check_settings_match(bayes, model.describe(), settings, "or rebuild the model")
        with output.show_stages() as on_progress:
            return {"model": name, **model.sync(remote, query, on_progress)}

    if watch is None:
        _print_sync_result(run_once())
        return
    is_first = True
    while True:
        try:
            result = run_once()
        except (psycopg.OperationalError, psycopg.errors.IdleInTransactionSessionTimeout) as error:
            output.print_notice(f"Warning: {get_message_and_hint(error)[0]}\nTrying again.")
            session.disconnect()
            time.sleep(min(watch, _MAX_RETRY_SECONDS))
            continue
        if is_first or result["published"]:
            _print_sync_result(result)
        is_first = False
        time.sleep(watch)


def _print_sync_result(result: Row) -> None:
    outcome = "Published it." if result["published"] else "It was already published."
    output.print_result(
        result,
        f'"{result["model"]}" gained {result["added"]:,} rows and lost {result["removed"]:,}. '
        + outcome,
    )
