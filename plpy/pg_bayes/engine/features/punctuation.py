"""Recognizes the tokens that have only punctuation marks, which cannot decide a label alone."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..storage.token_format import get_token_prefix
from .tokenizers.chain import format_tokenizer_prefix, get_word_options
from .tokenizers.spacing import ASCII_PUNCTUATION

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def build_punctuation_test(
    specs: list[dict[str, Any]], field_prefixes: list[bytes]
) -> Callable[[bytes], bool]:
    """`field_prefixes` are those of the fields that the chain `specs` tokenizes."""
    options_by_prefix = {
        field_prefix + format_tokenizer_prefix(index): get_word_options(spec)
        for field_prefix in field_prefixes
        for index, spec in enumerate(specs)
        if spec.get("punctuation")
    }

    def is_punctuation(token: bytes) -> bool:
        prefix = get_token_prefix(token)
        options, text = options_by_prefix.get(prefix), token[len(prefix) :]
        others = text.translate(None, ASCII_PUNCTUATION + b" ")
        if options is None or (others and others.isascii()) or (options.symbols and b"$" in text):
            return False
        if not others:
            return True
        from .tokenizers.characters import PUNCTUATION, classify_character

        return all(classify_character(each, options) == PUNCTUATION for each in others.decode())

    return is_punctuation
