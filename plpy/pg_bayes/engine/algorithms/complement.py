"""Complement Naive Bayes: scores a label by how poorly the other labels explain the document."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .base import Algorithm
from .multinomial import Multinomial

if TYPE_CHECKING:
    from typing import Any, ClassVar

    from .base import LabelTotals, Value


class Complement(Algorithm):
    """A token's summary is its count under all labels."""

    uses_prior = False
    # With several labels it equals `multinomial`, so `tune` does not try it.
    tuning_grid: ClassVar[list[dict[str, Any]]] = [
        {"alpha": alpha, "tfidf": True, "multilabel": False} for alpha in (1.0, 0.1)
    ]
    javascript_term = """
  var otherCount = sum(token.counts) - token.counts[c];
  var otherMass = sum(model.mass) - model.mass[c];
  return -Math.log((otherCount + alpha) / (otherMass + alpha * model.vocabulary));"""

    @classmethod
    def get_one_vs_rest_class(cls) -> type[Algorithm]:
        # A label and its rest are each other's complement.
        return Multinomial

    def compute_label_term(self, label: LabelTotals) -> Value:
        other_sum = self.totals.token_count_sum - label.token_count_sum
        vocabulary_size = self.math.maximum(self.totals.vocabulary_size, 1)
        return self.math.log(other_sum / self.alpha + vocabulary_size)

    def compute_cell_values(self, count: Value, *_: Value) -> tuple[Value, ...]:
        return count, count

    def summarize_token(self, *sums: Value) -> Value:
        return sums[0]

    def compute_shared_term(self, summary: Value) -> Value:
        return -self.math.log1p(summary / self.alpha)

    def compute_cell_term(self, value: Value, summary: Value) -> Value:
        return self.math.log1p(value / (summary - value + self.alpha))
