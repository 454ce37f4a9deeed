"""Parses a document that is a JSON object. It accepts all that the server accepts as JSON."""

from __future__ import annotations

import json
import re
from typing import TYPE_CHECKING

from ..errors import INVALID_PARAMETER_VALUE, InputError

if TYPE_CHECKING:
    from typing import Any

# PostgreSQL's limit for arrays.
MAX_DIMENSIONS = 6
_UNSTORABLE_CHARACTERS = re.compile("[\0\ud800-\udfff]")


def _strip_trailing_zeros(number: str) -> str:
    """Make 1.50 and 1.5 the same category, and likewise 2.0 and 2."""
    return (
        number.rstrip("0").rstrip(".") if number.replace(".", "").strip("-").isdigit() else number
    )


# Numbers stay text, so none overflows, and 7 is the same value as "7".
DECODER = json.JSONDecoder(parse_int=str, parse_float=_strip_trailing_zeros, parse_constant=str)


def parse_object(doc: str) -> dict[str, Any]:
    try:
        value = _decode_json(doc)
        # Text of a type such as citext arrives as a JSON string.
        value = _decode_json(value) if isinstance(value, str) else value
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise InputError(
            INVALID_PARAMETER_VALUE,
            "the model has fields, and the document is not a JSON object",
            "Pass a jsonb object or a whole row.",
        )
    return value


def _decode_json(doc: str) -> object:
    try:
        return DECODER.decode(doc)
    except RecursionError:
        return DECODER.decode(_limit_depth(doc))


def _limit_depth(doc: str) -> str:
    """Return the same JSON with null for each value that is nested too deeply to be read."""
    retained, depth = [], 0
    for lexeme in re.findall(r'"[^"\\]*(?:\\.[^"\\]*)*"|[^"\[\]{}]+|.', doc, re.DOTALL):
        depth += lexeme in "[{"
        if depth <= MAX_DIMENSIONS + 1:
            retained.append(lexeme)
        elif depth == MAX_DIMENSIONS + 2 and lexeme in "]}":
            retained.append("null")
        depth -= lexeme in "]}"
    return "".join(retained)


def make_storable(text: str) -> str:
    """Replace the characters that PostgreSQL's text cannot hold."""
    is_storable = text.isascii() and "\0" not in text
    return text if is_storable else _UNSTORABLE_CHARACTERS.sub("\ufffd", text)


def list_scalars(value: object, max_depth: int = MAX_DIMENSIONS) -> list[str]:
    """Return a value as text, or an array's elements. Nulls and objects are skipped."""
    if isinstance(value, str):
        return [make_storable(value)]
    if isinstance(value, bool):
        return ["true" if value else "false"]
    if isinstance(value, list) and max_depth:
        return [text for element in value for text in list_scalars(element, max_depth - 1)]
    return []
