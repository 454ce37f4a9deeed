"""Character n-grams, across words. An underscore replaces white space, and pads both ends."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .characters import normalize_text

if TYPE_CHECKING:
    from . import Tokenizer


def pad_text(text: str, n: int) -> str:
    """Return the normalized text whose substrings of length `n` are the tokens."""
    joined, padding = "_".join(normalize_text(text, True).split()), "_" * (n - 1)
    return padding + joined + padding if joined else ""


def build_chars_tokenizer(*, n: int = 3) -> Tokenizer:
    def tokenize(text: str) -> list[bytes]:
        padded = pad_text(text, n)
        return [padded[start : start + n].encode() for start in range(len(padded) - n + 1)]

    return tokenize
