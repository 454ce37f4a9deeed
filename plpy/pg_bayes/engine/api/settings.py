"""Validates settings, and applies them without reading any counts."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from ..errors import INVALID_PARAMETER_VALUE, InputError, suggest_closest_name, validate_condition
from ..features.display import build_token_formatter
from ..settings import validation

if TYPE_CHECKING:
    from ..cache.session import Session, StoredSettings

__all__ = ["count_reserved_labels", "resolve_settings", "suggest_closest_name", "tokenize"]


def resolve_settings(given: str, previous: str | None) -> tuple[str | None, list[str] | None]:
    """Return the settings to store, as JSON, or else error info. Both arguments are JSON."""
    try:
        values = json.loads(given)
        validate_condition(
            isinstance(values, dict), "the settings are not an object", "Call create_model."
        )
        return json.dumps(validation.resolve_settings(values, json.loads(previous or "null"))), None
    except InputError as error:
        return None, error.error_info
    except (RecursionError, ValueError):
        return None, [
            INVALID_PARAMETER_VALUE,
            "the settings cannot be read",
            "Simplify their JSON.",
        ]


def count_reserved_labels(session: Session, settings: StoredSettings) -> int:
    parsed = session.get_settings(settings)
    is_decayed = parsed.weight_scale > parsed.base_weight_scale
    return sum([parsed.multilabel, parsed.algorithm.counts_repeats, is_decayed])


def tokenize(
    session: Session, settings: StoredSettings, doc: str, doc_type: int, encoding: str
) -> tuple[list[str], list[str] | None]:
    parsed = session.get_settings(settings)
    try:
        tokens = parsed.reader.read(doc, doc_type)[1]
    except InputError as error:
        return [], error.error_info
    return list(map(build_token_formatter(parsed.tokenizer, encoding), tokens)), None
