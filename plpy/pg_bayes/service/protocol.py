"""Limits the size of HTTP headers, which uvicorn's fast parser would buffer without bound."""

import msgspec
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from .messages import Failure

MAX_HEADER_BYTES = 65_536
_LINGER_SECONDS = 2


class HeaderLimitProtocol(HttpToolsProtocol):
    """Responds with 431 once a request line and headers, or trailers, pass `MAX_HEADER_BYTES`."""

    # Received since the parser last completed the headers or delivered a part of the body.
    _buffered_bytes = 0

    def data_received(self, data: bytes | memoryview) -> None:
        while data and self._buffered_bytes < MAX_HEADER_BYTES and not self.transport.is_closing():
            chunk = data[: MAX_HEADER_BYTES - self._buffered_bytes]
            data = data[len(chunk) :]
            self._buffered_bytes += len(chunk)
            super().data_received(chunk)
            if self._buffered_bytes == MAX_HEADER_BYTES:
                self._reject_request()

    def on_headers_complete(self) -> None:
        self._buffered_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._buffered_bytes = 0
        super().on_body(body)

    def _reject_request(self) -> None:
        message = f"the request's headers have more than {MAX_HEADER_BYTES:,} bytes"
        body = msgspec.json.encode(Failure(message, "Send the document in the body."))
        headers = b"content-type: application/json\r\nconnection: close\r\ncontent-length: %d\r\n"
        self.transport.write(STATUS_LINE[431] + headers % len(body) + b"\r\n" + body)
        # Closing with unread input resets the connection, and the client would lose the response.
        # So further input is discarded for a short time.
        self.loop.call_later(_LINGER_SECONDS, self.transport.close)
