"""Formats tokens for users."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..storage.token_format import get_field_prefix, get_token_text, get_tokenizer_index
from .tokenizers.chain import parse_chain

if TYPE_CHECKING:
    from collections.abc import Callable


def build_token_formatter(tokenizer: str, encoding: str) -> Callable[[bytes], str]:
    """Return a function that formats a token as `field:tokenizer:text`, omitting empty prefixes.

    `tokenizer` is the stored setting, and `encoding` is the database's.
    """
    types = [spec["type"] for spec in parse_chain(tokenizer)][1:]
    prefixes = [""] + [
        f"{name}#{number}:" if types.count(name) > 1 else f"{name}:"
        for number, name in enumerate(types, 2)
    ]

    def format_token(token: bytes) -> str:
        field = get_field_prefix(token)[:-1].decode()
        text = prefixes[get_tokenizer_index(token)] + get_token_text(token)
        return escape_for_encoding(f"{field}:{text}" if field else text, encoding)

    return format_token


def escape_for_encoding(text: str, encoding: str) -> str:
    """Escape the characters that `encoding` lacks. Case folding makes one from µ in LATIN1."""
    if text.isascii():
        return text
    codecs = {"SQL_ASCII": "utf8", "KOI8R": "koi8_r", "KOI8U": "koi8_u", "EUC_TW": "big5"}
    codec = codecs.get(encoding, encoding.replace("WIN", "cp"))
    return text.encode(codec, "backslashreplace").decode(codec)
