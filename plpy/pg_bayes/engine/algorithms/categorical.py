"""Categorical Naive Bayes: each field has its own distribution of values."""

from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING

from ..storage.vocabulary_stats import FieldStats
from .base import Algorithm

if TYPE_CHECKING:
    from .base import LabelTotals, Value


class Categorical(Algorithm):
    counts_repeats = False
    needs_fields = True
    is_sparse = False
    stats_class = FieldStats
    javascript_totals = ()
    javascript_term = """
  if (token.withField[c] === 0) return -Math.log(token.fieldValues);
  return Math.log((token.counts[c] + alpha) / (token.withField[c] + alpha * token.fieldValues));"""

    def get_label_parameters(self, label: LabelTotals) -> tuple[Value, ...]:
        # For a label that never had the field, any smoothing gives 1 / values, and so must none.
        smoothing = self.math.where(label.field_documents > 0, self.alpha, 1.0)
        value_count = self.math.maximum(label.field_value_count, 1)
        return smoothing, label.field_documents + smoothing * value_count

    def compute_cell_values(self, count: Value, *parameters: Value) -> tuple[Value, ...]:
        smoothing, denominator = parameters
        probability = (count + smoothing) / denominator
        is_zero = probability == 0
        return (self.math.where(is_zero, -inf, self.math.log(probability + is_zero)),)
