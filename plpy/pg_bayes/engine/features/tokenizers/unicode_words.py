"""Splits text that is not ASCII into words."""

from __future__ import annotations

from operator import add
from typing import TYPE_CHECKING

from . import characters
from .characters import CONFUSABLES, classify_character, fold_letter, normalize_text
from .spacing import MAX_TOKEN_LENGTH, MIN_OVERLONG_EXCESS, has_overlong_word

if TYPE_CHECKING:
    from .spacing import WordOptions

_UNSPACED_START, _UNSPACED_END = "\x02", "\x03"
_TEMPLATES = {
    characters.SEPARATOR: " ",
    characters.IGNORED: "",
    characters.LETTER: "{}",
    characters.UNSPACED: _UNSPACED_START + "{}" + _UNSPACED_END,
    characters.SYMBOL: " {} ",
    characters.PUNCTUATION: " {} ",
}
_ASCII = bytes(range(128))
_DELIMITERS_TO_SPACE = bytes.maketrans(b"\x02\x03", b"  ")
# All bytes but those that start a character from U+4000 to U+CFFF.
_NOT_HAN_OR_HANGUL = bytes([byte for byte in range(256) if not 0xE4 <= byte <= 0xEC])
# These reduce spaced text to its spaces, an a for each letter from A to Z, and a c for each Greek
# or Cyrillic one.
_SCRIPTS = bytes(
    [
        32 if byte <= 32 else 97 if bytes([byte]).isalpha() else 99 if 0xCD <= byte <= 0xD4 else 0
        for byte in range(256)
    ]
)
_OTHER_SCRIPTS = bytes([byte for byte in range(256) if not _SCRIPTS[byte]])
_MAX_CACHED_CHARACTERS = 20_000
# With more distinct characters to change, one `translate` is faster than a `replace` for each.
_MAX_REPLACEMENTS, _MIN_HAN_COUNT = 16, 8


class _CharacterMap(dict):  # type: ignore[type-arg]
    """A lazy table for `str.translate`, which spaces the characters beyond ASCII.

    It encloses a character of an unspaced script in _UNSPACED_START and _UNSPACED_END.
    """

    def __init__(self, options: WordOptions) -> None:
        super().__init__({byte: chr(byte) for byte in _ASCII})
        self.options = options
        self.unchanged: set[str] = set()
        # Keeps the delimiters, which `options.table` would space.
        self.table = options.table[:2] + b"\x02\x03" + options.table[4:]

    def __missing__(self, code_point: int) -> str:
        character = chr(code_point)
        template = _TEMPLATES[classify_character(character, self.options)]
        replacement = template.format(fold_letter(character, self.options))
        if len(self) < _MAX_CACHED_CHARACTERS:
            self[code_point] = replacement
            if replacement == character:
                self.unchanged.add(character)
        return replacement

    def space_text(self, text: str) -> bytes:
        """Return the spaced form of normalized text."""
        encoded = text.encode()
        if 2 in encoded or 3 in encoded:
            encoded = encoded.translate(_DELIMITERS_TO_SPACE)
            text = encoded.decode()
        others = encoded.translate(None, _ASCII)
        is_han = (
            len(others) > 3 * _MIN_HAN_COUNT
            and len(others.translate(None, _NOT_HAN_OR_HANGUL)) > _MIN_HAN_COUNT
        )
        changed = set() if is_han else set(others.decode()) - self.unchanged
        if is_han or len(changed) > _MAX_REPLACEMENTS:
            encoded = text.translate(self).encode()
        elif changed:
            for character in changed:
                text = text.replace(character, self[ord(character)])
            encoded = text.encode()
        return self.options.space_ascii(encoded, self.table)


_CHARACTER_MAPS: dict[object, _CharacterMap] = {}


def split_words(text: str, options: WordOptions) -> list[bytes]:
    character_map = _CHARACTER_MAPS.get(options.key)
    if character_map is None:
        character_map = _CHARACTER_MAPS[options.key] = _CharacterMap(options)
    spaced = character_map.space_text(normalize_text(text, options.lowercase))
    has_unspaced = 2 in spaced
    if has_unspaced:
        spaced = spaced.replace(b"\x03\x02", b"").replace(b"\x02", b" \x02").replace(b"\x03", b" ")
    if options.fold_confusables and not spaced.isascii() and _mixes_scripts(spaced):
        spaced = b" ".join(map(_fold_confusables, spaced.split()))
    if has_unspaced:
        return _split_unspaced(spaced.decode())
    words = spaced.split()
    if len(spaced) - 2 * len(words) < MIN_OVERLONG_EXCESS or not has_overlong_word(spaced):
        return words
    return [word.decode()[:MAX_TOKEN_LENGTH].encode() for word in words]


def _mixes_scripts(spaced: bytes) -> bool:
    scripts = spaced.translate(_SCRIPTS, _OTHER_SCRIPTS)
    return 99 in scripts and 97 in scripts and (b"ac" in scripts or b"ca" in scripts)


def _fold_confusables(word: bytes) -> bytes:
    return word.decode().translate(CONFUSABLES).encode() if _mixes_scripts(word) else word


def _split_unspaced(spaced: str) -> list[bytes]:
    tokens: list[bytes] = []
    for run in spaced.split():
        if run[0] == _UNSPACED_START:
            letters = list(map(str.encode, run[1:]))
            tokens += letters
            tokens += map(add, letters, letters[1:])
        else:
            tokens.append(run[:MAX_TOKEN_LENGTH].encode())
    return tokens
