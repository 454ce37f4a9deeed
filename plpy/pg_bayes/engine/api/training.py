"""Encodes training batches."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..errors import InputError
from ..features.doc_types import TEXT_TYPES
from ..storage.deltas import remove_label
from ..storage.digests import compute_digest
from ..storage.pages import DOCUMENT_FREQUENCY_LABEL
from ..training import encoder
from .cache import record_write

if TYPE_CHECKING:
    from typing import Any

    from ..cache.session import Session, StoredSettings
    from ..settings.model_settings import Settings

_MAX_SETTINGS_KEYS = 64


def _filter_delta(settings: Settings, delta: bytes) -> bytes:
    return delta if settings.has_frequencies else remove_label(delta, DOCUMENT_FREQUENCY_LABEL)


def encode_batch(
    session: Session, settings: StoredSettings, *batch: Any
) -> tuple[list[int], bytes, list[str] | None]:
    """Return a bayes._encoded_batch."""
    try:
        parsed = session.get_settings(settings)
        digests, delta = encoder.encode_batch(parsed, *batch)
    except InputError as error:
        return [], b"", error.error_info
    return digests, _filter_delta(parsed, delta), None


def store_settings(session: Session, key: str, settings: StoredSettings) -> None:
    if len(session.settings_by_key) >= _MAX_SETTINGS_KEYS:
        session.settings_by_key.clear()
    session.settings_by_key[key] = session.get_settings(settings)


def encode_document(
    session: Session, key: str, doc: str, label: str, weight: float, *write: Any
) -> tuple[int, bytes, str] | None:
    """Return a bayes._encoded_document and record the `write`, unless a batch has to be used."""
    settings = session.settings_by_key.get(key)
    if settings is None:
        return None
    try:
        digest, delta = encoder.encode_document(settings, TEXT_TYPES[0], doc, label, weight)
    except InputError:
        return None
    return digest, _filter_delta(settings, delta), record_write(session, *write)


def compute_digests(
    session: Session, settings: StoredSettings, doc_type: int, docs: list[str]
) -> tuple[list[int | None], bytes, list[str] | None]:
    """Return a bayes._encoded_batch without a delta. An invalid document has no digest."""
    read, error_info = session.get_settings(settings).reader.read_trained, None
    digests: list[int | None] = []
    for doc in docs:
        try:
            digests.append(compute_digest(*read(doc, doc_type)))
        except InputError as error:
            digests.append(None)
            error_info = error_info or error.error_info
    return digests, b"", error_info
