"""Accumulates one label's precision-recall curve, in constant memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..arrays import np

if TYPE_CHECKING:
    from typing import Any

    from .metrics import Outcomes

# Evenly spaced in log-odds, because Naive Bayes puts most probabilities very near 0 or 1.
_LOG_ODDS = np.concatenate([np.arange(-1440, -480, 10), np.arange(-480, 1440)]) / 40
CUT_POINTS = np.unique(np.concatenate([[0.0, 1.0], 1 / (1 + np.exp(-_LOG_ODDS))]))


class PrecisionRecallCurve:
    """`state` is the result of an earlier `serialize`."""

    def __init__(self, label: str, state: list[list[int]] | None) -> None:
        self.label = label
        # From each cut point to the next: the documents without the label, and those with it.
        self.counts = np.array(state) if state else np.zeros((2, len(CUT_POINTS)), np.int64)

    def serialize(self) -> Any:
        return self.counts.tolist()

    def add_outcomes(self, outcomes: Outcomes) -> None:
        is_true = np.array([self.label in labels for labels in outcomes.true_labels], np.int64)
        bins = np.searchsorted(CUT_POINTS, outcomes.get_probabilities(self.label), "right") - 1
        np.add.at(self.counts, (is_true, bins), 1)

    def list_rows(self) -> list[dict[str, float | None]]:
        """Return a row for each cut point at which the set of selected documents changes."""
        negatives, positives = self.counts[:, ::-1].cumsum(1)[:, ::-1].tolist()
        return [
            {
                "min_probability": float(CUT_POINTS[index]),
                "precision": positives[index] / (positives[index] + negatives[index]),
                "recall": positives[index] / positives[0] if positives[0] else None,
                "false_positive_rate": negatives[index] / negatives[0] if negatives[0] else None,
            }
            for index in np.flatnonzero(self.counts.any(0)).tolist()
        ]
