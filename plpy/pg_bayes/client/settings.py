"""The operations that take all of a model's settings."""

from collections.abc import Callable, Mapping
from typing import Any

from .batches import Examples
from .model_base import ModelBase
from .operations import operation
from .statements import format_select
from .steps import Steps, fetch_value
from .values import Tokenizer, to_setting


class CreationOperations[M]:
    """The operations of a database that return a model, of the class `M`."""

    _model_class: Callable[[Any, str], M]

    def model(self, model: str) -> M:
        """Return a reference to the model named `model`. Its existence is checked on use."""
        return self._model_class(self, model)

    @operation
    def create_model(
        self,
        model: str,
        algorithm: str | None = None,
        tokenizer: Tokenizer | None = None,
        fields: Mapping[str, str] | str | None = None,
        multilabel: bool | None = None,
        alpha: float | None = None,
        prior: str | None = None,
        tfidf: bool | None = None,
        if_not_exists: bool | None = None,
        format: str | None = None,
        max_length: int | None = None,
    ) -> Steps[M]:
        """Create an empty model named `model`, and return a reference to it."""
        select = format_select(
            "create_model",
            model,
            algorithm=algorithm,
            tokenizer=to_setting(tokenizer),
            fields=to_setting(fields),
            multilabel=multilabel,
            alpha=alpha,
            prior=prior,
            tfidf=tfidf,
            if_not_exists=if_not_exists,
            format=format,
            max_length=max_length,
        )
        yield from fetch_value(*select)
        return self.model(model)


class RebuildOperations(ModelBase):
    @operation
    def rebuild(
        self,
        query: Examples | None = None,
        algorithm: str | None = None,
        tokenizer: Tokenizer | None = None,
        fields: Mapping[str, str] | str | None = None,
        multilabel: bool | None = None,
        alpha: float | None = None,
        prior: str | None = None,
        tfidf: bool | None = None,
        force: bool | None = None,
        format: str | None = None,
        max_length: int | None = None,
    ) -> Steps[None]:
        """Train from scratch on the attached tables and `query`, with the given settings."""
        return self._execute(
            "rebuild",
            query=query,
            algorithm=algorithm,
            tokenizer=to_setting(tokenizer),
            fields=to_setting(fields),
            multilabel=multilabel,
            alpha=alpha,
            prior=prior,
            tfidf=tfidf,
            force=force,
            format=format,
            max_length=max_length,
        )
