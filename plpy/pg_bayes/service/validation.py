"""Authentication and size limits, which are checked before any query runs."""

from hmac import compare_digest
from ipaddress import ip_address
from typing import Any

import msgspec
from litestar.types import ASGIApp, Receive, Scope, Send

from .errors import RequestError, build_size_error
from .options import Options


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def build_auth_middleware(app: ASGIApp, options: Options) -> ASGIApp:
    """Wrap `app` to require the bearer token or, if there is none, a loopback Host header."""

    async def authenticate(scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        if options.token:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not compare_digest(token, options.token.encode()):
                hint = "Send Authorization: Bearer."
                raise RequestError(401, "the token is missing or wrong", hint)
        elif not _is_loopback_host_header(headers.get(b"host", b"localhost").decode("latin-1")):
            # This prevents DNS rebinding, by which a web page could read the responses.
            hint = "Serve with a token to allow other hosts."
            raise RequestError(403, "the Host is not loopback", hint)
        await app(scope, receive, send)

    return authenticate


def _is_loopback_host_header(header: str) -> bool:
    host = header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]
    # The string comparison saves parsing the usual address.
    return host == "127.0.0.1" or is_loopback(host)


def check_size(options: Options, *docs: Any) -> None:
    """Raise if `docs` exceed `options.max_bytes`: text as UTF-8, tokens and fields as JSON."""
    byte_count = sum(
        len(doc.encode() if isinstance(doc, str) else msgspec.json.encode(doc))
        for doc in docs
        if doc is not None
    )
    if byte_count > options.max_bytes:
        raise build_size_error(options)
