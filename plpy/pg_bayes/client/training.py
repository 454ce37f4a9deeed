"""The operations that train a model."""

from collections.abc import Mapping
from typing import Any

from .batches import Examples, Pairs, format_unnest, split_pairs
from .model_base import ModelBase
from .operations import operation
from .statements import format_call
from .steps import Query, Steps, Transaction, fetch_tuples
from .values import Doc, Target, dump_json, to_doc, to_setting, to_target

# train_from's query takes no parameters, so a batch is passed in transaction-local settings.
# Unlike a temporary table, these need no privilege.
_STORE_BATCH = """
SELECT set_config('bayes._docs', %s, true) IS NULL, set_config('bayes._labels', %s, true) IS NULL
"""
_DOCS, _LABELS = "current_setting('bayes._docs')::json", "current_setting('bayes._labels')::json"


class TrainingOperations(ModelBase):
    @operation
    def train(self, doc: Doc, label: Target, weight: float | None = None) -> Steps[None]:
        """Train on `doc` under `label`."""
        return self._execute("train", to_doc(doc), to_target(label), weight=weight)

    @operation
    def untrain(self, doc: Doc, label: Target) -> Steps[None]:
        """Undo the latest training of `doc` under `label`."""
        return self._execute("untrain", to_doc(doc), to_target(label))

    @operation
    def retrain(self, doc: Doc, label: Target, weight: float | None = None) -> Steps[None]:
        """Undo all training of `doc`, then train on it under `label`."""
        return self._execute("retrain", to_doc(doc), to_target(label), weight=weight)

    @operation
    def train_from(self, query: Examples) -> Steps[int]:
        """Train on the rows of a SELECT, or on (doc, label) pairs, and return their number."""
        if isinstance(query, str):
            return self._fetch_value("train_from", query)
        return self._train_pairs(query)

    @operation
    def untrain_from(self, query: Examples) -> Steps[int]:
        """Untrain the rows of a SELECT, or (doc, label) pairs, and return their number."""
        row = yield from self._fetch_row("untrain_from", query=query)
        return int(row["untrain_from"])

    @operation
    def train_many(self, pairs: Pairs) -> Steps[int]:
        """Train on `pairs` atomically, skip those with a missing value, and return the count."""
        return self._train_pairs(pairs)

    def _train_pairs(self, pairs: Pairs) -> Steps[int]:
        # This checks the model and the privilege, and begins the caller's transaction if it is due.
        yield from self._fetch_value("train_from", "SELECT ''::text, ''::text WHERE false")
        trained_count: int = yield Transaction(self._train_batches(pairs))
        return trained_count

    def _train_batches(self, pairs: Pairs) -> Steps[int]:
        trained_count = 0
        for batch in split_pairs(pairs):
            yield Query(_STORE_BATCH, [dump_json(batch.docs), dump_json(batch.labels)])
            docs = format_unnest(_DOCS, batch.doc_type)
            labels = format_unnest(_LABELS, batch.label_type)
            query = f"SELECT {docs} AS doc, {labels} AS label"
            trained_count += yield from self._fetch_value("train_from", query)
        yield Query(_STORE_BATCH, ["", ""])
        return trained_count

    @operation
    def attach(
        self,
        source: str,
        doc_column: str | None = None,
        label_column: str | None = None,
        only_if: str | None = None,
        weight_column: str | None = None,
        predict_into: str | None = None,
        probability_into: str | None = None,
        min_probability: float | None = None,
        self_train: Mapping[str, Any] | str | None = None,
        backfill: bool | None = None,
        if_not_exists: bool | None = None,
    ) -> Steps[None]:
        """Keep the model equal to the table `source`, whose name is written as in SQL."""
        return self._execute(
            "attach",
            source,
            doc_column=doc_column,
            label_column=label_column,
            only_if=only_if,
            weight_column=weight_column,
            predict_into=predict_into,
            probability_into=probability_into,
            min_probability=min_probability,
            self_train=to_setting(self_train),
            backfill=backfill,
            if_not_exists=if_not_exists,
        )

    @operation
    def fill_predictions(
        self, source: str, batch_size: int | None = None, overwrite: bool | None = None
    ) -> Steps[None]:
        """Fill the prediction columns of `source`. It commits, so it needs autocommit."""
        options = {"batch_size": batch_size, "overwrite": overwrite}
        call, parameters = format_call("fill_predictions", self.name, source, **options)
        yield from fetch_tuples(f"CALL {call}", parameters)

    @operation
    def detach(self, source: str, forget: bool | None = None) -> Steps[None]:
        """Remove the triggers from the table `source`. `forget` also untrains its rows."""
        return self._execute("detach", source, forget=forget)
