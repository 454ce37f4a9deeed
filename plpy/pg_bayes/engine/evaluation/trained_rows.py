"""The job with which `fill_predictions` scores labelled rows, each without its own training."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..arrays import np
from ..cache.array_classifier import format_probabilities, select_labels, select_tags
from .predictor import Predictor, TrainingRecords, factorize

if TYPE_CHECKING:
    from typing import Any

    from ..arrays import Array
    from ..cache.cached_model import CachedModel
    from ..cache.jobs import Job
    from ..cache.session import Session
    from ..scoring.predictions import Predictions
    from .examples import Examples


class _RowPredictor(Predictor):
    """Leaves out one training record with the row's label and weight, and skips no row."""

    def find_records(
        self, examples: Examples, chunk: slice
    ) -> Job[tuple[TrainingRecords, Array, Array]]:
        digests = examples.compute_digests(self.model.settings, chunk)
        keys, key_ids = factorize(zip(digests, examples.labels[chunk], examples.weights[chunk]))
        reply = yield {"digests": [digest for digest, _, _ in keys]}
        found = zip(*[reply[name] or [] for name in ("indices", "labels", "weights")])
        positions = {
            index: position
            for position, (index, label, weight) in enumerate(found)
            if keys[index - 1][1:] == (label, weight)
        }.values()
        own = {name: [column[i] for i in positions] for name, column in reply.items()}
        own["copy_counts"] = [1] * len(positions)
        return TrainingRecords(self.model, own, len(keys)), key_ids, np.zeros(len(digests), bool)


def predict_trained_rows(
    session: Session, model: CachedModel, examples: Examples, min_probability: float
) -> Job[dict[str, Any]]:
    labels, probabilities = np.full(len(examples), None, object), np.full(len(examples), -1.0)

    def consume(predictions: Predictions) -> None:
        labels[predictions.indices], probabilities[predictions.indices], _ = (
            select_tags(model, predictions, min_probability, 0, None)
            if model.settings.multilabel
            else select_labels(model, predictions, min_probability, None)
        )

    yield from _RowPredictor(session, model, consume, includes_pruned=True).predict(examples)
    return {"labels": labels.tolist(), "probabilities": format_probabilities(probabilities)}
