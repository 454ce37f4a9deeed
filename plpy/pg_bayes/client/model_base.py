"""What the operations of a model are built from."""

from collections.abc import Iterable
from typing import Any

from .batches import Examples, list_doc_values
from .staging import run_on_staged_examples
from .statements import format_call, format_select
from .steps import Row, Steps, Transaction, fetch_dicts, fetch_value
from .values import is_data_frame


class ModelBase:
    """A reference to the model `name`. The `_fetch_*` methods pass that name as first argument."""

    def __init__(self, bayes: Any, name: str) -> None:
        self.bayes = bayes
        self.name = name

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @property
    def connection(self) -> Any:
        return self.bayes.connection

    def _execute(self, function: str, *arguments: Any, **options: Any) -> Steps[None]:
        """Call the SQL `function`, and discard its result."""
        yield from self._fetch_rows(function, *arguments, **options)

    def _fetch_value(self, function: str, *arguments: Any, **options: Any) -> Steps[Any]:
        """Call the scalar SQL `function`, and return its value."""
        call, parameters = format_call(function, self.name, *arguments, **options)
        return fetch_value(f"SELECT {call}", parameters)

    def _fetch_rows(self, function: str, *arguments: Any, **options: Any) -> Steps[list[Row]]:
        """Call the SQL `function`, and return its rows.

        The option `query` may be (doc, label) pairs instead of SQL.
        """

        def fetch(query: str | None) -> Steps[list[Row]]:
            named = options | {"query": query}
            return fetch_dicts(*format_select(function, self.name, *arguments, **named))

        examples: Examples | None = options.get("query")
        if examples is None or isinstance(examples, str):
            return (yield from fetch(examples))
        yield from self._require_model()
        rows: list[Row] = yield Transaction(run_on_staged_examples(examples, fetch))
        return rows

    def _fetch_row(self, function: str, *arguments: Any, **options: Any) -> Steps[Row]:
        """Like `_fetch_rows`, for a function that returns exactly one row."""
        return (yield from self._fetch_rows(function, *arguments, **options))[0]

    def _fetch_view(self, view: str) -> Steps[list[Row]]:
        """Return this model's rows in `view`."""
        # Without the privilege `read`, the view has no rows, whereas `tokenize` raises an error.
        yield from fetch_value("SELECT bayes.tokenize(%s, NULL::text)", [self.name])
        query = f"SELECT * FROM bayes.{view} WHERE model = %s"
        return (yield from fetch_dicts(query, [self.name]))

    def _fetch_fields(self) -> Steps[dict[str, str] | None]:
        return fetch_value("SELECT bayes._get_fields(%s, current_user)", [self.name])

    def _require_model(self) -> Steps[Any]:
        """Raise if the model is missing or inaccessible. This also begins a due transaction."""
        return fetch_value("SELECT bayes.classify(%s, NULL::text)", [self.name])

    def _list_docs(self, docs: Any, parameter: str) -> Steps[Iterable[Any]]:
        """Return the docs in the collection `docs`. `parameter` names it in error messages.

        The rows of a one-column DataFrame are mappings only if the model has fields.
        """
        if is_data_frame(docs) and len(docs.columns) == 1 and not (yield from self._fetch_fields()):
            docs = docs.iloc[:, 0]
        return list_doc_values(docs, parameter)
