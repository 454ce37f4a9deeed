"""Reads a document of any SQL type that a model accepts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..errors import PROGRAM_LIMIT_EXCEEDED, InputError, validate_condition
from ..storage.pages import SHARED_SCOPE
from .doc_types import TEXT_TYPES
from .texts import truncate_texts
from .tokenizers.spacing import MAX_TOKEN_LENGTH

if TYPE_CHECKING:
    from collections.abc import Callable

    from .fields import FieldReader
    from .texts import TextReader
    from .tokenizers import Tokenizer

MAX_DOC_BYTES = 16 * 1024 * 1024
# A character takes at most four bytes, so shorter documents need not be encoded to be measured.
_MAX_UNMEASURED_LENGTH = MAX_DOC_BYTES // 4
DEFAULT_MAX_LENGTH = 250_000
# Under a larger `max_length`, these bound the memory that one document takes.
_MAX_TOKENS, _MAX_DISTINCT_TOKENS = 2_500_000, 500_000


class DocumentReader:
    """Applies `text` to a text document, or `fields` to a row or a JSON object."""

    def __init__(self, text: TextReader, fields: FieldReader | None) -> None:
        self.text, self.tokenize = text, text.tokenize
        self.fields = fields
        self.limits_tokens = text.max_length > DEFAULT_MAX_LENGTH
        # `read` accepts any document up to this length.
        self.max_unchecked_length = (
            DEFAULT_MAX_LENGTH if self.limits_tokens else _MAX_UNMEASURED_LENGTH
        )
        # Set if the chain has the option `punctuation`.
        self.is_punctuation: Callable[[bytes], bool] | None = None
        if any(spec.get("punctuation") for spec in text.specs):
            from .punctuation import build_punctuation_test

            prefixes = [field.prefix for field in fields.fields if field.text] if fields else [b""]
            self.is_punctuation = build_punctuation_test(text.specs, prefixes)

    def get_tokenizer(self, doc_type: int) -> Tokenizer:
        """Return the function that gives the tokens of a `doc_type` document of a valid size."""
        fields = self.fields
        if fields:
            return lambda doc: fields.read(doc, doc_type)[1]
        return self.tokenize if doc_type in TEXT_TYPES else self._tokenize_json

    def read(self, doc: str, doc_type: int) -> tuple[str, list[bytes]]:
        """Return the document's scope and tokens, unless they are too many."""
        if not self.limits_tokens or len(doc) <= DEFAULT_MAX_LENGTH:
            return self.read_trained(doc, doc_type)
        if self._estimate_token_count(doc) <= _MAX_TOKENS:
            scope, tokens = self.read_trained(doc, doc_type)
            if len(set(tokens)) <= _MAX_DISTINCT_TOKENS:
                return scope, tokens
        raise InputError(
            PROGRAM_LIMIT_EXCEEDED,
            "the document has too many tokens",
            f"Rebuild the model with max_length => {DEFAULT_MAX_LENGTH}, to read only its start.",
        )

    def _estimate_token_count(self, doc: str) -> float:
        length = len(doc) if self.fields else min(len(doc), self.text.max_length)
        starts = range(0, length, DEFAULT_MAX_LENGTH)
        byte_count = sum([len(doc[i : min(i + starts.step, length)].encode()) for i in starts])
        types = [spec["type"] for spec in self.text.specs]
        # A character of an unspaced script has two more bytes, and gives two words.
        word_count = length / 5 + byte_count - length
        word_chain_length = len(types) - types.count("chars") - types.count("opening")
        return word_count * max(word_chain_length, 1) + length * types.count("chars")

    def read_trained(self, doc: str, doc_type: int) -> tuple[str, list[bytes]]:
        """Like `read`, for a document to untrain: release 0.1 trained any number of tokens."""
        if len(doc) > _MAX_UNMEASURED_LENGTH and len(doc.encode()) > MAX_DOC_BYTES:
            raise InputError(
                PROGRAM_LIMIT_EXCEEDED,
                "the document is larger than 16 MB",
                "Pass its beginning, such as left(doc, 1000000).",
            )
        if self.fields:
            return self.fields.read(doc, doc_type)
        if doc_type in TEXT_TYPES:
            return SHARED_SCOPE, self.tokenize(doc)
        return SHARED_SCOPE, self._tokenize_json(doc)

    def _tokenize_json(self, doc: str) -> list[bytes]:
        """Read a JSON string, as citext arrives, or a JSON array of tokens."""
        import json

        value = json.loads(doc)
        if isinstance(value, str):
            return self.tokenize(value)
        validate_condition(
            not any(isinstance(token, list) for token in value),
            "the array of tokens has several dimensions",
            "Pass a flat text[].",
        )
        tokens = [token[:MAX_TOKEN_LENGTH] for token in value if token]
        return list(map(str.encode, truncate_texts(tokens, self.text.max_length)))
