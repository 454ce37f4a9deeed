"""Normalizes and classifies characters, for the row path, the batch path and published models."""

from __future__ import annotations

from itertools import groupby
from typing import TYPE_CHECKING
from unicodedata import category, combining, lookup, name, normalize

from ...errors import PROGRAM_LIMIT_EXCEEDED, InputError
from .spacing import ASCII_PUNCTUATION, WordOptions

if TYPE_CHECKING:
    Ranges = tuple[tuple[int, int], ...]

# A character's class. A symbol and a punctuation mark are tokens by themselves.
SEPARATOR, IGNORED, LETTER, UNSPACED, SYMBOL, PUNCTUATION = range(1, 7)

# Scripts that put no space between words, and Korean, whose words carry their particles.
_UNSPACED = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1100, 0x11FF),  # Hangul letters
    (0x1780, 0x17FF),  # Khmer
    (0x1950, 0x19DF),  # Tai Le, New Tai Lue
    (0x1A20, 0x1AAF),  # Tai Tham
    (0x2E80, 0xA4CF),  # Han, kana, Bopomofo, Yi
    (0xAC00, 0xD7FF),  # Hangul syllables
    (0xF900, 0xFAFF),  # Han compatibility
    (0x1B000, 0x1B16F),  # old kana
    (0x20000, 0x3FFFF),  # rare Han
)
# These affect only rendering, so they neither split a word nor belong to it.
_JOINERS = (
    (0x00AD, 0x00AD),  # soft hyphen
    (0x200C, 0x200D),  # non-joiner, joiner
    (0x2060, 0x2060),  # word joiner
    (0xFE00, 0xFE0F),  # variation selectors
    (0xE0100, 0xE01EF),
)
# Invisible, though not in the category of format characters.
_FILLERS = ((0x034F, 0x034F), (0x115F, 0x1160), (0x17B4, 0x17B5), (0x180B, 0x180F))
# The non-spacing marks in these ranges are accents, or Hebrew or Arabic vowel marks.
_ACCENTS = (
    (0x0300, 0x036F),
    (0x0591, 0x06FF),
    (0x08CA, 0x08FF),
    (0x1AB0, 0x1AFF),
    (0x1DC0, 0x1DFF),
)
_TATWEEL, _DOTLESS_I = "\u0640", "\u0131"
# Whole blocks, so that a newer Python's new emoji change no token. Skin tones are left out.
_EMOJI = (
    *((0x00A9, 0x00A9), (0x00AE, 0x00AE), (0x2194, 0x2199), (0x21A9, 0x21AA), (0x231A, 0x231B)),
    *((0x2328, 0x2328), (0x23CF, 0x23CF), (0x23E9, 0x23FA), (0x25AA, 0x25AB), (0x25B6, 0x25B6)),
    *((0x25C0, 0x25C0), (0x25FB, 0x25FE), (0x2600, 0x27BF), (0x2934, 0x2935), (0x2B05, 0x2B07)),
    *((0x2B1B, 0x2B1C), (0x2B50, 0x2B50), (0x2B55, 0x2B55), (0x3030, 0x3030), (0x303D, 0x303D)),
    *((0x1F000, 0x1F3FA), (0x1F400, 0x1FAFF)),
)
_CURRENCY_SIGNS = ((0x20A0, 0x20CF),)
# Letters that compose with the preceding one: Hangul vowels and finals, and Kirat Rai vowels.
_COMPOSING_LETTERS = ((0x1160, 0x11FF), (0x16D67, 0x16D68))

_MAX_MARK_RUN, _MAX_EXPANSION = 500, 500_000

# Cyrillic and Greek look-alikes, by code point. Case is folded first, so a small letter is listed
# also if only its capital looks Latin.
CONFUSABLES = str.maketrans(
    "авекмнорстухѕіјһӏԁԛԝАВЕКМНОРСТУХЅІЈҺӀԀԚԜαβεζηικνορτυχϳΑΒΕΖΗΙΚΜΝΟΡΤΥΧͿ",
    "abekmhopctyxsijhldqwABEKMHOPCTYXSIJHIDQWabeznikvoptuxjABEZHIKMNOPTYXJ",
)


def _is_in_ranges(character: str, ranges: Ranges) -> bool:
    code_point = ord(character)
    return any(low <= code_point <= high for low, high in ranges)


def _normalize_long_text(text: str) -> str:
    """Return NFKC in bounded time and memory."""
    for start in range(0, len(text), _MAX_MARK_RUN):
        window = text[start : start + _MAX_MARK_RUN]
        if all(combining(normalize("NFKD", each)[0]) for each in window):
            # In older Pythons, `normalize` takes quadratic time to sort a run of marks.
            decomposed = "".join([normalize("NFKD", each) for each in text])
            runs = groupby(decomposed, lambda each: combining(each) > 0)
            text = "".join(["".join(sorted(run, key=combining)) for _, run in runs])
            break
    # A ligature can stand for 18 characters.
    if len(normalized := normalize("NFKC", text)) > 4 * len(text) + _MAX_EXPANSION:
        raise InputError(
            PROGRAM_LIMIT_EXCEEDED,
            "the document is too long once its ligatures are expanded",
            "Pass its beginning, such as left(doc, 10000).",
        )
    return normalized


def normalize_text(text: str, lowercase: bool) -> str:
    if text.isascii():
        return text.lower() if lowercase else text
    text = normalize("NFKC", text) if len(text) < 2 * _MAX_MARK_RUN else _normalize_long_text(text)
    # Case folding can decompose an accented letter, so the result is normalized again.
    return normalize("NFKC", text.casefold()) if lowercase else text


def depends_on_context(character: str) -> bool:
    """Return whether normalization can combine or reorder `character` with the preceding ones.

    A text without such a character can be normalized one character at a time.
    """
    first = normalize("NFKD", character)[0]
    return category(first)[0] == "M" or _is_in_ranges(first, _COMPOSING_LETTERS)


def classify_character(character: str, options: WordOptions) -> int:
    """Return the class of a character of normalized text."""
    kind = category(character)
    is_invisible = kind == "Cf" or _is_in_ranges(character, _FILLERS)
    is_accent = character == _TATWEEL or (kind == "Mn" and _is_in_ranges(character, _ACCENTS))
    if (
        _is_in_ranges(character, _JOINERS)
        or (is_invisible and options.fold_confusables)
        or (is_accent and options.fold_accents)
    ):
        return IGNORED
    if kind[0] in "LMN":
        return UNSPACED if _is_in_ranges(character, _UNSPACED) else LETTER
    if options.symbols and (kind == "Sc" or _is_in_ranges(character, _EMOJI + _CURRENCY_SIGNS)):
        return SYMBOL
    if options.punctuation and (kind[0] == "P" or character in ASCII_PUNCTUATION.decode()):
        return PUNCTUATION
    return SEPARATOR


def list_range_boundaries() -> list[int]:
    """Return the code points where the class can change though the category does not."""
    tatweel = ((ord(_TATWEEL), ord(_TATWEEL)),)
    ranges = _UNSPACED + _JOINERS + _FILLERS + _ACCENTS + _EMOJI + _CURRENCY_SIGNS + tatweel
    return [boundary for low, high in ranges for boundary in (low, high + 1)]


def fold_letter(letter: str, options: WordOptions) -> str:
    """Return the one character that stands for `letter` in a token."""
    if not options.fold_accents or not name(letter, "").startswith(("LATIN ", "GREEK ")):
        return letter
    base = normalize("NFD", letter)[0]
    plain_name, _, decoration = name(base).partition(" WITH ")
    if decoration == "STROKE" and plain_name[:-1] in (
        "LATIN SMALL LETTER ",
        "LATIN CAPITAL LETTER ",
    ):
        return lookup(plain_name)
    return "i" if base == _DOTLESS_I else base


def has_accents(texts: list[str]) -> bool:
    """Return whether the option `fold_accents` changes at least one in a hundred of `texts`."""
    folding, plain = WordOptions(), WordOptions(fold_accents=False)
    candidates = [text[:2000] for text in texts if not text.isascii()]
    accented = {
        each
        for each in set("".join(candidates))
        if fold_letter(each, folding) != each
        or classify_character(each, folding) != classify_character(each, plain)
    }
    return 100 * sum([not accented.isdisjoint(text) for text in candidates]) >= len(texts)
