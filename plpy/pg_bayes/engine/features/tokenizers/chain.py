"""Builds the tokenizer that the setting `tokenizer` describes: one type, or a chain of several."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...storage.token_format import TOKENIZER_TERMINATOR
from ...stored_json import parse_json
from . import TOKENIZERS, get_tokenizer_factory
from .spacing import WORD_OPTIONS, WordOptions

if TYPE_CHECKING:
    from typing import Any

    from . import Tokenizer


def parse_chain(stored: str) -> list[dict[str, Any]]:
    """Return each tokenizer of the setting as a dict with its `type` and options."""
    if stored in TOKENIZERS:
        return [{"type": stored}]
    setting = parse_json(stored)
    specs = setting if isinstance(setting, list) else [setting]
    return [{"type": spec} if isinstance(spec, str) else spec for spec in specs]


def format_tokenizer_prefix(tokenizer_index: int) -> bytes:
    return b"%d%b" % (tokenizer_index, TOKENIZER_TERMINATOR) if tokenizer_index else b""


def select_word_options(spec: dict[str, Any]) -> dict[str, Any]:
    """Return the options in `spec` that it takes from `words`."""
    return {
        name: spec[name] for name in ("min_length", "stop_words", *WORD_OPTIONS) if name in spec
    }


def get_word_options(spec: dict[str, Any]) -> WordOptions:
    return WordOptions(**{name: spec[name] for name in WORD_OPTIONS if name in spec})


def build_tokenizer(spec: dict[str, Any]) -> Tokenizer:
    options = {name: value for name, value in spec.items() if name not in ("type", "share")}
    return get_tokenizer_factory(spec["type"])(**options)


def build_chain(specs: list[dict[str, Any]]) -> Tokenizer:
    first, *others = map(build_tokenizer, specs)
    prefixed = [(format_tokenizer_prefix(index), other) for index, other in enumerate(others, 1)]

    def tokenize_chain(text: str) -> list[bytes]:
        tokens = first(text)
        for prefix, tokenize in prefixed:
            tokens += [prefix + token for token in tokenize(text)]
        return tokens

    return tokenize_chain if others else first
