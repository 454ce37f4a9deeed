"""Parses JSON that the server has written as jsonb.

Importing `json` would add milliseconds to a connection's first call, so this uses its C scanner.
"""

from __future__ import annotations

from _json import make_scanner
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typing import Any


class _ScannerOptions:
    strict = True
    object_hook = object_pairs_hook = array_hook = None
    parse_int, parse_float, parse_constant = int, float, float


_scan = make_scanner(_ScannerOptions)  # type: ignore[arg-type]


def parse_json(text: str) -> Any:
    return _scan(text, 0)[0]


def split_object(text: str) -> dict[str, str | None]:
    """Return an object's values as text, like jsonb_each_text. A space follows `:` and `,`."""
    values, start = {}, 1
    while start < len(text) - 1:
        name, start = _scan(text, start)
        value, end = _scan(text, start + 2)
        values[name] = value if value is None or isinstance(value, str) else text[start + 2 : end]
        start = end + 2
    return values
