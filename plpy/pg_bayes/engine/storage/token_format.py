"""The prefix that records which field and which tokenizer produced a token.

A token is `[field F8] [tokenizer_index F9] text`. UTF-8 contains neither byte. The first tokenizer
of a chain has no index.
"""

from __future__ import annotations

FIELD_TERMINATOR, TOKENIZER_TERMINATOR = b"\xf8", b"\xf9"
# Replaces the text in the internal token that counts the documents that have a field.
FIELD_PRESENCE_SUFFIX = b"\xfa"
MARKER_PREFIX = b"\xfb"


def get_field_prefix(token: bytes) -> bytes:
    return token[: token.find(FIELD_TERMINATOR) + 1]


def get_token_prefix(token: bytes) -> bytes:
    """Return the field prefix together with the tokenizer index."""
    return token[: token.find(TOKENIZER_TERMINATOR) + 1 or token.find(FIELD_TERMINATOR) + 1]


def get_tokenizer_index(token: bytes) -> int:
    end = token.find(TOKENIZER_TERMINATOR)
    return int(token[token.find(FIELD_TERMINATOR) + 1 : end]) if end > 0 else 0


def get_token_text(token: bytes) -> str:
    return token[len(get_token_prefix(token)) :].decode()


def format_marker(digest: int) -> bytes:
    """Return the token that marks a document as one that the margin layer was fitted on."""
    return b"%b%010x" % (MARKER_PREFIX, digest >> 8 & 0xFFFFFFFFFF)
