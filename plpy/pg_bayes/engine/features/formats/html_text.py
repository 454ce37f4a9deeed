"""The visible text of HTML, and the hosts of its links."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import suppress
from html.parser import HTMLParser
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from . import Content

# What a tag costs the parser, in characters of markup.
_TAG_COST = 10
_INLINE_ELEMENTS = {
    *("a", "abbr", "b", "bdi", "bdo", "big", "cite", "code", "del", "dfn", "em", "font", "i"),
    *("ins", "kbd", "mark", "nobr", "q", "s", "samp", "small", "span", "strike", "strong", "sub"),
    *("sup", "time", "tt", "u", "var", "wbr"),
}
_VOID_ELEMENTS = {
    *("area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source"),
    *("track", "wbr"),
}
_HIDDEN_ELEMENTS = {"script", "style", "template", "title"}
# Elements that the start of a sibling closes.
_AUTO_CLOSED_ELEMENTS = {"dd", "dt", "li", "option", "p", "td", "th", "tr"}
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
# Embedded files would use up the markup limit, and `int` refuses a very long number.
_UNREADABLE = re.compile(r";base64,[A-Za-z0-9+/=]+|&#[0-9]{100,};?")
_WHITE_SPACE = re.compile(r"\s+")


class _LimitReachedError(Exception):
    pass


def add_link(content: Content, url: str) -> None:
    with suppress(ValueError):
        content.add_metadata("link", urlsplit(url.strip()[:2000]).hostname)


class _TextParser(HTMLParser):
    def __init__(self, content: Content) -> None:
        super().__init__()
        self.content = content
        self.open_elements: list[str] = []
        self.open_counts: Counter[str] = Counter()
        # The index in `open_elements` of the outermost hidden element.
        self.hidden_index: int | None = None
        self.is_after_space = True

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _AUTO_CLOSED_ELEMENTS and self.open_elements[-1:] == [tag]:
            self.handle_endtag(tag)
        attributes = dict(attrs)
        if tag in ("a", "area"):
            add_link(self.content, attributes.get("href") or "")
        if tag not in _VOID_ELEMENTS:
            is_hidden = tag in _HIDDEN_ELEMENTS or "hidden" in attributes
            if self.hidden_index is None and (
                is_hidden or _HIDING_STYLE.search(attributes.get("style") or "")
            ):
                self.hidden_index = len(self.open_elements)
            self.open_elements.append(tag)
            self.open_counts[tag] += 1
        self._separate_words(tag)

    def handle_endtag(self, tag: str) -> None:
        self._separate_words(tag)
        closed = None if self.open_counts[tag] else tag
        while closed != tag:
            closed = self.open_elements.pop()
            self.open_counts[closed] -= 1
            if self.hidden_index == len(self.open_elements):
                self.hidden_index = None

    def _separate_words(self, tag: str) -> None:
        if tag not in _INLINE_ELEMENTS:
            self.handle_data(" ")

    def handle_data(self, data: str) -> None:
        if self.hidden_index is None:
            text = _WHITE_SPACE.sub(" ", data)
            text = text.lstrip(" ") if self.is_after_space else text
            self.is_after_space = text.endswith(" ") if text else self.is_after_space
            self.content.add_text(text)
        if not self.content.remaining_length:
            raise _LimitReachedError

    def parse_marked_section(self, i: int, report: int = 1) -> int:
        """Read `<![...>` as a comment, as browsers do. Some Pythons raise an error for it."""
        end = self.rawdata.find(">", i)
        return end + 1 if end >= 0 else -1


def extract_content(html: str, content: Content) -> None:
    markup = _UNREADABLE.sub("", html)[: content.remaining_markup]
    max_tags = content.remaining_markup // _TAG_COST + 1
    if markup.count("<") > max_tags:
        markup = "<".join(markup.split("<", max_tags)[:-1])
    cost = max(len(markup), _TAG_COST * markup.count("<"))
    content.remaining_markup = max(content.remaining_markup - cost, 0)
    # A last tag flushes the text. `close` would too, but takes quadratic time in some Pythons.
    with suppress(_LimitReachedError):
        _TextParser(content).feed(markup + "<br>")
