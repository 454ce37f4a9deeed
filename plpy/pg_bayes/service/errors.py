"""Converts failures to JSON error responses."""

import logging
from typing import Any

import psycopg
from litestar import Request, Response
from litestar.exceptions import HTTPException, SerializationException
from psycopg_pool import PoolTimeout

from ..errors import get_message_and_hint
from . import messages
from .options import Options

# Keyed by SQLSTATE, or by its two-character class.
_STATUS_BY_SQLSTATE = {
    "42501": 403, "42704": 404, "22": 400, "54": 413,
    "08": 503, "3F": 503, "40": 503, "53": 503, "55": 503, "57": 503, "P0002": 503,
}  # fmt: skip
_HEADERS_BY_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class RequestError(HTTPException):
    """A failed request, with the HTTP `status` and the fields of its response body."""

    def __init__(
        self, status: int, message: str, hint: str | None = None, sqlstate: str | None = None
    ) -> None:
        super().__init__(detail=message, status_code=status)
        self.hint, self.sqlstate = hint, sqlstate


def build_size_error(options: Options) -> RequestError:
    message = f"the request has more than {options.max_bytes:,} bytes of text"
    return RequestError(413, message, "Send less, or serve with a higher --max-bytes.")


def convert_database_error(error: psycopg.Error) -> RequestError:
    """Return the RequestError for `error`, with a status chosen by its SQLSTATE."""
    sqlstate = error.sqlstate
    if isinstance(error, psycopg.errors.StatementTooComplex):
        return RequestError(400, "the body's JSON is nested too deeply", sqlstate=sqlstate)
    if sqlstate:
        status = _STATUS_BY_SQLSTATE.get(sqlstate) or _STATUS_BY_SQLSTATE.get(sqlstate[:2], 500)
        return RequestError(status, *get_message_and_hint(error), sqlstate)
    if isinstance(error, PoolTimeout | psycopg.OperationalError):
        # libpq's message would disclose the database's address.
        return RequestError(503, "the database is down or busy", "Try again shortly.")
    return RequestError(400, *get_message_and_hint(error))


def build_error_response(
    options: Options, _request: Request[Any, Any, Any], error: Exception
) -> Response[Any]:
    """Litestar's exception handler: return the JSON response for `error`."""
    if isinstance(error, RecursionError | UnicodeError | SerializationException):
        error = RequestError(400, "the body is not valid JSON")
    elif not isinstance(error, HTTPException):
        logging.getLogger(__name__).error("A request failed.", exc_info=error)
        error = RequestError(500, "the service failed", "Its log has the cause.")
    elif error.status_code == 413 and not isinstance(error, RequestError):
        error = build_size_error(options)
    elif isinstance(error.extra, list) and any(x["message"] == "'data'" for x in error.extra):
        # Litestar reports a missing body only by the name of the handler's parameter.
        error = RequestError(400, "the body is empty", "Send a JSON object.")
    if isinstance(error, RequestError):
        body = messages.Failure(error.detail, error.hint, error.sqlstate)
    else:
        details = error.extra if isinstance(error.extra, list) else []
        message = "; ".join(f"{item.get('key', 'body')}: {item['message']}" for item in details)
        body = messages.Failure(message or error.detail, "/openapi.json describes the service.")
    headers = _HEADERS_BY_STATUS.get(error.status_code, error.headers)
    return Response(body, status_code=error.status_code, headers=headers)
