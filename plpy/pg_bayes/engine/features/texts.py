"""Reads the text of a document or a field: extracts it, truncates it, and tokenizes it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .tokenizers.chain import build_chain, build_tokenizer, select_word_options
from .tokenizers.spacing import MAX_TOKEN_LENGTH

if TYPE_CHECKING:
    from typing import Any

    from .tokenizers import Tokenizer


def truncate_texts(texts: list[str], max_length: int) -> list[str]:
    """Return the first `max_length` characters of all `texts` together."""
    if sum(map(len, texts)) <= max_length:
        return texts
    truncated = []
    for text in texts:
        truncated.append(text[:max_length])
        max_length -= len(text)
        if max_length <= 0:
            break
    return truncated


class TextReader:
    """Applies the chain `specs` to the first `max_length` characters of text in `text_format`."""

    def __init__(self, specs: list[dict[str, Any]], text_format: str, max_length: int) -> None:
        self.specs, self.text_format, self.max_length = specs, text_format, max_length
        self._tokenize_plain = tokenize_plain = build_chain(specs)
        self.tokenize: Tokenizer = lambda text: tokenize_plain(text[:max_length])
        if text_format != "text":
            self.tokenize = lambda text: self.tokenize_texts([text])
            options = {**select_word_options(specs[0]), "punctuation": False}
            self._split_subject = build_tokenizer({**options, "type": "words"})

    def extract_texts(self, sources: list[str]) -> tuple[list[str], list[bytes]]:
        """Return the plain texts of `sources`, and the tokens that their format adds."""
        if self.text_format == "text":
            return truncate_texts(sources, self.max_length), []
        from .formats import Content
        from .json_objects import make_storable

        module = __import__(f"formats.{self.text_format}_text", globals(), None, ["__name__"], 1)
        content = Content(self.max_length)
        for source in sources:
            if content.remaining_length and content.remaining_markup:
                module.extract_content(source, content)
        subject = self._split_subject(make_storable(content.subject))
        metadata = [*[f"subject:{word.decode()}" for word in subject], *content.metadata]
        tokens = [make_storable(token[:MAX_TOKEN_LENGTH]).encode() for token in metadata]
        return [make_storable("".join(content.parts))], tokens

    def tokenize_texts(self, sources: list[str]) -> list[bytes]:
        """Return the tokens of an array's elements, which share one `max_length`."""
        texts, metadata = self.extract_texts(sources)
        return [token for text in texts for token in self._tokenize_plain(text)] + metadata
