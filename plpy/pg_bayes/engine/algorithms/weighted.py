"""Naive Bayes that normalizes document lengths and label sizes, and weights tokens by quality."""

from __future__ import annotations

from math import isqrt, log
from typing import TYPE_CHECKING

from ..storage.scaled_counts import truncate_significant_digits
from .base import Algorithm

if TYPE_CHECKING:
    from typing import Any, ClassVar

    from .base import LabelTotals, Value

INVERSE_TEMPERATURE = 2.5
# A lower quality is rounding noise, which the square root would amplify.
MIN_QUALITY = 1e-14


class Weighted(Algorithm):
    """A token's summary is the square root of its quality.

    Rates are in units of alpha, so a label without the token has the rate 1.
    """

    default_alpha = 0.3
    prior_weight = 0.5
    counts_repeats = False
    needs_vocabulary_size = False
    tuning_grid: ClassVar[list[dict[str, Any]]] = [{}]
    javascript_totals = ("mass", "length")
    javascript_functions = (
        """function entropy(rates) {
  var total = sum(rates);
  return -sum(rates.map(function (rate) { return rate / total * Math.log(rate / total); }));
}""",
    )
    javascript_term = f"""
  var evenMass = model.length / labels.length;
  var rates = token.counts.map(function (count, k) {{
    return (count && count * evenMass / model.mass[k]) + alpha;
  }});
  var quality = labels.length > 1 ? 1 - entropy(rates) / Math.log(labels.length) : 0;
  return quality > {MIN_QUALITY} ? Math.sqrt(quality) * Math.log(rates[c]) : 0;"""
    javascript_inverse_temperature = (
        f"known ? {INVERSE_TEMPERATURE} / Math.sqrt(known) : {1 / prior_weight}"
    )

    @classmethod
    def get_one_vs_rest_class(cls) -> type[Algorithm]:
        from . import get_algorithm

        return get_algorithm("weighted_odds")

    @staticmethod
    def compute_token_increment(token_count: int, scaled_weight: int) -> int:
        increment = isqrt(scaled_weight * scaled_weight // (token_count or 1))
        return truncate_significant_digits(increment) or 1

    def get_label_parameters(self, label: LabelTotals) -> tuple[Value, ...]:
        """Return the factor that gives this label the same total count as every other."""
        mean_sum = self.totals.document_length_sum / self.totals.label_count
        return (mean_sum / (label.token_count_sum + (label.token_count_sum == 0)) / self.alpha,)

    def compute_cell_values(self, count: Value, *parameters: Value) -> tuple[Value, ...]:
        excess = count * parameters[0]
        rate = excess + 1.0
        log_rate = self.math.log(rate)
        return log_rate, excess, rate * log_rate

    def compute_quality(self, excess_sum: Value, entropy_sum: Value) -> Value:
        """Return 1 less the normalized entropy of the token's rates: from 0 to 1."""
        label_count = self.totals.label_count
        if label_count < 2:
            return excess_sum * 0.0
        rate_sum = excess_sum + label_count
        quality = 1.0 - (self.math.log(rate_sum) - entropy_sum / rate_sum) / log(label_count)
        return abs(quality) * (quality > MIN_QUALITY)

    def summarize_token(self, *sums: Value) -> Value:
        return self.math.sqrt(self.compute_quality(*sums))

    def compute_shared_term(self, summary: Value) -> Value:
        return summary * self.math.log(self.alpha)

    def compute_cell_term(self, value: Value, summary: Value) -> Value:
        return summary * value

    def get_inverse_temperature(self, known_count: Value) -> Value:
        # With no known token, the prior gets its full weight back.
        normalized = INVERSE_TEMPERATURE / self.math.sqrt(known_count + (known_count == 0))
        return self.math.where(known_count > 0, normalized, 1 / self.prior_weight)
