"""Bernoulli Naive Bayes: each token of the vocabulary is either present or absent."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..storage.vocabulary_stats import CountHistogram
from .base import Algorithm

if TYPE_CHECKING:
    from .base import LabelTotals, Value


class Bernoulli(Algorithm):
    """The base score counts every token as absent, and a token's term converts it to present."""

    counts_repeats = False
    scores_absent_tokens = True
    stats_class = CountHistogram
    javascript_totals = ("allAbsent",)
    javascript_term = """
  // The odds of the token being present, because allAbsent has counted it as absent.
  return Math.log((token.counts[c] + alpha) / (model.documents[c] - token.counts[c] + alpha));"""

    def _count_absences(self, count: Value, documents: Value) -> Value:
        return self.math.maximum(documents - count, 0.0) + self.alpha

    def compute_absent_term(self, count: Value, documents: Value) -> Value:
        return self.math.log(self._count_absences(count, documents) / (documents + 2 * self.alpha))

    def compute_label_term(self, label: LabelTotals) -> Value:
        return -self.math.log1p(label.documents / self.alpha)

    def get_label_parameters(self, label: LabelTotals) -> tuple[Value, ...]:
        return (label.documents,)

    def compute_cell_values(self, count: Value, *parameters: Value) -> tuple[Value, ...]:
        log1p, absences = self.math.log1p, self._count_absences(count, parameters[0])
        return (log1p(count / self.alpha) + log1p(count / absences),)
