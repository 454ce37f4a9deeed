"""The `weighted` algorithm for one label against the rest."""

from __future__ import annotations

from math import log
from typing import TYPE_CHECKING

from .base import Algorithm
from .weighted import Weighted

if TYPE_CHECKING:
    from .base import LabelTotals, Value

TERM_SCALE = 6.0


class WeightedOdds(Algorithm):
    default_alpha = 0.03
    counts_repeats = False
    needs_vocabulary_size = False
    javascript_totals = Weighted.javascript_totals
    javascript_functions = Weighted.javascript_functions
    javascript_term = f"""
  if (c >= labels.length) return 0;
  var rest = c + labels.length, others = token.counts[rest];
  var scaled = others && others * model.mass[c] / model.mass[rest];
  var rates = [token.counts[c] + alpha, scaled + alpha];
  var quality = 1 - entropy(rates) / Math.LN2, scale = {TERM_SCALE} / Math.sqrt(model.tokens.length);
  return scale * quality * quality * Math.log(rates[0] / rates[1]);"""  # noqa: E501

    def get_label_parameters(self, label: LabelTotals) -> tuple[Value, ...]:
        return (label.token_count_sum,)

    def compute_odds(
        self, count: Value, rest_count: Value, label: tuple[Value, ...], rest: tuple[Value, ...]
    ) -> tuple[Value, Value]:
        """Return the token's log-odds, and its quality: 1 less their entropy in bits."""
        rest_scale = label[0] / (rest[0] + (rest[0] == 0))
        odds = (count + self.alpha) / (rest_count * rest_scale + self.alpha)
        log_odds, total = self.math.log(odds), odds + 1.0
        entropy = self.math.log(total) - odds / total * log_odds
        return log_odds, self.math.maximum(1.0 - entropy * (1 / log(2)), 0.0)

    def compute_log_odds_term(
        self, count: Value, rest_count: Value, label: tuple[Value, ...], rest: tuple[Value, ...]
    ) -> Value:
        log_odds, quality = self.compute_odds(count, rest_count, label, rest)
        return quality * quality * log_odds

    def get_length_normalizer(self, known_count: Value) -> Value:
        return TERM_SCALE / self.math.sqrt(known_count + (known_count == 0))
