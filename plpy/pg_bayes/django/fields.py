"""Model fields for the columns that an attachment's trigger fills."""

from functools import cache
from typing import TYPE_CHECKING, Any

from django.db import models
from django.db.models.signals import class_prepared, post_delete, post_save
from django.dispatch import receiver

# These classes are generic only in the type stubs.
if TYPE_CHECKING:
    _Field = models.Field[Any, Any]
    _TextField = models.TextField[str | None, str | None]
    _FloatField = models.FloatField[float | None, float | None]
    _ForeignKey = models.ForeignKey[Any, Any]
else:
    _Field, _TextField, _FloatField = object, models.TextField, models.FloatField
    _ForeignKey = models.ForeignKey


class PredictionFieldMixin(_Field):
    """Makes a field read-only, and loads its value from the database when an instance is saved."""

    # INSERT returns the column.
    db_returning = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs = {"null": True, "blank": True, "editable": False, **kwargs}
        super().__init__(*args, **kwargs)

    def pre_save(self, model_instance: models.Model, add: bool) -> Any:
        # Assigning the column to itself keeps a stale instance from overwriting it, and Django
        # returns every column that an UPDATE sets to an expression.
        return None if add else models.F(self.attname)


class PredictedLabelField(PredictionFieldMixin, _TextField):
    """A column for `predict_into`."""


class PredictedProbabilityField(PredictionFieldMixin, _FloatField):
    """A column for `probability_into`."""


class PredictedForeignKey(PredictionFieldMixin, _ForeignKey):
    """A column for `predict_into`, where the labels are the keys of the model `to`.

    Deleting an instance of `to` predicts again for the rows that refer to it.
    """

    def __init__(self, to: Any, on_delete: Any = models.DO_NOTHING, **kwargs: Any) -> None:
        super().__init__(to, on_delete, **kwargs)

    def contribute_to_related_class(self, cls: Any, related: Any) -> None:
        super().contribute_to_related_class(cls, related)
        # A delete through a proxy has the proxy as its sender, and a proxy may be defined later.
        self._referenced_model = cls._meta.concrete_model
        for app_models in cls._meta.apps.all_models.values():
            for model in app_models.values():
                self._connect_delete_signal(model)
        class_prepared.connect(self._connect_delete_signal)

    def _connect_delete_signal(self, sender: Any, **_: Any) -> None:
        # SET_NULL would run before the delete, so the trigger would predict the same key again.
        if sender._meta.concrete_model is self._referenced_model:
            post_delete.connect(self._clear_references, sender=sender)

    def _clear_references(self, instance: models.Model, using: str, **_: Any) -> None:
        key = getattr(instance, self.target_field.attname)
        rows = self.model._base_manager.using(using).filter(**{self.attname: key})
        rows.update(**{self.attname: None})


@cache
def _list_prediction_fields(model: type[models.Model]) -> list[Any]:
    return [field for field in model._meta.fields if isinstance(field, PredictionFieldMixin)]


@receiver(post_save)
def _refresh_predictions(
    sender: type[models.Model], instance: models.Model, using: str, update_fields: Any, **_: Any
) -> None:
    """After `save(update_fields=...)`, load the predictions that its UPDATE did not return."""
    if update_fields is not None:
        fields = _list_prediction_fields(sender)
        if names := [field.attname for field in fields if field.name not in update_fields]:
            instance.refresh_from_db(using, names)
