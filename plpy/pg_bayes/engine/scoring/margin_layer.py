"""The margin layer of a refined model: a frozen linear SVM on top of the live counts.

It is stored like counts, in the scope LAYER_SCOPE, as integers that are LAYER_SCALE times its
values. A token's cells are its weights. Each fitted document also has a marker token, which
untraining removes. docs/refining.md has the formulas.
"""

from __future__ import annotations

from copy import copy
from math import fsum
from typing import TYPE_CHECKING

from ..algorithms.base import LabelTotals, ModelTotals, ScalarMath
from ..algorithms.weighted import Weighted
from ..algorithms.weighted_odds import TERM_SCALE
from ..storage.pages import DOCUMENT_COUNT, LAYER_SCALE, ZERO_TOTALS
from ..stored_json import parse_json

if TYPE_CHECKING:
    from typing import Any

    from ..storage.counts import ScopeCounts

    # A Formula or an ArrayFormula, which import this module.
    Formula = Any
    TokenTerms = tuple[float, float, list[int], list[float]]

# Indices into a label's totals in the layer's header. FITTED_DOCUMENTS is one more than the
# label's documents at the fit, because a label whose first total is 0 is not stored.
FITTED_DOCUMENTS, INTERCEPT, COUNTS_FACTOR, MARKER_COUNT = range(4)
# The weight of the counts' terms beside those of the layer, for one label and for several.
COUNTS_WEIGHT, MULTILABEL_COUNTS_WEIGHT = 0.25, 0.02
# The layer's quality has this fraction of a single-label model's alpha, as it regularizes itself.
_ALPHA_FRACTION = 1 / 3
_DOCUMENT_SMOOTHING = 5


def compute_multiplier(formula: Formula, layer_counts: ScopeCounts) -> float:
    """Return φ, which falls from 1 as any label's documents depart from those at the fit."""
    layer_counts.get_vocabulary_size()
    assert layer_counts.stats is not None
    layer_totals, ratios = layer_counts.get_label_totals(), []
    for label in formula.labels:
        totals = layer_totals.get(label, ZERO_TOTALS)
        fitted, current = (
            max(totals[FITTED_DOCUMENTS] - 1, 0),
            formula.totals[label][DOCUMENT_COUNT],
        )
        markers = layer_counts.stats.sums.get((b"", (layer_counts.slots.get(label, -1),)), 0)
        remaining = fitted * markers / totals[MARKER_COUNT] if totals[MARKER_COUNT] else fitted
        smaller, larger = min(remaining, current), max(fitted, current)
        ratios.append((smaller + _DOCUMENT_SMOOTHING) / (larger + _DOCUMENT_SMOOTHING))
    return min(ratios, default=0.0) if layer_totals else 0.0


def build_quality_algorithm(math: Any, formula: Formula, totals: list[list[float]]) -> Any:
    """Return the `weighted` algorithm whose quality weights the layer, and each label's parameter.

    `totals` has each label's token count sum and document length sum.
    """
    alpha = formula.alpha * (1 if formula.settings.multilabel else _ALPHA_FRACTION)
    algorithm = Weighted(math, alpha, ModelTotals(len(totals[0]) or 1, 0, 0.0, fsum(totals[1])))
    scales = [algorithm.get_label_parameters(LabelTotals(0.0, each))[0] for each in totals[0]]
    return algorithm, scales


class MarginLayer:
    """The layer's coefficients for some labels at the multiplier φ.

    A token's term is `counts_factors` times that of the counts, plus `weight_factor` times its
    share, quality and stored weight. `intercepts` are added to the base scores, which also have
    `counts_factors`. A single-label document with no known token gets no intercept, so that it
    gets the prior. The temperature is multiplied by `temperature_factor`.
    """

    def __init__(
        self, totals: list[list[int]], multiplier: float, multilabel: bool, temperature_ratio: float
    ) -> None:
        self.multiplier, self.multilabel = multiplier, multilabel
        self.weight_factor = (
            multiplier / LAYER_SCALE / (TERM_SCALE if multilabel else COUNTS_WEIGHT)
        )
        self.intercepts = [multiplier * each[INTERCEPT] / LAYER_SCALE for each in totals]
        self.counts_factors = [
            1 - multiplier + multiplier * each[COUNTS_FACTOR] / LAYER_SCALE if multilabel else 1.0
            for each in totals
        ]
        self.temperature_ratio = temperature_ratio
        self.temperature_factor = multiplier + (1 - multiplier) * temperature_ratio

    def disable(self) -> MarginLayer:
        """Return the layer at φ = 0, under which a model scores with its counts alone."""
        layer = copy(self)
        layer.multiplier = layer.weight_factor = 0.0
        layer.intercepts, layer.counts_factors = (
            [0.0] * len(self.intercepts),
            [1.0] * len(self.intercepts),
        )
        layer.temperature_factor = self.temperature_ratio
        return layer


class StoredLayer(MarginLayer):
    """The layer of `formula`'s model, for the row path."""

    def __init__(self, formula: Formula, counts: ScopeCounts) -> None:
        settings, size = formula.settings, len(formula.labels)
        multiplier, totals = compute_multiplier(formula, counts), counts.get_label_totals()
        ratio = parse_json(settings.refinement or "{}").get("temperature_ratio", 1.0)
        label_totals = [totals.get(label, ZERO_TOTALS) for label in formula.labels]
        super().__init__(label_totals, multiplier, settings.multilabel, ratio)
        self.counts = counts
        self.label_indices = {
            counts.slots[c]: i for i, c in enumerate(formula.labels) if c in totals
        }
        sums = [formula.token_count_sums[:size], formula.document_length_sums[:size]]
        self.algorithm, scales = build_quality_algorithm(ScalarMath, formula, sums)
        # By slot in the counts, for scaled counts.
        self.scales = {
            slot: scales[index] / settings.weight_scale
            for slot, index in formula.label_indices.items()
        }

    def _compute_sparse_terms(
        self, token: bytes, counts: dict[int, int], share: float
    ) -> dict[int, float]:
        """Return what the layer adds for a token with `counts`, by label index."""
        weights = self.counts.get_counts(token)
        if not weights:
            return {}
        algorithm, scales, indices = self.algorithm, self.scales, self.label_indices
        cells = [algorithm.compute_cell_values(n, scales.get(s, 0.0)) for s, n in counts.items()]
        _, excesses, entropies = zip(*cells)
        quality = algorithm.compute_quality(fsum(excesses), fsum(entropies))
        factor = share * self.weight_factor * quality
        return {indices[slot]: factor * value for slot, value in weights.items() if slot in indices}

    def compute_layer_terms(self, token: bytes, counts: dict[int, int]) -> list[float]:
        """Return what the layer adds to each label for a token with `counts` and a share of 1."""
        terms = self._compute_sparse_terms(token, counts, 1.0)
        return [terms.get(index, 0.0) for index in range(len(self.intercepts))]

    def add_to_terms(self, token: bytes, counts: dict[int, int], terms: TokenTerms) -> TokenTerms:
        weight, shared, labels, cell_terms = terms
        totals = self._compute_sparse_terms(token, counts, weight)
        for label, term in zip(labels, cell_terms):
            totals[label] = totals.get(label, 0.0) + self.counts_factors[label] * term
        return weight, shared, list(totals), list(totals.values())
