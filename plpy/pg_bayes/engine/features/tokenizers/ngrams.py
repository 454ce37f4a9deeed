"""Sequences of several words. Each factory also takes the options of `words`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .spacing import MAX_TOKEN_LENGTH
from .words import build_words_tokenizer

if TYPE_CHECKING:
    from typing import Any

    from . import Tokenizer


def _truncate_tokens(tokens: list[bytes]) -> list[bytes]:
    if max(map(len, tokens), default=0) <= MAX_TOKEN_LENGTH:
        return tokens
    return [token.decode()[:MAX_TOKEN_LENGTH].encode() for token in tokens]


def build_ngrams_tokenizer(*, n: int = 2, **word_options: Any) -> Tokenizer:
    split_words = build_words_tokenizer(**word_options)

    def tokenize(text: str) -> list[bytes]:
        words = split_words(text)
        return _truncate_tokens(list(map(b" ".join, zip(*[words[start:] for start in range(n)]))))

    return tokenize


def build_pairs_tokenizer(**word_options: Any) -> Tokenizer:
    return build_ngrams_tokenizer(**word_options)


def build_opening_tokenizer(*, n: int = 3, **word_options: Any) -> Tokenizer:
    """The tokens are the first word, the first two words, and so on up to `n`."""
    split_words = build_words_tokenizer(**word_options)

    def tokenize(text: str) -> list[bytes]:
        words = split_words(text)[:n]
        return _truncate_tokens([b" ".join(words[: end + 1]) for end in range(len(words))])

    return tokenize
