"""Generates the tables with which SQL normalizes and classifies characters, and bins numbers.

They come from this Python's Unicode data, so neither the other database's locale nor its Unicode
version affects a token. Published models share each table through its id.
"""

from __future__ import annotations

import sys
import unicodedata
from itertools import groupby
from math import inf, nextafter
from typing import TYPE_CHECKING
from unicodedata import category, normalize
from zlib import crc32

from ..features import numbers
from ..features.tokenizers import characters
from ..features.tokenizers.spacing import WordOptions

if TYPE_CHECKING:
    from typing import Any

    Row = dict[str, Any]

# The letter for each class in `bayes._character_classes`.
_CLASS_CODES = {
    characters.SEPARATOR: "s",
    characters.IGNORED: "i",
    characters.LETTER: "l",
    characters.UNSPACED: "u",
    characters.SYMBOL: "t",
    characters.PUNCTUATION: "t",
}
_HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)
# No character is assigned in the other planes, apart from private use.
_ASSIGNED_PLANES = (range(0x80, 0x40000), range(0xE0000, 0xE1000))


def describe_table(table: str, **options: bool) -> Row:
    """Return the arguments of `list_table_rows`. The engine's package is named for its source."""
    key = __name__, unicodedata.unidata_version, table, sorted(options.items())
    return {"table": table, "table_id": crc32(repr(key).encode()) >> 1, "options": options}


def list_table_rows(table: str, table_id: int, options: dict[str, bool]) -> list[Row]:
    if table == "_character_classes":
        rows = [_list_classes(WordOptions(**options))]
    else:
        rows = _list_characters() if table == "_characters" else _list_number_bins()
    return [{"table_id": table_id, **row} for row in rows]


def _list_category_runs() -> list[tuple[str, str]]:
    """Return each run of consecutive characters beyond ASCII that have the same category."""
    return [
        (kind, "".join(run))
        for plane in _ASSIGNED_PLANES
        for kind, run in groupby(map(chr, plane), category)
    ]


def _list_classes(options: WordOptions) -> Row:
    """Return the first code point and the class of each range of characters."""
    boundaries = {ord(run[0]) for _, run in _list_category_runs()}
    boundaries.update(characters.list_range_boundaries(), [0, *[p.stop for p in _ASSIGNED_PLANES]])
    classified = [
        (start, _CLASS_CODES[characters.classify_character(chr(start), options)])
        for start in sorted(boundaries)
    ]
    starts, classes = zip(*[next(run) for _, run in groupby(classified, lambda each: each[1])])
    return {"starts": starts, "classes": classes}


def _list_compositions(decomposable: list[str]) -> dict[str, dict[str, str]]:
    """Return each canonical composite, by its second character and then by its first."""
    compositions: dict[str, dict[str, str]] = {}
    for composite in decomposable:
        parts = unicodedata.decomposition(composite).split()
        if len(parts) == 2 and parts[0][0] != "<" and normalize("NFC", composite) == composite:
            first, second = [chr(int(part, 16)) for part in parts]
            compositions.setdefault(second, {})[first] = composite
    for syllable in map(chr, _HANGUL_SYLLABLES):
        letters = normalize("NFD", syllable)
        compositions.setdefault(letters[-1], {})[normalize("NFC", letters[:-1])] = syllable
    return compositions


def _list_characters() -> list[Row]:
    """Return the characters that any step changes. A column is omitted where it would not."""
    runs = [(kind, run) for kind, run in _list_category_runs() if kind not in ("Cn", "Co", "Cs")]
    assigned = "".join([run for _, run in runs]).translate(dict.fromkeys(_HANGUL_SYLLABLES))
    decomposable = list(filter(unicodedata.decomposition, assigned))
    compositions, folding, rows = _list_compositions(decomposable), WordOptions(), []
    candidates = {*decomposable, *compositions, *filter(str.isspace, assigned)}
    for kind, run in runs:
        if kind in ("Lu", "Ll", "Lt", "Nd") or kind[0] == "M" or run.casefold() != run:
            candidates.update(run)
    for each in sorted(candidates):
        mappings = {
            "nfd": normalize("NFD", each),
            "nfkd": normalize("NFKD", each),
            "nfkc": characters.normalize_text(each, False),
            "casefolded": each.casefold(),
            "nfkc_casefolded": characters.normalize_text(each, True),
            "base_letter": characters.fold_letter(each, folding),
            "in_number": " " if each.isspace() else str(unicodedata.decimal(each, each)),
        }
        row: Row = {name: value for name, value in mappings.items() if value != each}
        if characters.depends_on_context(each):
            row["combining_class"] = unicodedata.combining(each)
            row["compositions"] = compositions.get(each)
        if row:
            rows.append({"character": each, **row})
    return rows


def _list_number_bins() -> list[Row]:
    """Return each bin's least magnitude, and its tokens, of which the bin's own is the first."""
    rows = []
    for index in range(numbers.find_bin(nextafter(0, 1)), numbers.find_bin(sys.float_info.max) + 1):
        start = numbers.get_bin_start(index)
        # A subnormal start is rounded, and its bin may be empty.
        start = start if numbers.find_bin(start) >= index else nextafter(start, inf)
        if numbers.find_bin(start) == index:
            positive, negative = [
                list(map(bytes.decode, numbers.tokenize_number(repr(sign * start), True)))
                for sign in (1, -1)
            ]
            rows.append({"start": start, "positive": positive, "negative": negative})
    zero = list(map(bytes.decode, numbers.tokenize_number("0", True)))
    return [{"start": 0, "positive": zero, "negative": zero}, *rows]
