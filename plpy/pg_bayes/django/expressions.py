"""Query expressions. Every argument is cast, so that the call needs no polymorphic function."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db.models import FloatField, Func, JSONField, TextField, Value
from django.db.models.functions import Cast, JSONObject

from ..client.values import Label, to_label, to_labels


class _Doc(Func):
    """Casts a field name, an expression or a mapping of them to text, text[] or jsonb."""

    template = "(%(expressions)s)::%(sql_type)s"

    def __init__(self, doc: Any) -> None:
        super().__init__(JSONObject(**doc) if isinstance(doc, Mapping) else doc)

    def as_sql(self, compiler: Any, connection: Any, *args: Any, **context: Any) -> Any:
        (source,) = self.get_source_expressions()
        # A GeneratedField has its type in `output_field`.
        field = getattr(source.output_field, "output_field", source.output_field)
        # A key of a JSONField is text if it is selected with KT.
        sql_type = "jsonb" if isinstance(field, JSONField) else "text"
        sql_type += "[]" * isinstance(field, ArrayField)
        return super().as_sql(compiler, connection, *args, sql_type=sql_type, **context)


def _cast_argument(value: Any, field: Any) -> Cast:
    """Cast `value`, which is an expression or else a literal, to the type of `field`."""
    return Cast(value if hasattr(value, "resolve_expression") else Value(value, field), field)


class Classify(Func):
    """The best label of `doc` in the model named `model`, or NULL if the model abstains.

    `doc` is a field name or an expression. For a model with fields, it is a mapping from each
    field to one of those. `min_probability` and `among` are as in `bayes.classify`.
    """

    function = "bayes.classify"

    def __init__(
        self,
        model: Any,
        doc: Any,
        min_probability: Any = None,
        among: Iterable[Label] | None = None,
    ) -> None:
        super().__init__(
            _cast_argument(model, TextField()),
            _Doc(doc),
            _cast_argument(min_probability, FloatField()),
            _cast_argument(to_labels(among), ArrayField(TextField())),
            output_field=TextField(),
        )


class Probability(Func):
    """The probability that `doc` has `label`. `model` and `doc` are as in `Classify`.

    `label` is a literal, or an expression such as `F("team")`.
    """

    function = "bayes.probability"

    def __init__(self, model: Any, doc: Any, label: Any) -> None:
        label = label if hasattr(label, "resolve_expression") else to_label(label)
        super().__init__(
            _cast_argument(model, TextField()),
            _Doc(doc),
            _cast_argument(label, TextField()),
            output_field=FloatField(),
        )
