"""The command serve."""

import click

from ..errors import require_extra
from . import output
from .options import format_examples
from .session import Session


@click.command(epilog=format_examples("serve --port 8000", "--local db serve --max-bytes 10000"))
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="Any but loopback needs --token."
)
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
@click.option(
    "--token", envvar="PG_BAYES_TOKEN", show_envvar=True, help="The bearer token to require."
)
@click.option("--max-bytes", default=65_536, show_default=True, type=click.IntRange(1))
@click.option("--max-candidates", default=100, show_default=True, type=click.IntRange(1))
@click.option("--connections", default=4, show_default=True, type=click.IntRange(1, 1000))
@click.pass_obj
def serve(
    session: Session,
    host: str,
    port: int,
    token: str | None,
    max_bytes: int,
    max_candidates: int,
    connections: int,
) -> None:
    """Serve a read-only HTTP API.

    POST JSON to /models/MODEL/classify, /tags, /recommend or /explain.
    """
    with require_extra("serve"):
        from .. import service

    with service.open_listener(host, port, token) as listener:
        options = service.Options(session.dsn, token, max_bytes, max_candidates, connections)
        service.run_server(listener, options, output.print_notice)
