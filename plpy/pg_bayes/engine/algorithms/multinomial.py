"""Textbook multinomial Naive Bayes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .base import Algorithm

if TYPE_CHECKING:
    from .base import LabelTotals, Value


class Multinomial(Algorithm):
    javascript_term = """
  return Math.log((token.counts[c] + alpha) / (model.mass[c] + alpha * model.vocabulary));"""

    def compute_label_term(self, label: LabelTotals) -> Value:
        vocabulary_size = self.math.maximum(self.totals.vocabulary_size, 1)
        return -self.math.log(label.token_count_sum / self.alpha + vocabulary_size)

    def compute_cell_values(self, count: Value, *_: Value) -> tuple[Value, ...]:
        return (self.math.log1p(count / self.alpha),)
