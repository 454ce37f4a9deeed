"""`pg-bayes serve`: a read-only JSON API over HTTP."""

import signal
import socket
import sys
from collections.abc import Callable

import uvicorn
from psycopg.conninfo import conninfo_to_dict

from ..errors import SetupError
from .app import build_app
from .options import Options
from .protocol import HeaderLimitProtocol
from .validation import is_loopback

__all__ = ["Options", "build_app", "open_listener", "run_server"]


def open_listener(host: str, port: int, token: str | None) -> socket.socket:
    """Return a socket that listens on `host` and `port`. Only loopback may lack a `token`."""
    if not token and not is_loopback(host):
        raise SetupError(
            f'Anyone who can reach "{host}" could use the models. Set PG_BAYES_TOKEN to a secret, '
            "which callers then send as a bearer token."
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, backlog=2048)


def run_server(listener: socket.socket, options: Options, log: Callable[[str], None]) -> None:
    """Serve requests from `listener` until a signal arrives. `log` receives the startup message."""
    # The pool would report a malformed connection string as an unavailable database.
    conninfo_to_dict(options.dsn)
    host, port = listener.getsockname()[:2]
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    config = uvicorn.Config(
        build_app(options),
        http=HeaderLimitProtocol,
        # psycopg does not support the default event loop of Windows.
        loop="asyncio:SelectorEventLoop" if sys.platform == "win32" else "auto",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=5,
    )
    server = uvicorn.Server(config)
    # uvicorn imports modules before it installs its handlers, and an import can swallow the
    # exception that a default handler raises.
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, server.handle_exit)
    log(f"Serving on {url}, described at {url}/openapi.json")
    server.run([listener])
