"""Extracts the text of a document in a markup format, in bounded time, whatever its faults."""

from __future__ import annotations

# The first is the default. Each other one has a module `<format>_text` with `extract_content`.
FORMATS = ["text", "html", "email"]
MAX_METADATA_TOKENS = 1000


class Content:
    """The parts of a document's text, up to `max_length` characters, and its metadata."""

    def __init__(self, max_length: int) -> None:
        self.remaining_length = max_length
        # The characters of HTML that may still be parsed.
        self.remaining_markup = max(4 * max_length, 1_000_000)
        self.parts: list[str] = []
        self.subject = ""
        # Distinct tokens such as `link:example.com`, in order.
        self.metadata: dict[str, None] = {}

    def add_text(self, text: str) -> None:
        self.parts.append(text[: self.remaining_length])
        self.remaining_length -= len(self.parts[-1])

    def add_metadata(self, kind: str, value: str | None) -> None:
        if value and len(self.metadata) < MAX_METADATA_TOKENS:
            self.metadata[f"{kind}:{value.lower()}"] = None
