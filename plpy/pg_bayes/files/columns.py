"""Finds the columns that contain the document and the label."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..errors import FileError

# If a header has several of these, the first name of each list takes precedence.
DEFAULT_NAMES = {
    "text": ("text", "body", "message", "content", "document", "doc", "comment", "review",
             "sentence", "description", "question", "tweet"),
    "label": ("label", "labels", "class", "category", "target", "tag", "tags", "topic", "intent",
              "sentiment", "team"),
}  # fmt: skip


class MissingColumnError(FileError):
    """The header lacks a required column."""


def normalize_column_name(name: str) -> str:
    """Remove differences of case, character width, spacing and underscores from `name`."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


@dataclass(frozen=True)
class ColumnSpec:
    """The columns to read. If `text` or `label` is None, it is one of `DEFAULT_NAMES`."""

    text: str | None = None
    label: str | None = None
    # A model's field names and kinds. If there are any, they replace `text`.
    fields: Mapping[str, str] = field(default_factory=dict)
    has_label: bool = True

    def find_indices(self, header: Sequence[str]) -> tuple[list[int], int | None]:
        """Return the indices in `header` of the document's columns, and of the label's."""
        if self.fields:
            doc_indices = [_find_index(header, name, "field") for name in self.fields]
        else:
            doc_indices = [_find_index(header, self.text, "text")]
        if not self.has_label:
            return doc_indices, None
        label_index = _find_index(header, self.label, "label", excluded=doc_indices)
        if label_index in doc_indices:
            raise FileError(f'the column "{header[label_index]}" cannot be both document and label')
        return doc_indices, label_index

    def is_exact_match(self, cells: Sequence[str]) -> bool:
        """Return whether `cells` include the specified names, or else `text` and `label`."""
        names = [*(self.fields or [self.text or "text"]), *[self.label or "label"] * self.has_label]
        return set(map(normalize_column_name, names)) <= set(map(normalize_column_name, cells))

    def count_known_headers(self, cells: Sequence[str]) -> int:
        """Return how many of `cells` are specified or default column names."""
        specified = map(normalize_column_name, filter(None, [self.text, self.label, *self.fields]))
        names = {"id", *specified, *DEFAULT_NAMES["text"], *DEFAULT_NAMES["label"]}
        return len(names.intersection(map(normalize_column_name, cells)))


def _find_index(
    header: Sequence[str], name: str | None, role: str, excluded: Sequence[int] = ()
) -> int:
    """Return the index of the only column called `name`, or with a default name for `role`."""
    normalized = list(map(normalize_column_name, header))
    if name is not None:
        matches = [i for i, cell in enumerate(header) if cell == name]
        key = normalize_column_name(name)
        matches = matches or [i for i, cell in enumerate(normalized) if cell == key]
    else:
        defaults = DEFAULT_NAMES[role]
        matches = [i for i, cell in enumerate(normalized) if cell in defaults and i not in excluded]
        matches = [i for i in matches if normalized[i] == defaults[0]] or matches
    if len(matches) == 1:
        return matches[0]
    criterion = f'named "{name}"' if name is not None else f"with a default name for the {role}"
    listing = ", ".join(f'"{cell[:40]}"' for cell in header[:50])
    hint = "" if role == "field" else f" Choose one with --{role}."
    raise (FileError if matches else MissingColumnError)(
        f"found {len(matches) or 'no'} column{'s' * bool(matches)} {criterion}. "
        f"The header has: {listing}.{hint}"
    )
