"""Turns the fields of a row or a JSON object into tokens and a scope name."""

from __future__ import annotations

import json
from functools import partial
from operator import getitem
from typing import TYPE_CHECKING

from ..errors import INVALID_PARAMETER_VALUE, InputError
from ..storage.pages import SHARED_SCOPE
from ..storage.token_format import FIELD_TERMINATOR
from .doc_types import JSON_TYPES, TEXT_TYPES
from .json_objects import list_scalars, parse_object
from .numbers import tokenize_number
from .texts import TextReader
from .tokenizers.spacing import MAX_TOKEN_LENGTH

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .tokenizers import Tokenizer

    # A field's cache appears once for each value that it holds, so that one bound serves all of
    # a connection's models.
    ValueCache = list[dict[object, list[bytes]]]

FIELD_KINDS = ["text", "html", "category", "number", "scope", "tenant"]
# Documents of these types may omit a field. A document of any other type is a row.
_SCHEMALESS_TYPES = (*JSON_TYPES, *TEXT_TYPES)
_MAX_SCOPE_LENGTH = 200
_MAX_CACHED_VALUES = 10_000
# Composition shortens a text to a quarter at most.
MAX_CATEGORY_LENGTH = 4 * MAX_TOKEN_LENGTH


def _tokenize_category(value: str, is_normalized: bool) -> list[bytes]:
    if is_normalized and not value.isascii():
        from unicodedata import normalize

        value = normalize("NFC", value[:MAX_CATEGORY_LENGTH])
    return [value[:MAX_TOKEN_LENGTH].encode()]


class Field(dict):  # type: ignore[type-arg]
    """Maps one field's values to their tokens, and caches the short values.

    `reader` reads text, or else tokenizes each of at most `max_elements` categories or numbers.
    """

    def __init__(
        self, name: str, reader: TextReader | Tokenizer, max_elements: int, value_cache: ValueCache
    ) -> None:
        self.name = name
        self.prefix = name.encode() + FIELD_TERMINATOR
        self.text = reader if isinstance(reader, TextReader) else None
        self.tokenize = reader.tokenize if isinstance(reader, TextReader) else reader
        self.max_elements = max_elements
        self.value_cache = value_cache

    def list_elements(self, value: object) -> list[str]:
        return list_scalars(value)[: self.max_elements]

    def tokenize_value(self, value: object) -> list[bytes]:
        prefix, elements = self.prefix, self.list_elements(value)
        if self.text and len(elements) > 1:
            return [prefix + token for token in self.text.tokenize_texts(elements)]
        return [prefix + token for element in elements for token in self.tokenize(element)]

    def __missing__(self, value: object) -> list[bytes]:
        tokens = self.tokenize_value(value)
        if len(tokens) < 4 and len(str(value)) < 40:
            if len(self.value_cache) >= _MAX_CACHED_VALUES:
                while self.value_cache:
                    self.value_cache.pop().clear()
            self[value] = tokens
            self.value_cache.append(self)
        return tokens


class FieldReader:
    """Reads the fields that the JSON object `stored` maps to their kinds.

    With `is_exact`, a category is not normalized. Without `has_ranges`, a number is only its bin.
    """

    def __init__(
        self,
        stored: str,
        text: TextReader,
        is_exact: bool,
        has_ranges: bool,
        value_cache: ValueCache,
    ) -> None:
        self.kinds: dict[str, str] = json.loads(stored)
        readers: dict[str, TextReader | Tokenizer] = {
            "text": text,
            "category": partial(_tokenize_category, is_normalized=not is_exact),
            "number": partial(tokenize_number, with_wide_ranges=has_ranges),
        }
        if "html" in self.kinds.values():
            readers["html"] = TextReader(text.specs, "html", text.max_length)
        self.names = sorted(name for name, kind in self.kinds.items() if kind in readers)
        self.fields = [
            Field(name, readers[self.kinds[name]], text.max_length, value_cache)
            for name in self.names
        ]
        self.scope_name = next((name for name in self.kinds if name not in self.names), None)
        self.scope_kind = self.kinds[self.scope_name] if self.scope_name else ""

    def read(self, doc: str, doc_type: int) -> tuple[str, list[bytes]]:
        """Return the document's scope and tokens."""
        record = parse_object(doc)
        self.validate_columns(record, doc_type)
        scope = encode_scope(record.get(self.scope_name)) if self.scope_name else SHARED_SCOPE
        try:
            return scope, self._tokenize_record(record, getitem)
        except TypeError:
            # An array or an object is unhashable, so it cannot be looked up in the cache.
            return scope, self._tokenize_record(record, Field.tokenize_value)

    def _tokenize_record(
        self, record: dict[str, Any], get_tokens: Callable[[Field, Any], list[bytes]]
    ) -> list[bytes]:
        tokens: list[bytes] = []
        for field_tokens in map(get_tokens, self.fields, map(record.get, self.names)):
            tokens += field_tokens
        return tokens

    def validate_columns(self, record: dict[str, Any], doc_type: int) -> None:
        """Raise an InputError if `record` is a row that lacks the column of a field."""
        if doc_type not in _SCHEMALESS_TYPES and not self.kinds.keys() <= record.keys():
            missing = next(name for name in self.kinds if name not in record)
            raise InputError(
                INVALID_PARAMETER_VALUE,
                f'the row has no column "{missing}"',
                f"The model's fields are: {', '.join(self.kinds)}.",
            )


def encode_scope(value: object) -> str:
    """Return a scope name that is short and ASCII, so that it fits any encoding and the index."""
    if value is None:
        return SHARED_SCOPE
    text = value if isinstance(value, str) else json.dumps(_flatten_key(value), sort_keys=True)
    if len(text) > _MAX_SCOPE_LENGTH:
        from hashlib import sha256

        digest = sha256(text.encode("unicode_escape")).hexdigest()
        text = text[: _MAX_SCOPE_LENGTH - 60] + digest
    return "=" + text.encode("unicode_escape").decode()


def _flatten_key(value: object) -> object:
    """Return enough of a composite key to distinguish it from others."""
    if isinstance(value, dict):
        return {name: list_scalars(element) for name, element in value.items()}
    return list_scalars(value) if isinstance(value, list) else value


def decode_scope(scope: str) -> str | None:
    """Return the field value that a scope name encodes, or None for the shared scope."""
    return list_scalars(scope[1:].encode().decode("unicode_escape"))[0] if scope else None
