"""Converts a matrix of scores, with a row for each document, to labels and probabilities."""

from __future__ import annotations

from copy import copy
from typing import TYPE_CHECKING

from ..algorithms.base import ModelTotals
from ..arrays import np
from .platt import MAX_EXPONENT, parse_sigmoids

if TYPE_CHECKING:
    from ..arrays import Array
    from ..settings.model_settings import Settings


def compute_sigmoids(slopes: Array, intercepts: Array, log_odds: Array) -> Array:
    return 1.0 / (1.0 + np.exp(np.minimum(-slopes * log_odds - intercepts, MAX_EXPONENT)))


class Predictions:
    """The uncalibrated scores of documents that have the same candidate `labels`.

    `indices` are the documents' positions in their batch.
    """

    def __init__(
        self,
        settings: Settings,
        labels: list[str],
        indices: Array,
        known_counts: Array,
        scores: Array,
        temperature_factor: float = 1.0,
    ) -> None:
        self.labels = labels
        self.indices = indices
        self.scores = scores
        self.known_counts = known_counts
        algorithm = settings.scoring_algorithm(np, 1.0, ModelTotals(len(labels), 0, 0.0, 0.0))
        factors = algorithm.get_inverse_temperature(known_counts)
        self.inverse_temperatures = factors / np.where(known_counts > 0, temperature_factor, 1.0)
        # False for an abstention.
        self.is_decided = (known_counts > 0) & (len(labels) > 1)

    def select(self, is_selected: Array) -> Predictions:
        """Return the predictions of the documents where the boolean array is true."""
        if is_selected.all():
            return self
        selected = copy(self)
        for name in "indices", "scores", "known_counts", "inverse_temperatures", "is_decided":
            setattr(selected, name, getattr(self, name)[is_selected])
        return selected

    def find_best(self, tolerance: float = 0.0) -> tuple[Array, Array]:
        """Return the index and the score of the first label within `tolerance` of the best."""
        if not self.labels:
            return np.zeros(len(self.indices), np.int64), np.zeros(len(self.indices))
        rows, best = np.arange(len(self.indices)), self.scores.argmax(1)
        if tolerance:
            best = (self.scores >= self.scores[rows, best][:, None] - tolerance).argmax(1)
        return best, self.scores[rows, best]

    def compute_logits(self, best_scores: Array, temperature: float) -> Array:
        """Return the softmax's exponents less the best. A bare prior is not calibrated."""
        factors = self.inverse_temperatures / np.where(self.known_counts > 0, temperature, 1.0)
        logits = self.scores - best_scores[:, None]
        logits *= factors[:, None]
        return logits

    def compute_tag_probabilities(self, calibration: str | None) -> Array:
        sigmoids = parse_sigmoids(calibration)
        parameters = np.array([sigmoids[label] for label in self.labels]).reshape(-1, 2)
        return compute_sigmoids(parameters[:, 0], parameters[:, 1], self.scores)


def sum_exponentials(logits: Array, dtype: type = float) -> Array:
    """Return each row's softmax denominator. Underflow is slow, so logits are clipped."""
    odds = logits.astype(dtype)
    np.exp(np.maximum(odds, -60.0, out=odds), out=odds)
    return (odds @ np.ones(logits.shape[1], dtype)).astype(float)
