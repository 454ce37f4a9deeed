"""SQLAlchemy and Alembic support: typed SQL functions, installation and an autogenerate filter."""

from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import Any

import psycopg
from sqlalchemy import ARRAY, JSON, ColumnElement, Connection, Double, Text, cast, func, literal
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.util import await_

from .client import AsyncBayes, Bayes
from .client.values import Label, dump_json, to_label, to_labels
from .errors import SetupError

__all__ = ["classify", "include_name", "install", "probability", "uninstall"]


def classify(
    model: Any, doc: Any, min_probability: Any = None, among: Iterable[Label] | None = None
) -> ColumnElement[str | None]:
    """Return the best label of `doc` in the model named `model`, or NULL if the model abstains.

    `doc` is a column, an expression or a literal. For a model with fields, it is a mapping from
    each field to one of those. `min_probability` and `among` are as in `bayes.classify`.
    """
    return func.bayes.classify(
        cast(model, Text),
        _cast_doc(doc),
        cast(min_probability, Double),
        cast(to_labels(among), ARRAY(Text)),
        type_=Text,
    )


def probability(model: Any, doc: Any, label: Any) -> ColumnElement[float | None]:
    """Return the probability that `doc` has `label`, which is a column or a literal."""
    label = label if _is_expression(label) else to_label(label)
    return func.bayes.probability(
        cast(model, Text), _cast_doc(doc), cast(label, Text), type_=Double
    )


def _is_expression(value: Any) -> bool:
    return isinstance(value, ColumnElement) or hasattr(value, "__clause_element__")


def _cast_doc(doc: Any) -> ColumnElement[Any]:
    """Cast `doc` to text, text[] or jsonb, so that the call needs no polymorphic function."""
    if isinstance(doc, Mapping):
        # jsonb_build_object accepts any type, so each parameter must state its own.
        pairs = ((cast(name, Text), _cast_field_value(value)) for name, value in doc.items())
        return func.jsonb_build_object(*chain.from_iterable(pairs), type_=JSONB)
    sql_type = getattr(doc, "type", None)
    # A TypeDecorator has its database type in `impl_instance`.
    sql_type = getattr(sql_type, "impl_instance", sql_type)
    if isinstance(doc, list | tuple) or isinstance(sql_type, ARRAY):
        return cast(doc, ARRAY(Text))
    if isinstance(sql_type, JSON):
        return cast(doc, JSONB)
    return cast(doc, Text)


def _cast_field_value(value: Any) -> Any:
    return value if _is_expression(value) else cast(literal(dump_json(value), Text), JSONB)


def include_name(name: str | None, type_: str, parent_names: Mapping[Any, str | None]) -> bool:
    """Exclude the schema `bayes` from autogenerate. Pass this to Alembic's `context.configure`."""
    return (name if type_ == "schema" else parent_names.get("schema_name")) != "bayes"


def install(connection: Connection) -> None:
    """Run `Bayes.install` in the transaction of `connection`, such as Alembic's `op.get_bind()`."""
    _call_client(connection, lambda bayes: bayes.install())


def uninstall(connection: Connection, drop_models: bool = False) -> None:
    """Run `Bayes.uninstall` in the transaction of `connection`."""
    _call_client(connection, lambda bayes: bayes.uninstall(drop_models))


def _call_client(connection: Connection, call: Callable[[Any], Any]) -> None:
    """Pass `call` a client on `connection`, which may be the one that `run_sync` provides."""
    driver_connection = connection.connection.driver_connection
    if not isinstance(driver_connection, psycopg.Connection | psycopg.AsyncConnection):
        raise SetupError(
            f'This needs the driver psycopg, not "{connection.dialect.driver}". Migrate with a '
            "postgresql+psycopg:// URL, or run pg-bayes install first."
        )
    # SQLAlchemy commits only a transaction that it has begun.
    if not connection.in_transaction():
        connection.begin()
    if isinstance(driver_connection, psycopg.AsyncConnection):
        await_(call(AsyncBayes(driver_connection)))
    else:
        call(Bayes(driver_connection))
