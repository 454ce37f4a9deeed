"""Reversible migration operations. They run in the migration's transaction."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.core.exceptions import FieldDoesNotExist
from django.db import DEFAULT_DB_ALIAS, connections, router
from django.db.migrations.operations.base import Operation, OperationCategory

from ..client import Bayes, Model

# The parameters of `attach` that name a column.
_COLUMN_PARAMETERS = (
    "doc_column",
    "label_column",
    "only_if",
    "weight_column",
    "predict_into",
    "probability_into",
)


def get_bayes(using: str = DEFAULT_DB_ALIAS) -> Bayes:
    """Return a client on Django's connection `using`. Its calls take part in `atomic` blocks."""
    connection = connections[using]
    connection.ensure_connection()
    return Bayes(connection.connection)


class _ClientOperation(Operation, ABC):
    """An operation that calls the client. Like Django's own, it skips other databases."""

    category = OperationCategory.ADDITION
    reduces_to_sql = False

    def state_forwards(self, app_label: str, state: Any) -> None:
        """Django's project state has no record of pg_bayes."""

    def database_forwards(
        self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any
    ) -> None:
        self._run(self._apply, app_label, schema_editor.connection, to_state.apps)

    def database_backwards(
        self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any
    ) -> None:
        self._run(self._revert, app_label, schema_editor.connection, from_state.apps)

    def _run(self, action: Callable[..., None], app_label: str, connection: Any, apps: Any) -> None:
        if connection.vendor == "postgresql" and router.allow_migrate(connection.alias, app_label):
            with connection.wrap_database_errors:
                action(get_bayes(connection.alias), app_label, apps)

    @abstractmethod
    def _apply(self, bayes: Bayes, app_label: str, apps: Any) -> None:
        """Migrate forwards. `apps` has the historical models."""

    @abstractmethod
    def _revert(self, bayes: Bayes, app_label: str, apps: Any) -> None:
        """Migrate backwards."""


def _copy_parameters[F](method: Any, *leading_names: str) -> Callable[[F], F]:
    """Return a decorator that declares `leading_names`, then the parameters of `method`.

    When Django writes a migration, as in `squashmigrations`, it keeps only declared parameters.
    """
    self, *parameters = inspect.signature(method).parameters.values()
    leading = [self.replace(name=name) for name in leading_names]

    def decorate(constructor: Any) -> Any:
        constructor.__signature__ = inspect.Signature([self, *leading, *parameters])
        return constructor

    return decorate


def _bind_arguments(constructor: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
    """Return the arguments by name. Raise TypeError if `constructor` does not declare them."""
    return inspect.signature(constructor).bind(*args, **kwargs).arguments


class Install(_ClientOperation):
    """Installs or upgrades pg_bayes, as `Bayes.install` does.

    The reverse uninstalls it, unless models remain, it is an extension, or the role is not a
    superuser. In those cases this migration is not its only user, or did not install it.
    """

    def _apply(self, bayes: Bayes, app_label: str, apps: Any) -> None:
        bayes.install()

    def _revert(self, bayes: Bayes, app_label: str, apps: Any) -> None:
        is_removable = bayes.rows(
            """SELECT true FROM pg_catalog.pg_namespace
               WHERE nspname = 'bayes' AND pg_catalog.current_setting('is_superuser') = 'on'
                 AND NOT EXISTS (SELECT FROM pg_catalog.pg_extension WHERE extname = 'pg_bayes')"""
        )
        if is_removable and not bayes.models():
            bayes.uninstall()

    def describe(self) -> str:
        return "Install pg_bayes"


class CreateModel(_ClientOperation):
    """Creates a Bayes model, with the arguments of `Bayes.create_model`. The reverse drops it."""

    @_copy_parameters(Bayes.create_model)
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.arguments = _bind_arguments(self.__init__, *args, **kwargs)  # type: ignore[misc]

    def _apply(self, bayes: Bayes, app_label: str, apps: Any) -> None:
        bayes.create_model(**self.arguments)

    def _revert(self, bayes: Bayes, app_label: str, apps: Any) -> None:
        bayes.drop_model(self.arguments["model"])

    def describe(self) -> str:
        return f"Create Bayes model {self.arguments['model']}"


class Attach(_ClientOperation):
    """Attaches the Bayes model `model`, with the arguments of `Model.attach`.

    `source` is a Django model's name, with its app label if that is another, or else a table.
    Columns are field names, or else column names. The reverse detaches and untrains the rows.
    """

    @_copy_parameters(Model.attach, "model")
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.options = _bind_arguments(self.__init__, *args, **kwargs)  # type: ignore[misc]
        self.model, self.source = self.options.pop("model"), self.options.pop("source")

    def _apply(self, bayes: Bayes, app_label: str, apps: Any) -> None:
        table, options = self._resolve_names(app_label, apps)
        bayes.model(self.model).attach(table, **options)

    def _revert(self, bayes: Bayes, app_label: str, apps: Any) -> None:
        table, _ = self._resolve_names(app_label, apps)
        bayes.model(self.model).detach(table, forget=True)

    def _resolve_names(self, app_label: str, apps: Any) -> tuple[str, dict[str, Any]]:
        """Return the table's name in SQL, and the options with columns in place of fields."""
        source_app_label, _, model_name = self.source.rpartition(".")
        try:
            meta = apps.get_model(source_app_label or app_label, model_name)._meta
        except LookupError:
            return self.source, self.options
        options = dict(self.options)
        for parameter in _COLUMN_PARAMETERS:
            with suppress(KeyError, FieldDoesNotExist):
                options[parameter] = meta.get_field(options[parameter]).column
        # As in Django, a name that is already quoted may include a schema.
        return meta.db_table if meta.db_table[0] == '"' else f'"{meta.db_table}"', options

    def describe(self) -> str:
        return f"Attach Bayes model {self.model} to {self.source}"
