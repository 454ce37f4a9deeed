"""Converts ASCII characters to the *spaced* form of a text, in which spaces separate the tokens.

This module imports nothing, so that a connection's first call is fast.
"""

from __future__ import annotations

MAX_TOKEN_LENGTH = 100
ASCII_PUNCTUATION = b"!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"

_NON_SPACE_TO_X = b"x" * 32 + b" " + b"x" * 223
_OVERLONG_WORD = b"x" * (MAX_TOKEN_LENGTH + 1)
# Each word takes at least a letter and a space. If fewer characters than this remain, no word is
# overlong, and the search for one is skipped.
MIN_OVERLONG_EXCESS = MAX_TOKEN_LENGTH - 1
# UTF-8 has neither byte, so they can stand for the + and # of a suffix while the others are spaced.
_SUFFIX_PLUS, _SUFFIX_HASH = b"\xfe", b"\xff"
# In spaced text, a byte beyond ASCII that precedes a + or # ends a letter.
_LETTER_BYTES = {*range(65, 91), *range(97, 123), *range(128, 192)}


class WordOptions:
    """The options of `words` that decide where tokens start and end, and how they are spelled."""

    def __init__(
        self,
        *,
        lowercase: bool = True,
        symbols: bool = True,
        punctuation: bool = False,
        fold_accents: bool = True,
        fold_confusables: bool = True,
    ) -> None:
        self.lowercase, self.symbols, self.punctuation = lowercase, symbols, punctuation
        self.fold_accents, self.fold_confusables = fold_accents, fold_confusables
        self.key = lowercase, symbols, punctuation, fold_accents, fold_confusables
        # The ASCII characters that are tokens by themselves.
        self.standalone = ASCII_PUNCTUATION if punctuation else b"$" * symbols
        self._not_standalone = bytes(range(256)).translate(None, self.standalone)
        retained = bytes(range(128)).translate(None, self.standalone)
        separators = bytes([byte for byte in retained if not bytes([byte]).isalnum()])
        table = bytes.maketrans(
            separators + _SUFFIX_PLUS + _SUFFIX_HASH, b" " * len(separators) + b"+#"
        )
        # Maps each ASCII separator to a space.
        self.table = table.lower() if lowercase else table

    def as_dict(self) -> dict[str, bool]:
        return {name: getattr(self, name) for name in WORD_OPTIONS}

    def space_ascii(self, text: bytes, table: bytes) -> bytes:
        """Return `text` with its ASCII characters spaced. `table` is `self.table`, or a variant."""
        if self.symbols:
            if 43 in text:
                text = _mark_suffixes(text, b"++", _SUFFIX_PLUS * 2)
            if 35 in text:
                text = _mark_suffixes(text, b"#", _SUFFIX_HASH)
        if self.punctuation:
            for byte in set(text.translate(None, self._not_standalone)):
                text = text.replace(b"%c" % byte, b" %c " % byte)
        elif self.symbols:
            text = text.replace(b"$", b" $ ")
        return text.translate(table)


WORD_OPTIONS = list(WordOptions.__init__.__kwdefaults__ or ())


def _mark_suffixes(text: bytes, suffix: bytes, marker: bytes) -> bytes:
    """Replace `suffix` with `marker` where it follows a letter. A # must also end the word."""
    parts: list[bytes] = []
    # Searching for one byte is many times faster than searching for two.
    first_byte, start = suffix[0], 0
    index = text.find(first_byte, 1)
    while index > 0:
        end = index + 1
        if text[index - 1] in _LETTER_BYTES and text.startswith(suffix, index):
            end = index + len(suffix)
            following = text[end : end + 1] if suffix == b"#" else b""
            if not (following.isalnum() or following >= b"\x80"):
                parts += text[start:index], marker, b" "
                start = end
        index = text.find(first_byte, end)
    return b"".join([*parts, text[start:]]) if parts else text


def has_overlong_word(spaced: bytes) -> bool:
    return spaced.translate(_NON_SPACE_TO_X).find(_OVERLONG_WORD) >= 0
