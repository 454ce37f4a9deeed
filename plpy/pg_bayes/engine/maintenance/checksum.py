"""A checksum of token counts, with which `check_model` compares a model and its tables."""

from __future__ import annotations

from zlib import crc32

from ..storage.deltas import parse_segments
from ..storage.pages import ENCODING_ERRORS, LAYER_SCOPE


def compute_checksum(delta: bytes) -> int:
    """Return a linear function of the counts, so that the checksums of deltas add up as they do."""
    checksum = 0
    for scope, label, _, tokens, counts in parse_segments(delta):
        if scope == LAYER_SCOPE:
            continue
        seed = crc32(f"{scope} {label}".encode("utf8", ENCODING_ERRORS))
        checksum += sum([crc32(token, seed) * count for token, count in zip(tokens, counts)])
    return checksum
