"""The margin layer on the batch path."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..arrays import np
from .margin_layer import build_quality_algorithm

if TYPE_CHECKING:
    from typing import Any

    from ..arrays import Array
    from ..storage.count_arrays import CountArrays
    from .margin_layer import MarginLayer


class QualityFormula:
    """Computes the quality that weights the layer, for the tokens of an ArrayFormula."""

    def __init__(self, formula: Any) -> None:
        self.label_count = formula.label_count
        totals = formula.arrays.totals[1:, : self.label_count] / formula.scale
        self.algorithm, scales = build_quality_algorithm(np, formula, totals.tolist())
        self.scales = np.array(scales)

    def compute_qualities(self, indices: Array, columns: Array, counts: Array, size: int) -> Array:
        """The arguments are the non-zero, unscaled counts of `size` tokens."""
        is_label = columns < self.label_count
        cells = self.algorithm.compute_cell_values(counts[is_label], self.scales[columns[is_label]])
        sums = [np.bincount(indices[is_label], summand, size) for summand in cells[1:]]
        return self.algorithm.compute_quality(*sums)

    def compute_dense_qualities(self, counts: Array) -> Array:
        cells = self.algorithm.compute_cell_values(counts[: self.label_count], self.scales[:, None])
        return self.algorithm.compute_quality(*[summand.sum(0) for summand in cells[1:]])


class ArrayLayer:
    """`weights` has the layer's cells, with a column for each of the formula's labels."""

    def __init__(self, formula: Any, coefficients: MarginLayer, weights: CountArrays) -> None:
        self.hashes, self.coefficients, self.weights = formula.arrays.hashes, coefficients, weights
        self.quality = QualityFormula(formula)
        self.counts_factors = np.array(coefficients.counts_factors)[:, None]

    def get_weights(self, token_ids: Array) -> Array:
        """Return a matrix with a row for each label and an item for each token."""
        layer_ids, is_found = self.weights.find_tokens(self.hashes.take(token_ids))
        indices, columns, values = self.weights.get_cells(layer_ids[is_found])
        dense = np.zeros((len(self.counts_factors), len(token_ids)))
        dense[columns, np.flatnonzero(is_found)[indices]] = values * self.coefficients.weight_factor
        return dense

    def add_to_terms(self, terms: Array, qualities: Array, weights: Array) -> Array:
        return terms * self.counts_factors + qualities * weights

    def add_to_base_scores(self, scores: Array, has_known_token: Array) -> Array:
        intercepts = np.array(self.coefficients.intercepts)[:, None]
        has_intercept = has_known_token | self.coefficients.multilabel
        return scores * self.counts_factors + intercepts * has_intercept
