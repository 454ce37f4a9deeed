"""The engine's exceptions. The `api` package turns them into results, so no traceback leaks."""

from __future__ import annotations

INVALID_PARAMETER_VALUE = "22023"
UNDEFINED_OBJECT = "42704"
PROGRAM_LIMIT_EXCEEDED = "54000"
OBJECT_NOT_IN_PREREQUISITE_STATE = "55000"


class CacheMissError(LookupError):
    """The cache alone cannot complete the call, so a definer function has to repeat it."""


class InputError(CacheMissError):
    """Invalid input. SQL raises `error_info`: the SQLSTATE, the message and the hint."""

    def __init__(self, sqlstate: str, message: str, hint: str) -> None:
        self.error_info = [sqlstate, message, hint]


class MissingPagesError(CacheMissError):
    """SQL must fetch each of `buckets` in each of `scopes`, and then retry the call."""

    def __init__(self, scopes: list[str], buckets: list[int]) -> None:
        self.scopes = scopes
        self.buckets = buckets


def suggest_closest_name(name: str, choices: list[str]) -> str:
    """Return a hint's first sentence, or an empty string if no choice resembles `name`."""
    from difflib import get_close_matches

    casefolded = {choice.casefold(): choice for choice in choices}
    matches = get_close_matches(name.casefold()[:400], casefolded, n=1, cutoff=0.5)
    return f'Did you mean "{casefolded[matches[0]]}"? ' if matches else ""


def validate_condition(condition: object, message: str, hint: str) -> None:
    """Raise an InputError for an invalid parameter unless `condition` is true."""
    if not condition:
        raise InputError(INVALID_PARAMETER_VALUE, message, hint)


def validate_choice(description: str, value: object, choices: list[str]) -> None:
    """Raise an InputError that lists `choices` unless `value` is one of them."""
    hint = f"The choices are: {', '.join(choices)}."
    validate_condition(value in choices, f'unknown {description} "{value}"', hint)
