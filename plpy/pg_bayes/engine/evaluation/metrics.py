"""Accumulates how predictions compare with the true labels, in constant memory."""

from __future__ import annotations

import json
from collections import Counter
from math import log
from sys import float_info
from typing import TYPE_CHECKING

from ..arrays import np
from ..scoring.predictions import sum_exponentials

if TYPE_CHECKING:
    from typing import Any

    from ..arrays import Array
    from ..scoring.predictions import Predictions

    Row = dict[str, Any]

# In the confusion matrix: an abstention, or the missing counterpart of a tag. No label is empty.
NO_LABEL = ""
THRESHOLDS = [*[step / 20 for step in range(20)], 0.99, 0.999]
TAG_THRESHOLD = 0.5
# The loss of a label that is ruled out, instead of infinity. scikit-learn uses the same.
MAX_LOSS = -log(float_info.epsilon)
# Scores closer than this are tied, as they would be in the row path's fixed point.
TIE_TOLERANCE = 1e-10
_SUMS = ("documents", "left_out", "skipped", "correct", "abstentions", "decisions", "loss")


class Outcomes:
    """Predictions under a calibration, beside each document's list of true labels."""

    def __init__(
        self,
        predictions: Predictions,
        true_labels: list[list[str]],
        calibration: str | None,
        multilabel: bool,
    ) -> None:
        self.labels, self.true_labels = predictions.labels, true_labels
        indices = {label: index for index, label in enumerate(self.labels)}
        rows = np.arange(len(true_labels))
        best, best_scores = predictions.find_best(TIE_TOLERANCE)
        # -1 stands for an abstention, or for a label that the model lacks.
        self.predicted = np.where(predictions.is_decided, best, -1)
        # The true labels of all the documents, concatenated.
        self.true_ids = np.array(
            [indices.get(c, -1) for each in true_labels for c in each], np.int64
        )
        if multilabel:
            self.true_rows = np.repeat(rows, list(map(len, true_labels)))
            self.probabilities = predictions.compute_tag_probabilities(calibration)
            is_true = np.zeros((len(rows), len(self.labels) + 1), bool)
            is_true[self.true_rows, self.true_ids] = True
            self.is_true, self.is_tagged = is_true[:, :-1], self.probabilities >= TAG_THRESHOLD
            self.unknown_counts = np.bincount(
                self.true_rows[self.true_ids < 0], minlength=len(rows)
            )
            truths = np.where(self.is_true, self.probabilities, 1.0 - self.probabilities)
            self.losses = -np.log(np.maximum(truths, float_info.epsilon)).sum(1)
            self.losses += MAX_LOSS * self.unknown_counts
            least_likely = truths.min(1, initial=1.0) * (self.unknown_counts == 0)
            self.log_probabilities = np.log(least_likely)
            self.is_best_correct = is_true[rows, best]
            self.best_probabilities = self.probabilities[rows, best] if self.labels else best_scores
        else:
            logits = predictions.compute_logits(best_scores, float(calibration or 1))
            self.logits = logits
            self.best_probabilities = 1.0 / sum_exponentials(logits)
            true_logits = logits[rows, self.true_ids] if self.labels else best_scores
            log_probabilities = true_logits + np.log(self.best_probabilities)
            self.log_probabilities = np.where(self.true_ids < 0, -np.inf, log_probabilities)
            self.losses = np.minimum(-self.log_probabilities, MAX_LOSS)
            self.is_best_correct = best == self.true_ids
        self.multilabel = multilabel

    def get_probabilities(self, label: str) -> Array:
        """Return each document's probability of `label`, which is 0 if the model lacks it."""
        if label not in self.labels:
            return np.zeros(len(self.true_labels))
        index = self.labels.index(label)
        if self.multilabel:
            return self.probabilities[:, index]
        return np.exp(self.logits[:, index]) * self.best_probabilities


def _sum_by_bin(bins: Array, bin_count: int, *weights: Array) -> Array:
    return np.array([np.bincount(bins, each, bin_count) for each in (None, *weights)]).T


class MetricsAccumulator:
    """`state` is the result of an earlier `serialize`. Each `list_*` method is one report."""

    def __init__(self, state: str | None = None) -> None:
        self.documents = self.left_out = self.skipped = 0
        self.correct = self.abstentions = self.decisions = 0
        self.loss = 0.0
        # From each threshold to the next: the predictions, and the correct ones.
        self.threshold_bins = np.zeros((len(THRESHOLDS), 2))
        # For each tenth of probability: the predictions, their probabilities, and the correct ones.
        self.reliability_bins = np.zeros((10, 3))
        self.confusion: Counter[tuple[str, str]] = Counter()
        if state:
            sums, threshold_bins, reliability_bins, cells = json.loads(state)
            vars(self).update(zip(_SUMS, sums))
            self.threshold_bins, self.reliability_bins = (
                np.array(threshold_bins),
                np.array(reliability_bins),
            )
            self.confusion.update(
                {(actual, predicted): count for actual, predicted, count in cells}
            )

    def serialize(self) -> str:
        cells = [[*pair, count] for pair, count in self.confusion.items()]
        bins = self.threshold_bins.tolist(), self.reliability_bins.tolist()
        return json.dumps([[getattr(self, name) for name in _SUMS], *bins, cells])

    def add_outcomes(self, outcomes: Outcomes) -> None:
        is_decided, names = outcomes.predicted >= 0, [*outcomes.labels, NO_LABEL]
        probabilities, is_correct = (
            outcomes.best_probabilities[is_decided],
            outcomes.is_best_correct[is_decided],
        )
        self.documents += len(is_decided)
        self.abstentions += len(is_decided) - len(probabilities)
        self.loss += float(outcomes.losses.sum())
        bins = np.searchsorted(THRESHOLDS, probabilities, "right") - 1
        self.threshold_bins += _sum_by_bin(bins, len(THRESHOLDS), is_correct)
        if outcomes.multilabel:
            self._add_tags(outcomes)
            probabilities, is_correct = outcomes.probabilities.ravel(), outcomes.is_true.ravel()
        else:
            self.decisions += len(is_decided)
            self.correct += int(is_correct.sum())
            predicted = [names[index] for index in outcomes.predicted.tolist()]
            self.confusion.update(zip([labels[0] for labels in outcomes.true_labels], predicted))
        bins = np.minimum((probabilities * 10).astype(np.int64), 9)
        self.reliability_bins += _sum_by_bin(bins, 10, probabilities, is_correct)

    def _add_tags(self, outcomes: Outcomes) -> None:
        is_true, is_tagged = outcomes.is_true, outcomes.is_tagged
        self.decisions += is_true.size + int(outcomes.unknown_counts.sum())
        self.correct += int(((is_true == is_tagged).all(1) & (outcomes.unknown_counts == 0)).sum())
        for actual, predicted in (True, True), (True, False), (False, True):
            counts = ((is_true == actual) & (is_tagged == predicted)).sum(0).tolist()
            for label, count in zip(outcomes.labels, counts):
                if count:
                    self.confusion[
                        label if actual else NO_LABEL, label if predicted else NO_LABEL
                    ] += count
        for row in np.flatnonzero(outcomes.unknown_counts).tolist():
            unknown = set(outcomes.true_labels[row]).difference(outcomes.labels)
            self.confusion.update([(label, NO_LABEL) for label in unknown])

    def list_evaluate(self) -> list[Row]:
        by_label = self._sum_by_label().values()
        correct, actual, predicted = [sum([sums[i] for sums in by_label]) for i in range(3)]
        counts, probability_sums, correct_counts = self.reliability_bins.T
        f1_sum = sum([row["f1"] for row in self.list_label_report()])
        gap_sum = float(abs(probability_sums - correct_counts).sum())
        row = {
            "documents": self.documents,
            "left_out": self.left_out,
            "accuracy": divide_or_none(self.correct, self.documents),
            "macro_f1": divide_or_none(f1_sum, len(by_label)),
            "micro_f1": divide_or_none(2 * correct, actual + predicted),
            "log_loss": divide_or_none(self.loss, self.decisions),
            "calibration_error": divide_or_none(gap_sum, float(counts.sum())),
            "unknown": divide_or_none(self.abstentions, self.documents),
            "skipped": self.skipped,
        }
        return [row]

    def list_label_report(self) -> list[Row]:
        return [
            {
                "label": label,
                "support": actual,
                "precision": correct / (predicted or 1),
                "recall": correct / (actual or 1),
                "f1": 2 * correct / (actual + predicted),
            }
            for label, (correct, actual, predicted) in sorted(self._sum_by_label().items())
        ]

    def list_confusion_matrix(self) -> list[Row]:
        pairs = sorted(self.confusion, key=lambda pair: [(name == NO_LABEL, name) for name in pair])
        return [
            {
                "actual": pair[0] or None,
                "predicted": pair[1] or None,
                "documents": self.confusion[pair],
            }
            for pair in pairs
        ]

    def list_thresholds(self) -> list[Row]:
        cumulative = self.threshold_bins[::-1].cumsum(0)[::-1].tolist() if self.documents else []
        return [
            {
                "min_probability": threshold,
                "answered": count / self.documents,
                "accuracy": divide_or_none(correct, count),
            }
            for threshold, (count, correct) in zip(THRESHOLDS, cumulative)
        ]

    def list_reliability(self) -> list[Row]:
        return [
            {
                "low": index / 10,
                "high": (index + 1) / 10,
                "documents": int(count),
                "probability": probability_sum / count,
                "accuracy": correct / count,
            }
            for index, (count, probability_sum, correct) in enumerate(
                self.reliability_bins.tolist()
            )
            if count
        ]

    def _sum_by_label(self) -> dict[str, list[int]]:
        """Return how often each label was predicted correctly, was true, and was predicted."""
        sums = {label: [0, 0, 0] for pair in self.confusion for label in pair}
        for (actual, predicted), count in self.confusion.items():
            sums[actual][0] += count * (actual == predicted)
            sums[actual][1] += count
            sums[predicted][2] += count
        sums.pop(NO_LABEL, None)
        return sums


def divide_or_none(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator else None
