"""Formats calls of the SQL functions. An option that is None is omitted, so SQL's default holds."""

from typing import Any

from psycopg.types.json import Jsonb

from .values import to_builtin


def format_select(function: str, *arguments: Any, **options: Any) -> tuple[str, list[Any]]:
    """Return `SELECT * FROM bayes.function(...)` with placeholders, and their values."""
    call, parameters = format_call(function, *arguments, **options)
    return f"SELECT * FROM {call}", parameters


def format_call(function: str, *arguments: Any, **options: Any) -> tuple[str, list[Any]]:
    """Return `bayes.function(...)` with placeholders, and their values.

    `arguments` are passed by position, and `options` by name.
    """
    named = {name: value for name, value in options.items() if value is not None}
    placeholders = [_format_placeholder(value) for value in arguments]
    placeholders += [f"{_quote_name(name)} => {_format_placeholder(named[name])}" for name in named]
    call = f"bayes.{_quote_name(function)}({', '.join(placeholders)})"
    return call, list(map(to_builtin, (*arguments, *named.values())))


def _quote_name(name: str) -> str:
    if not name.isidentifier():
        raise ValueError(f"{name!r} is not the name of a function or of an argument")
    return f'"{name}"'


def _format_placeholder(value: Any) -> str:
    """Cast a list: psycopg sends a list of strings untyped, and the server would read one text."""
    if not isinstance(value, list):
        return "%s"
    return "%s::jsonb[]" if any(isinstance(item, Jsonb) for item in value) else "%s::text[]"
