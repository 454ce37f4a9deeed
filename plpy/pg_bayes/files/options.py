"""The options for reading a file. Each is the command-line option of the same name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FileOptions:
    """Where an option is None, the usual form is assumed, and an ambiguous file is rejected."""

    text: str | None = None
    label: str | None = None
    label_separators: str = "|,;"
    similar_labels: str = "refuse"
    keep_label: tuple[str, ...] = ()
    encoding: str = "utf-8"
    no_header: bool = False
    quotes: bool | None = None
    escapes: bool | None = None
    decimal: str | None = None
    sheet: str | None = None


DEFAULT_OPTIONS = FileOptions()
