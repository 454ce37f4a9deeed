"""The 64-bit digest that identifies a document, or one token, without storing its text."""

from __future__ import annotations

from hashlib import blake2b
from struct import Struct

_unpack_bigint = Struct("<q").unpack_from


def compute_digest(scope: str, tokens: list[bytes]) -> int:
    """Training records store this value, so it must never change for the same input."""
    content = b"\0".join(tokens)
    if scope:
        content += b"\xff" + scope.encode()
    digest: int = _unpack_bigint(blake2b(content).digest())[0]
    return digest
