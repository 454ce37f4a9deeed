"""Converts and filters deltas."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..maintenance import pruning
from ..maintenance.checksum import compute_checksum
from ..maintenance.export import decode_delta, encode_delta
from ..maintenance.pruning import list_token_digests

if TYPE_CHECKING:
    from ..cache.session import Session, StoredSettings

__all__ = [
    "compute_checksum",
    "decode_delta",
    "encode_delta",
    "filter_tokens",
    "list_token_digests",
]


def filter_tokens(
    session: Session, settings: StoredSettings, delta: bytes, digests: list[int]
) -> bytes:
    return pruning.filter_tokens(session.get_settings(settings), delta, digests)
