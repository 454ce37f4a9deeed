"""Each match of a regular expression.

`re` never returns to the server, so neither a cancel nor `statement_timeout` can stop it. It does
run Python's signal handlers, and the server does not use the CPU-time timer.
"""

from __future__ import annotations

import re
import signal
from typing import TYPE_CHECKING

from ...errors import PROGRAM_LIMIT_EXCEEDED, InputError
from .spacing import MAX_TOKEN_LENGTH

if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from . import Tokenizer

TIMEOUT_SECONDS, TIMEOUT_SECONDS_PER_CHARACTER = 1.0, 1e-6
# A search can take quadratic time without running a signal handler. It is brief up to this size.
_MAX_SEARCH_LENGTH = 5000


def _find_matches(pattern: Any, text: str) -> list[str]:
    """Return the matches of `pattern.finditer`. A long text is tried one position at a time."""
    if len(text) <= _MAX_SEARCH_LENGTH:
        return list(map(re.Match.group, pattern.finditer(text)))
    matches, end = [], 0
    for start in range(len(text)):
        match = start >= end and pattern.match(text, start)
        if match and match.end() == start:
            # After an empty match, `finditer` tries for a longer one at the same position.
            scanner = pattern.scanner(text, start)
            match = scanner.match() and scanner.match()
        if match:
            matches.append(match.group())
            end = match.end()
    return matches


def _raise_timeout(_signal: int, frame: FrameType | None) -> None:
    # The timer may expire just after the matching has ended.
    if frame and frame.f_code is _find_matches.__code__:
        raise InputError(
            PROGRAM_LIMIT_EXCEEDED,
            "the tokenizer's pattern took too long on this document",
            "Avoid nested quantifiers, such as (a+)+, which can take exponential time.",
        )


def build_regex_tokenizer(*, pattern: str = "") -> Tokenizer:
    compiled = re.compile(pattern)
    signal.signal(signal.SIGVTALRM, _raise_timeout)

    def tokenize(text: str) -> list[bytes]:
        timeout = TIMEOUT_SECONDS + len(text) * TIMEOUT_SECONDS_PER_CHARACTER
        signal.setitimer(signal.ITIMER_VIRTUAL, timeout)
        try:
            matches = _find_matches(compiled, text)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        return [token[:MAX_TOKEN_LENGTH].encode() for token in matches if token]

    return tokenize
