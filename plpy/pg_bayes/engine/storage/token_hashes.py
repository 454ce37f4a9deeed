"""64-bit hashes that identify tokens in memory, computed without a Python object for each token.

A token's hash is the polynomial of its code points at a base that is random for each session,
because users supply the text. Prefix sums give any substring's hash in constant time, and the hash
of a concatenation follows from the hashes of its parts. No hash is ever stored.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ..arrays import np
from .pages import ENCODING_ERRORS

if TYPE_CHECKING:
    from ..arrays import Array

# The most code points that are hashed at once, which is the size of the tables of powers.
MAX_TEXT_LENGTH = 1 << 18
_MODULUS = 1 << 64


def get_code_points(text: str) -> Array:
    if text.isascii():
        return np.frombuffer(text.encode(), np.uint8)
    return np.array([text]).view(np.uint32)


class TokenHasher:
    def __init__(self) -> None:
        # A base of 3 modulo 8 has the highest multiplicative order.
        self.base = int.from_bytes(os.urandom(8), "little") & ~7 | 3
        self.powers, self.inverse_powers = [
            self._list_powers(base) for base in (self.base, pow(self.base, -1, _MODULUS))
        ]

    @staticmethod
    def _list_powers(base: int) -> Array:
        """The exponents start at 1, so that even a single character affects the top bits."""
        return np.cumprod(np.full(MAX_TEXT_LENGTH + 1, base, np.uint64))

    def compute_prefix_sums(self, code_points: Array) -> Array:
        sums = np.zeros(len(code_points) + 1, np.uint64)
        np.multiply(code_points, self.powers[1 : len(sums)], out=sums[1:])
        return np.cumsum(sums, out=sums)

    def hash_spans(self, prefix_sums: Array, starts: Array, ends: Array) -> Array:
        return (prefix_sums.take(ends) - prefix_sums.take(starts)) * self.inverse_powers.take(
            starts
        )

    def shift_hashes(self, hashes: Array, lengths: Array) -> Array:
        """Return what `hashes` add to the hash of a preceding text of `lengths` characters."""
        return hashes * self.powers[lengths - 1]

    def add_prefix(self, prefix: bytes, hashes: Array) -> Array:
        if not prefix:
            return hashes
        length = len(prefix.decode("utf8", ENCODING_ERRORS))
        return self.hash_tokens([prefix]) + self.shift_hashes(hashes, length)

    def hash_tokens(self, tokens: list[bytes]) -> Array:
        joined = b"\0".join([b"", *tokens, b""])
        if len(joined) > MAX_TEXT_LENGTH:
            step = max(len(tokens) * MAX_TEXT_LENGTH // len(joined) * 3 // 4, 1)
            starts = range(0, len(tokens), step)
            return np.concatenate([self.hash_tokens(tokens[i : i + step]) for i in starts])
        code_points = get_code_points(joined.decode("utf8", ENCODING_ERRORS))
        separators = np.flatnonzero(code_points == 0)
        sums = self.compute_prefix_sums(code_points)
        return self.hash_spans(sums, separators[:-1] + 1, separators[1:])
