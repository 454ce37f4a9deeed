"""Validates the setting `tokenizer`: a type's name, an object with options, or an array of them."""

from __future__ import annotations

import json
import re
from inspect import CO_VARKEYWORDS
from typing import TYPE_CHECKING

from ..errors import INVALID_PARAMETER_VALUE, InputError, validate_choice, validate_condition
from ..features.tokenizers import TOKENIZERS, get_tokenizer_factory
from ..features.tokenizers.spacing import WORD_OPTIONS

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MAX_CHAIN_LENGTH = 16


def _is_storable_text(value: object) -> bool:
    """JSON can encode characters that the server cannot store."""
    return isinstance(value, str) and not re.search("[\0\ud800-\udfff]", value)


# For each option: a description of its valid values, and the check.
_OPTIONS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "min_length": ("an integer from 1 to 100", lambda n: type(n) is int and 1 <= n <= 100),
    "n": ("an integer from 1 to 10", lambda n: type(n) is int and 1 <= n <= 10),
    "share": ("a number from 0 to 100", lambda n: type(n) in (int, float) and 0 <= n <= 100),
    **dict.fromkeys(WORD_OPTIONS, ("true or false", lambda flag: isinstance(flag, bool))),
    "pattern": ("a Python regular expression", lambda text: _is_storable_text(text) and text != ""),
    "stop_words": (
        "an array of strings",
        lambda words: isinstance(words, list) and all(map(_is_storable_text, words)),
    ),
}


def list_options(tokenizer_type: str) -> list[str]:
    """Return a type's options. A factory with `**word_options` also takes those of `words`."""
    factory = get_tokenizer_factory(tokenizer_type)
    inherited = []
    if factory.__code__.co_flags & CO_VARKEYWORDS:
        inherited = WORD_OPTIONS if tokenizer_type == "words" else list_options("words")
    return [*(factory.__kwdefaults__ or ()), *inherited]


def validate_chain(setting: object, shares: list[float] | None = None) -> object:
    """Return the setting in its stored form, with `shares` applied if they are given."""
    items = setting if isinstance(setting, list) else [setting]
    validate_condition(
        0 < len(items) <= MAX_CHAIN_LENGTH,
        f"a chain must have 1 to {MAX_CHAIN_LENGTH} tokenizers",
        'Pass one such as ["words", "pairs"].',
    )
    specs = [dict(item) if isinstance(item, dict) else {"type": item} for item in items]
    if shares is not None:
        validate_condition(
            len(shares) == len(specs),
            f"shares has {len(shares)} numbers, and the chain has {len(specs)} tokenizers",
            "Pass one number for each. The view bayes.models shows the chain.",
        )
        specs = [{**spec, "share": share} for spec, share in zip(specs, shares)]
    validated = list(map(_validate_spec, specs))
    return validated if len(validated) > 1 else validated[0]


def _validate_spec(spec: dict[str, Any]) -> object:
    name = spec.pop("type", "words")
    validate_choice("tokenizer", name, list(TOKENIZERS))
    for option, value in spec.items():
        validate_choice(f"{name} option", option, [*list_options(name), "share"])
        expected, is_valid = _OPTIONS[option]
        message = f"{option} cannot be {json.dumps(value)}"
        validate_condition(is_valid(value), message, f"It must be {expected}.")
    if name == "regex":
        _validate_pattern(spec.get("pattern"))
    if spec.get("share") == 1:
        del spec["share"]
    return {"type": name, **spec} if spec else name


def _validate_pattern(pattern: str | None) -> None:
    hint = 'Pass a Python regular expression, as in {"type": "regex", "pattern": "[a-z]+"}.'
    validate_condition(pattern, "the regex tokenizer needs a pattern", hint)
    try:
        re.compile(pattern or "")
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        message = f"the pattern does not compile: {error}"
        raise InputError(INVALID_PARAMETER_VALUE, message, hint) from None


def parse_json_setting(text: str, name: str) -> Any:
    try:
        value = json.loads(text)
        # Python accepts NULs and lone surrogates, which PostgreSQL can neither store nor display.
        if b"\\u0000" in json.dumps(value, ensure_ascii=False).encode().replace(b"\\\\", b""):
            raise ValueError("it has a NUL character")
        return value
    except (ValueError, RecursionError) as error:
        raise InputError(
            INVALID_PARAMETER_VALUE,
            f"the {name} is not valid JSON: {error}",
            'A tokenizer is a name, or an object such as {"type": "words", "min_length": 2}.',
        ) from None
