"""The forms that labels take in files: missing values, lists and spelling variants."""

import ast
import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from typing import Any

from .options import FileOptions
from .table import RowError

# How R, pandas, SQL clients and spreadsheets write a missing value.
MISSING_LABELS = frozenset({
    "NA", "N/A", "n/a", "NULL", "null", "(null)", "NaN", "nan", "<NA>",
    "#N/A", "#NA", "#NULL!", "#REF!", "#VALUE!", "#NAME?", "#NUM!", "#DIV/0!",
})  # fmt: skip
# Far more labels than a model may have, so the server rejects such a file anyway.
_MAX_TRACKED_LABELS = 100_000
_QUOTED_ITEM = r""" "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*' """.replace(" ", "")
_UNQUOTE_FUNCTIONS: dict[str, Callable[[str], str]] = {'"': json.loads, "'": ast.literal_eval}

_compose = partial(unicodedata.normalize, "NFC")


def _is_bracketed(cell: str) -> bool:
    return cell[0] + cell[-1] in ("[]", "{}")


@lru_cache(1000)
def split_labels(cell: str, separators: str) -> list[str]:
    """Split `cell` at `separators`, or parse it as a list from Python, JSON or PostgreSQL."""
    if not _is_bracketed(cell):
        return re.split(f"[{re.escape(separators)}]", cell) if separators else [cell]
    delimiters = re.escape(separators + ",")
    items = re.findall(rf"{_QUOTED_ITEM}|[^\s{delimiters}][^{delimiters}]*", cell[1:-1])
    return [_UNQUOTE_FUNCTIONS.get(item[0], str)(item) for item in items]


def _compute_label_key(label: str) -> str:
    """Return a key that is equal for spelling variants, such as `Spam`, `spam` and `spam.`."""
    key = " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split())
    # pandas writes an integer column as floats once it has a missing value.
    return re.sub(r"^(-?\d+)\.0+$", r"\1", key)


class LabelNormalizer:
    """Checks a file's labels against each other and against the model's `known_labels`.

    A spelling variant of an earlier label is rejected, merged or kept, by `options.similar_labels`.
    For a single-label model, a new label that looks like a list of labels is rejected.
    """

    def __init__(self, known_labels: Iterable[str], options: FileOptions) -> None:
        self.separators = options.label_separators
        self.merge = options.similar_labels == "merge"
        self.compute_key = _compose if options.similar_labels == "keep" else _compute_label_key
        known = {label: label for label in known_labels}
        self.canonical_labels = {_compose(label): label for label in known} | known
        self.labels_by_key = {self.compute_key(label): label for label in known}
        # The row number of the first occurrence of each new single label.
        self.first_rows: dict[str, int] = {}

    def normalize(self, examples: Iterable[tuple[int, str, Any]]) -> Iterator[tuple[int, str, Any]]:
        """Yield `examples`, each a row number, doc and label, with canonical labels."""
        get_canonical = self.canonical_labels.get
        for number, doc, label in examples:
            if not isinstance(label, str):
                yield number, doc, [get_canonical(x) or self._add_label(number, x) for x in label]
            elif canonical := get_canonical(label):
                yield number, doc, canonical
            else:
                if len(self.first_rows) < _MAX_TRACKED_LABELS:
                    self.first_rows[label] = number
                yield number, doc, self._add_label(number, label)
        for label, number in self.first_rows.items():
            if self.separators and self._is_label_list(label):
                raise RowError(
                    number,
                    f'"{label}" looks like several labels. Create the model with --multilabel, '
                    "or pass --label-separators '' if it is one label.",
                )

    def _add_label(self, number: int, label: str) -> str:
        """Register the new `label` from the row `number`, and return its canonical form."""
        # Composed and decomposed accents are the same text, so they are always merged.
        composed, key = _compose(label), self.compute_key(label)
        canonical = self.canonical_labels.get(composed) or self.labels_by_key.get(key, composed)
        if _compose(canonical) != composed and not self.merge:
            raise RowError(
                number,
                f'the label "{label}" looks like "{canonical}". Pass --similar-labels merge if '
                "they are one label, or --similar-labels keep if they are two.",
            )
        if len(self.canonical_labels) < _MAX_TRACKED_LABELS:
            self.canonical_labels[label] = self.labels_by_key[key] = canonical
        return canonical

    def _is_label_list(self, label: str) -> bool:
        """Names often have a comma or semicolon, so those count only beside a label of its own."""
        try:
            items = [item.strip() for item in split_labels(label, self.separators)]
        except ValueError, SyntaxError:
            return False
        return len(list(filter(None, items))) > 1 and (
            "|" in label
            or _is_bracketed(label)
            or any(item in self.canonical_labels for item in items)
        )
