"""The text parts of an RFC 5322 message, with its subject, sender, links and attachment types."""

from __future__ import annotations

import codecs
import quopri
import re
from contextlib import suppress
from email.errors import MessageError
from email.header import decode_header
from email.message import Message
from email.parser import Parser
from email.utils import parseaddr
from typing import TYPE_CHECKING

from . import html_text

if TYPE_CHECKING:
    from typing import Any

    from . import Content

# Bounds on the parser's work.
_MAX_LINES, _MAX_PARTS, _MAX_DEPTH, _MAX_HEADER_LENGTH = 150_000, 1000, 10, 2000
# The first five are read. Any of them shows that a document is a message, and not just a body.
_HEADERS = {
    *("from", "subject", "content-type", "content-transfer-encoding", "content-disposition"),
    *("to", "date", "received", "message-id", "mime-version"),
}
# Python's own codecs, some of which take quadratic time.
_NON_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined")
_URL = re.compile(r"https?://[\w.:@%-]*\w", re.IGNORECASE)


class _LimitReachedError(Exception):
    pass


class _Part(Message):
    """Appends itself to `parts`, so that they survive a parse that is stopped."""

    def __init__(self, parts: list[_Part], **options: Any) -> None:
        super().__init__(**options)
        self.depth = 0
        parts.append(self)
        if len(parts) > _MAX_PARTS:
            raise _LimitReachedError

    def attach(self, payload: Any) -> None:
        payload.depth = self.depth + 1
        super().attach(payload)

    def set_raw(self, name: str, value: str) -> None:
        if name.lower() in _HEADERS and name not in self:
            super().set_raw(name, value[:_MAX_HEADER_LENGTH])

    def get_content_type(self) -> str:
        """Past _MAX_DEPTH, a container's source is read as text."""
        content_type = super().get_content_type()
        is_container = content_type.startswith(("multipart/", "message/"))
        return "text/plain" if is_container and self.depth >= _MAX_DEPTH else content_type

    def get_param(self, param: str, *arguments: Any, **options: Any) -> Any:
        """The standard library raises several kinds of error for a malformed RFC 2231 value."""
        try:
            value = super().get_param(param, *arguments, **options)
        except (TypeError, ValueError, LookupError):
            return arguments[0] if arguments else None
        return value[2] if isinstance(value, tuple) else value


def _decode_bytes(data: bytes, charset: str | None) -> str:
    """Read `data` as UTF-8 if `charset` is missing or unknown."""
    with suppress(LookupError, ValueError):
        if charset and codecs.lookup(charset).name not in (*_NON_CHARSETS, "ascii"):
            return data.decode(charset, "replace")
    return data.decode("utf-8", "replace")


def _decode_subject(header: str) -> str:
    try:
        pieces = decode_header(header)
    except (MessageError, ValueError):
        return header
    # Beside an encoded word, `decode_header` returns the other text in this codec.
    return "".join(
        text
        if isinstance(text, str)
        else _decode_bytes(text, charset)
        if charset
        else text.decode("raw-unicode-escape", "replace")
        for text, charset in pieces
    )


def _decode_body(part: Message) -> str:
    source: Any = part.get_payload() or ""
    encoding = part.get("content-transfer-encoding", "").strip().lower()
    if encoding == "base64":
        part.replace_header("content-transfer-encoding", encoding)
        data: Any = part.get_payload(decode=True) or b""
    elif encoding == "quoted-printable":
        data = quopri.decodestring(source.encode())
    elif source.isascii():
        data = source.encode()
    else:
        # The database has decoded it already.
        return str(source)
    return _decode_bytes(data, part.get_content_charset())


def _parse_parts(source: str) -> list[_Part]:
    if source.count("\n") + source.count("\r") > _MAX_LINES:
        source = "\n".join(re.split(r"\r\n?|\n", source, maxsplit=_MAX_LINES)[:_MAX_LINES])
    parts: list[_Part] = []
    with suppress(_LimitReachedError):
        Parser(lambda **options: _Part(parts, **options)).parsestr(source)
    # The parser first creates an empty message, to test the factory.
    return parts[1:]


def _add_plain_text(text: str, content: Content) -> None:
    text = text[: content.remaining_length]
    content.add_text(text)
    for url in _URL.findall(text):
        html_text.add_link(content, url)


def extract_content(source: str, content: Content) -> None:
    parts = _parse_parts(source.lstrip("\ufeff\r\n"))
    if not parts[0].keys():
        _add_plain_text(source, content)
        return
    content.subject = _decode_subject(parts[0].get("subject", ""))
    with suppress(RecursionError):
        _, separator, domain = parseaddr(parts[0].get("from", "")[:300])[1].rpartition("@")
        content.add_metadata("from", separator and domain)
    for part in parts:
        if part.is_multipart():
            continue
        is_text = part.get_content_maintype() in ("text", "multipart")
        if not is_text or part.get_content_disposition() == "attachment":
            content.add_metadata("attachment", "".join(part.get_content_type().split()))
        elif content.remaining_length:
            is_html = part.get_content_subtype() == "html"
            (html_text.extract_content if is_html else _add_plain_text)(_decode_body(part), content)
            content.add_text("\n")
