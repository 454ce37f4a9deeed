"""Describes how SQL reads a document: the tokenizers, the fields, and the keys of the tokens."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..errors import validate_condition
from ..features.display import build_token_formatter
from ..features.fields import MAX_CATEGORY_LENGTH
from ..features.tokenizers import get_tokenizer_factory
from ..features.tokenizers.chain import build_tokenizer, format_tokenizer_prefix, get_word_options
from ..features.tokenizers.characters import CONFUSABLES
from ..features.tokenizers.spacing import MAX_TOKEN_LENGTH
from .lookup_tables import describe_table

if TYPE_CHECKING:
    from typing import Any

    from ..settings.model_settings import Settings

    Row = dict[str, Any]

# Text cannot hold a token's prefix, so its key has one character instead: this one for the first.
FIRST_KEY_PREFIX = ord("!")
_MAX_PREFIX_COUNT = 0xD800 - FIRST_KEY_PREFIX
_LETTER, _LETTER_OR_DIGIT = r"[A-Za-z\u0080-\U0010FFFF]", r"[0-9A-Za-z\u0080-\U0010FFFF]"
_SPECIAL_PATTERN = rf"[$+#\u0080-\U0010FFFF]|[0-9A-Za-z]{{{MAX_TOKEN_LENGTH + 1}}}"


def validate_publishable(settings: Settings) -> None:
    fields = settings.reader.fields
    reasons = {
        "its regex tokenizer uses Python's syntax": "regex" in [s["type"] for s in settings.chain],
        "it has a scope field": settings.scope_kind == "scope",
        f"its format {settings.format} needs Python's parser": settings.format != "text",
        "its html field needs Python's parser": fields and "html" in fields.kinds.values(),
        "it has too many fields": len(list_prefixes(settings)) > _MAX_PREFIX_COUNT,
    }
    for reason, applies in reasons.items():
        validate_condition(
            not applies,
            f"the model cannot be published: {reason}",
            "Rebuild it without that, or score it in a database that has the engine.",
        )


def list_prefixes(settings: Settings) -> list[bytes]:
    """Return the token prefix of each tokenizer of each field, in the order of their keys."""
    fields = settings.reader.fields
    return [
        field_prefix + format_tokenizer_prefix(index)
        for field_prefix in ([field.prefix for field in fields.fields] if fields else [b""])
        for index in range(len(settings.chain))
    ]


def _format_character_class(text: str) -> str:
    return "[" + "".join([f"\\u{ord(each):04x}" for each in text]) + "]"


def _describe_tokenizer(spec: dict[str, Any]) -> Row:
    defaults = get_tokenizer_factory(spec["type"].replace("pairs", "ngrams")).__kwdefaults__ or {}
    described = {"type": spec["type"], "n": spec.get("n", defaults.get("n"))}
    if spec["type"] == "chars":
        white_space = "".join(filter(str.isspace, map(chr, range(0x3001))))
        return {**described, "white_space_pattern": _format_character_class(white_space)}
    options = get_word_options(spec)
    patterns = [_LETTER_OR_DIGIT + "+"]
    if options.symbols:
        patterns.append(rf"{_LETTER_OR_DIGIT}*{_LETTER}(?:\+\+|#(?!{_LETTER_OR_DIGIT}))")
    if options.standalone:
        patterns.append(_format_character_class(options.standalone.decode()))
    split = build_tokenizer({"type": "words", **options.as_dict()})
    stop_words = {token.decode() for word in spec.get("stop_words", ()) for token in split(word)}
    class_options = {**options.as_dict(), "lowercase": True}
    return {
        **described,
        **options.as_dict(),
        "pattern": "|".join(patterns),
        "min_length": spec.get("min_length", 1),
        "stop_words": dict.fromkeys(sorted(stop_words)),
        "classes": describe_table("_character_classes", **class_options),
        "confusables": ["".join(map(chr, side)) for side in zip(*CONFUSABLES.items())],
    }


def describe_reading(settings: Settings) -> Row:
    """Return the columns of `bayes._published_models` that tokenizing uses."""
    fields, format_token = settings.reader.fields, build_token_formatter(settings.tokenizer, "UTF8")
    chain = list(map(_describe_tokenizer, settings.chain))
    characters, number_bins = describe_table("_characters"), describe_table("_number_bins")
    tables = [characters, *[each["classes"] for each in chain if "classes" in each]]
    if fields and "number" in fields.kinds.values():
        tables.append(number_bins)
    for each in chain:
        each["classes"] = each.get("classes", {}).get("table_id")
        each.update(characters=characters["table_id"], max_token_length=MAX_TOKEN_LENGTH)
    first, special_pattern = chain[0], None
    if not fields and len(chain) == 1 and first["type"] == "words" and first["lowercase"]:
        is_filtered = first["punctuation"] or first["stop_words"] or first["min_length"] > 1
        special_pattern = None if is_filtered else _SPECIAL_PATTERN
    return {
        "chain": chain,
        "special_pattern": special_pattern,
        "max_length": settings.max_length,
        "first_key_prefix": FIRST_KEY_PREFIX,
        "token_prefixes": list(map(format_token, list_prefixes(settings))),
        "field_reading": fields
        and {
            "columns": list(fields.kinds),
            "fields": [{"name": name, "kind": fields.kinds[name]} for name in fields.names],
            "tenant": fields.scope_name,
            "is_exact": settings.exact_fields,
            "has_number_ranges": settings.has_number_ranges,
            "max_category_length": MAX_CATEGORY_LENGTH,
            "number_bins": number_bins["table_id"],
        },
        "tables": list({table["table_id"]: table for table in tables}.values()),
    }
