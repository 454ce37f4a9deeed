"""Words: sequences of letters, combining marks and digits. Symbols and punctuation stand alone."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .spacing import MAX_TOKEN_LENGTH, MIN_OVERLONG_EXCESS, WordOptions, has_overlong_word

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from . import Tokenizer


def build_words_tokenizer(
    *, min_length: int = 1, stop_words: Sequence[str] = (), **options: bool
) -> Tokenizer:
    """`options` are those of WordOptions."""
    split = _build_splitter(WordOptions(**options))
    if min_length == 1 and not stop_words:
        return split
    excluded = {token for word in stop_words for token in split(word)}
    return lambda text: [
        word for word in split(text) if word not in excluded and len(word.decode()) >= min_length
    ]


def _build_splitter(options: WordOptions) -> Tokenizer:
    table, punctuation = options.table, options.punctuation
    split_unicode: Callable[[str, WordOptions], list[bytes]] | None = None

    def split(text: str) -> list[bytes]:
        nonlocal split_unicode
        if text.isascii():
            if "$" in text or "+" in text or "#" in text or punctuation:
                spaced = options.space_ascii(text.encode(), table)
            else:
                spaced = text.encode().translate(table)
            words = spaced.split()
            if len(spaced) - 2 * len(words) < MIN_OVERLONG_EXCESS or not has_overlong_word(spaced):
                return words
            return [word[:MAX_TOKEN_LENGTH] for word in words]
        if split_unicode is None:
            from .unicode_words import split_words

            split_unicode = split_words
        return split_unicode(text, options)

    return split
