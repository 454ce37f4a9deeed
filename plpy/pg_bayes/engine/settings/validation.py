"""Validates the settings that a user gives, and returns them in their stored form.

Each validator that the table of settings names takes the given value and the settings that have
been resolved so far.
"""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from ..algorithms import ALGORITHMS, get_algorithm
from ..errors import validate_choice, validate_condition
from ..features.documents import MAX_DOC_BYTES
from ..features.fields import FIELD_KINDS
from ..features.formats import FORMATS
from .model_settings import SETTINGS
from .tokenizer_validation import parse_json_setting, validate_chain

if TYPE_CHECKING:
    from typing import Any

    Values = dict[str, Any]

MIN_ALPHA, MAX_ALPHA = 1e-10, 1e10
_MAX_FIELD_NAME_LENGTH = 200


def resolve_settings(given: Values, previous: Values | None = None) -> Values:
    """Return all settings, validated. `given` may also have the `shares` of the tokenizers.

    With `previous` settings, a value that is missing or None is inherited if it still applies.
    """
    resolved: Values = {}
    for name, setting in SETTINGS.items():
        value = given.get(name, setting.default)
        if previous is not None and given.get(name) is None:
            is_inherited = name in previous and setting.is_inherited(previous, resolved)
            is_reset = given.get(setting.reset_by) is not None
            value = previous[name] if is_inherited and not is_reset else setting.default
        resolved[name] = globals()[setting.validator](value, resolved)
    if given.get("shares") is not None:
        resolved["tokenizer"] = validate_chain(resolved["tokenizer"], given["shares"])
    return resolved


def _validate_capability(settings: Values, capability: str, description: str) -> None:
    name = settings["algorithm"]
    if not getattr(get_algorithm(name), capability):
        capable = [other for other in ALGORITHMS if getattr(get_algorithm(other), capability)]
        hint = f"The algorithms that do are: {', '.join(capable)}."
        validate_condition(False, f"the {name} algorithm does not use {description}", hint)


def validate_algorithm(value: Any, _settings: Values) -> Any:
    validate_choice("algorithm", value, ALGORITHMS)
    return value


def validate_boolean(value: Any, _settings: Values) -> bool:
    return value is True


def validate_prior(value: Any, settings: Values) -> Any:
    validate_choice("prior", value, ["learned", "uniform"])
    if value != "learned":
        _validate_capability(settings, "uses_prior", "a prior")
    return value


def validate_tfidf(value: Any, settings: Values) -> bool:
    if value is True:
        _validate_capability(settings, "counts_repeats", "tfidf")
    return value is True


def validate_alpha(value: Any, settings: Values) -> float:
    algorithm, multilabel = get_algorithm(settings["algorithm"]), settings["multilabel"]
    if value is None:
        return (algorithm.get_one_vs_rest_class() if multilabel else algorithm).default_alpha
    # SQL writes NaN and Infinity as JSON strings.
    is_number = type(value) in (int, float) or value in ("NaN", "Infinity", "-Infinity")
    alpha = float(str(value) if is_number else "NaN")
    # Unsmoothed, a scope would rule out all that it has not seen, and a tag's odds could be 0 / 0.
    has_scope = "scope" in (settings["fields"] or {}).values()
    allows_zero = algorithm.needs_fields and not multilabel and not has_scope
    validate_condition(
        MIN_ALPHA <= alpha <= MAX_ALPHA or (allows_zero and alpha == 0),
        f"alpha must be from {MIN_ALPHA:g} to {MAX_ALPHA:g}, not {alpha:g}",
        "Omit it for the algorithm's default. "
        "Only a single-label categorical model without a scope can take 0.",
    )
    return alpha


def validate_fields(value: Any, settings: Values) -> Any:
    if value is None:
        validate_condition(
            not get_algorithm(settings["algorithm"]).needs_fields,
            f"the {settings['algorithm']} algorithm needs fields",
            """Pass them, as in fields => '{"country": "category", "amount": "number"}'.""",
        )
        return None
    fields: Any = parse_json_setting(value, "fields") if isinstance(value, str) else value
    hint = f"The kinds are: {', '.join(FIELD_KINDS)}."
    validate_condition(isinstance(fields, dict), "fields must be an object from name to kind", hint)
    for name, kind in fields.items():
        validate_condition(
            0 < len(name) <= _MAX_FIELD_NAME_LENGTH,
            f"a field's name must have 1 to {_MAX_FIELD_NAME_LENGTH} characters",
            "Use the name of the column, or of the key.",
        )
        validate_choice("kind of field", kind, FIELD_KINDS)
    scope_count = len([kind for kind in fields.values() if kind in ("scope", "tenant")])
    validate_condition(
        scope_count < 2, "a model can have only one scope or tenant", "Join them in one column."
    )
    message = "the model has no text, category or number field"
    validate_condition(len(fields) > scope_count, message, hint)
    return fields


def validate_tokenizer(value: Any, _settings: Values) -> object:
    if isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
        value = parse_json_setting(value, "tokenizer")
    return validate_chain(SETTINGS["tokenizer"].default if value is None else value)


def validate_format(value: Any, _settings: Values) -> Any:
    value = SETTINGS["format"].default if value is None else value
    validate_choice("format", value, FORMATS)
    return value


def validate_max_length(value: Any, _settings: Values) -> Any:
    value = SETTINGS["max_length"].default if value is None else value
    validate_condition(
        type(value) is int and 1 <= value <= MAX_DOC_BYTES,
        f"max_length must be from 1 to {MAX_DOC_BYTES}, not {value}",
        "It is the number of characters that are read from a document or a field.",
    )
    return value


def validate_refinable(algorithm: object, has_scope: bool) -> None:
    validate_condition(
        algorithm == "weighted",
        f"a {algorithm} model cannot be refined: the margin layer uses the qualities of weighted",
        "Rebuild it with algorithm => 'weighted'.",
    )
    validate_condition(
        not has_scope,
        "a model with a scope or a tenant cannot be refined: one margin layer would serve them all",
        "Use bayes.tune without refine, or a model for each tenant.",
    )


def validate_refinement(value: Any, settings: Values) -> Any:
    if value is not None:
        kinds = (settings["fields"] or {}).values()
        validate_refinable(settings["algorithm"], "scope" in kinds or "tenant" in kinds)
        ratio: Any = value.get("temperature_ratio") if isinstance(value, dict) else None
        validate_condition(
            type(ratio) in (int, float) and 1e-100 < ratio < 1e100,
            "the refinement has no valid temperature_ratio",
            "Only bayes.refine sets it.",
        )
    return value


def format_settings(values: Values) -> dict[str, str | None]:
    """Return resolved settings as text, the form in which SQL passes stored ones."""
    return {
        name: value if value is None or isinstance(value, str) else json.dumps(value)
        for name, value in values.items()
    }
