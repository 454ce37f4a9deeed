"""The operations of a database, as opposed to those of one model."""

from collections.abc import Iterable
from typing import Any, Concatenate, cast

from .installation import build_install_steps, build_uninstall_steps
from .management import ManagementOperations
from .operations import operation
from .publishing import PublishingOperations
from .settings import CreationOperations
from .statements import format_select
from .steps import Parameters, Row, Steps, fetch_dicts, fetch_tuples, fetch_value
from .values import Doc, is_missing, to_builtin, to_doc


def _take_model_name[**P, T](method: operation[P, T]) -> operation[Concatenate[str, P], T]:
    """Adapt an operation of a model, so that it takes the model's name as first argument."""

    def build_steps(self: Any, /, model: str, *args: Any, **kwargs: Any) -> Steps[T]:
        return method.build_steps(self.model(model), *args, **kwargs)

    build_steps.__name__ = method.build_steps.__name__
    build_steps.__doc__ = method.build_steps.__doc__
    return cast("operation[Concatenate[str, P], T]", operation(build_steps))


class DatabaseOperations[M](CreationOperations[M]):
    """The base of `Bayes` and `AsyncBayes`. `M` is the class of their models."""

    @operation
    def call(self, function: str, *arguments: Any, **options: Any) -> Steps[list[tuple[Any, ...]]]:
        """Return the rows of `bayes.function(...)` as tuples. `options` are passed by name."""
        return fetch_tuples(*format_select(function, *arguments, **options))

    @operation
    def rows(self, query: str, arguments: Parameters = None) -> Steps[list[Row]]:
        """Return the rows of `query` as dicts. `arguments` fill its placeholders."""
        return fetch_dicts(query, arguments)

    @operation
    def install(self) -> Steps[None]:
        """Install pg_bayes in the database, or upgrade it.

        That needs a superuser. If it is up to date, the call succeeds for any role.
        """
        return build_install_steps()

    @operation
    def uninstall(self, drop_models: bool = False) -> Steps[None]:
        """Remove pg_bayes from the database. It must have no models, unless `drop_models`."""
        return build_uninstall_steps(drop_models)

    @operation
    def refresh_engine(self) -> Steps[bool]:
        """Compile the engine for the server's current Python, and return whether it was stale."""
        return fetch_value("SELECT bayes.refresh_engine()")

    @operation
    def models(self) -> Steps[list[Row]]:
        """Return the rows of the view `models`."""
        # A missing schema then raises the same error as in other calls, not "undefined table".
        yield from fetch_value("SELECT 'bayes'::regnamespace")
        return (yield from fetch_dicts("SELECT * FROM bayes.models"))

    @operation
    def classify(self, doc: Doc | None) -> Steps[str | None]:
        """Return the default model's best label for `doc`."""
        return fetch_value(*format_select("classify", to_doc(doc)))

    @operation
    def conditional_probability(
        self, event: Iterable[bool | None], given: Iterable[bool | None]
    ) -> Steps[Row]:
        """Return P(event | given) for two columns of equal length, with its 95% interval."""
        events, conditions = (
            [None if is_missing(value) else to_builtin(value) for value in column]
            for column in (event, given)
        )
        if len(events) != len(conditions):
            raise ValueError(f"event has {len(events)} values, and given has {len(conditions)}")
        query = """SELECT (bayes.conditional_probability(event, given)).*
                   FROM unnest(%s::boolean[], %s::boolean[]) AS r (event, given)"""
        return (yield from fetch_dicts(query, [events, conditions]))[0]

    alter_model = _take_model_name(ManagementOperations.alter_model)
    drop_model = _take_model_name(ManagementOperations.drop_model)
    rename_model = _take_model_name(ManagementOperations.rename_model)
    copy_model = _take_model_name(ManagementOperations.copy_model)
    replace_model = _take_model_name(ManagementOperations.replace_model)
    merge_model = _take_model_name(ManagementOperations.merge_model)
    import_model = _take_model_name(ManagementOperations.import_model)
    publish = _take_model_name(PublishingOperations.publish)
    unpublish = _take_model_name(PublishingOperations.unpublish)
    sync = _take_model_name(PublishingOperations.sync)
    grant_model = _take_model_name(ManagementOperations.grant_model)
    revoke_model = _take_model_name(ManagementOperations.revoke_model)
