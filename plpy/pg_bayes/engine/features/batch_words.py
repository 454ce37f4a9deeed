"""Finds the words of many texts at once, as `tokenizers/words.py` does for one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..arrays import expand_ranges, np
from ..storage.token_hashes import get_code_points
from .tokenizers import characters
from .tokenizers.characters import IGNORED, LETTER, PUNCTUATION, SYMBOL, UNSPACED, normalize_text
from .tokenizers.spacing import ASCII_PUNCTUATION, MAX_TOKEN_LENGTH

if TYPE_CHECKING:
    from collections.abc import Callable

    from ..arrays import Array
    from .tokenizers.spacing import WordOptions

# A table's entry has a code point below this bit, and a class or a flag from it on.
_CLASS_SHIFT = 24
_CODE_POINT_MASK = (1 << _CLASS_SHIFT) - 1
# The flags of the table for normalization. A complex character does not normalize to one by itself.
_SIMPLE, _COMPLEX = 1, 2
_CONFUSABLES = np.arange(max(characters.CONFUSABLES) + 1, dtype=np.uint32)
_CONFUSABLES[list(characters.CONFUSABLES)] = list(characters.CONFUSABLES.values())
_FIRST_CONFUSABLE = min(characters.CONFUSABLES)


class _CharacterTable:
    """A lazy table of the code point and the non-zero class that `describe` gives a character."""

    def __init__(self, describe: Callable[[str], tuple[str, int]]) -> None:
        self.describe = describe
        self.entries = np.zeros(0x110000, np.uint32)

    def look_up(self, code_points: Array) -> tuple[Array, Array]:
        entries = self.entries.take(code_points)
        if not entries.min():
            for code_point in set(code_points[entries == 0].tolist()):
                character, kind = self.describe(chr(code_point))
                self.entries[code_point] = ord(character) | kind << _CLASS_SHIFT
            entries = self.entries.take(code_points)
        return entries & _CODE_POINT_MASK, (entries >> _CLASS_SHIFT).astype(np.uint8)


def _join_texts(texts: list[str]) -> str:
    """A NUL, which no text contains, precedes each text. Two more end the last."""
    return "\0".join(["", *texts, "\0"])


def _find_runs(is_member: Array) -> tuple[Array, Array]:
    edges = np.flatnonzero(is_member[1:] != is_member[:-1]) + 1
    return edges[::2], edges[1::2]


class WordFinder:
    def __init__(self, options: WordOptions) -> None:
        self.options = options
        self._normalization = _CharacterTable(self._describe_normalization)
        self._classes = _CharacterTable(
            lambda each: (
                characters.fold_letter(each, options),
                characters.classify_character(each, options),
            )
        )
        marks = ASCII_PUNCTUATION.translate(None, b"$" * options.symbols)
        self._is_ascii_punctuation = np.isin(np.arange(256), list(marks))

    def _describe_normalization(self, character: str) -> tuple[str, int]:
        normalized = normalize_text(character, self.options.lowercase)
        if len(normalized) > 1 or characters.depends_on_context(character):
            return character, _COMPLEX
        return normalized, _SIMPLE

    def find_words(self, texts: list[str]) -> tuple[Array, Array, Array, Array | None]:
        """Return the texts' code points, and the start and length of each word, in token order.

        With the option `punctuation`, the last item says which words are punctuation marks.
        """
        joined, options = _join_texts(texts), self.options
        if not joined.isascii():
            return self._find_unicode_words(self._normalize(texts, joined))
        spaced = options.space_ascii(joined.encode(), b"\0" + options.table[1:])
        code_points = np.frombuffer(spaced, np.uint8)
        starts, ends = _find_runs(code_points > ord(" "))
        is_mark = self._is_ascii_punctuation[code_points[starts]] if options.punctuation else None
        return code_points, starts, np.minimum(ends - starts, MAX_TOKEN_LENGTH), is_mark

    def _normalize(self, texts: list[str], joined: str) -> Array:
        """Normalize by table, apart from the texts that have a complex character."""
        code_points, flags = self._normalization.look_up(get_code_points(joined))
        positions = np.flatnonzero(flags == _COMPLEX)
        if not len(positions):
            return code_points
        separators = np.flatnonzero(code_points == 0)
        is_complex = np.zeros(len(separators), bool)
        is_complex[np.searchsorted(separators, positions) - 1] = True
        texts = texts.copy()
        for index in np.flatnonzero(is_complex).tolist():
            texts[index] = normalize_text(texts[index], self.options.lowercase)
        code_points = get_code_points(_join_texts(texts))
        lengths = np.diff(np.flatnonzero(code_points == 0), append=len(code_points))
        by_table = self._normalization.look_up(code_points)[0]
        return np.where(np.repeat(is_complex, lengths), code_points, by_table)

    def _find_unicode_words(self, normalized: Array) -> tuple[Array, Array, Array, Array | None]:
        code_points, classes = self._classes.look_up(normalized)
        if (is_ignored := classes == IGNORED).any():
            code_points, classes = code_points[~is_ignored], classes[~is_ignored]
        starts, ends = _find_runs(classes == LETTER)
        if self.options.symbols:
            ends = _attach_suffixes(code_points, classes, ends)
        if self.options.fold_confusables:
            _fold_confusables(code_points, starts, ends)
        lengths = np.minimum(ends - starts, MAX_TOKEN_LENGTH)
        singles = np.flatnonzero(classes >= SYMBOL)
        run_starts, run_ends = _find_runs(classes == UNSPACED)
        if len(singles) or len(run_starts):
            # A series is one word or symbol, or an unspaced run's characters, or its pairs.
            firsts = np.concatenate([starts, singles, run_starts, run_starts])
            run_lengths, run_count = run_ends - run_starts, len(run_starts)
            ones = np.ones(len(starts) + len(singles), np.int64)
            sizes = np.concatenate([ones, run_lengths, run_lengths - 1])
            widths = np.append(lengths, np.repeat([1, 2], [len(singles) + run_count, run_count]))
            order = np.argsort(firsts, kind="stable")
            starts = expand_ranges(firsts[order], sizes[order])
            lengths = np.repeat(widths[order], sizes[order])
        is_mark = classes[starts] == PUNCTUATION if self.options.punctuation else None
        return code_points, starts, lengths, is_mark


def _attach_suffixes(code_points: Array, classes: Array, ends: Array) -> Array:
    """Return the words' `ends` after any ++ or #, whose `classes` are set to LETTER."""
    following = code_points.take(ends)
    words = np.flatnonzero((following == ord("+")) | (following == ord("#")))
    words = words[code_points[ends[words] - 1] > ord("9")]
    positions, is_plus = ends[words], following[words] == ord("+")
    is_suffix = np.where(
        is_plus, code_points[positions + 1] == ord("+"), classes[positions + 1] != LETTER
    )
    ends = ends.copy()
    ends[words[is_suffix]] += 1 + is_plus[is_suffix]
    classes[positions[is_suffix]] = classes[positions[is_suffix & is_plus] + 1] = LETTER
    return ends


def _fold_confusables(code_points: Array, starts: Array, ends: Array) -> None:
    if not ((code_points >= _FIRST_CONFUSABLE) & (code_points < len(_CONFUSABLES))).any():
        return
    latin = np.flatnonzero(((code_points | 32) >= ord("a")) & ((code_points | 32) <= ord("z")))
    words = np.unique(np.searchsorted(starts, latin, "right") - 1)
    positions = expand_ranges(starts[words], (ends - starts)[words])
    positions = positions[code_points[positions] < len(_CONFUSABLES)]
    code_points[positions] = _CONFUSABLES[code_points[positions]]
