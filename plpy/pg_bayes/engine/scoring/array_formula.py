"""Applies an algorithm's formula to CountArrays, for the batch path and for leave-one-out.

Matrices here have a row for each column of the counts, and an item for each document or token.
"""

from __future__ import annotations

from copy import copy
from typing import TYPE_CHECKING

from ..algorithms.base import LabelTotals, ModelTotals, ScalarMath
from ..arrays import count_runs, np
from ..storage.decay import compute_alpha_factor
from ..storage.token_format import get_field_prefix, get_tokenizer_index
from .formula import compute_inverse_frequency, compute_log_prior

if TYPE_CHECKING:
    from ..algorithms.base import Algorithm
    from ..arrays import Array
    from ..features.batch_reader import TokenBatch
    from ..settings.model_settings import Settings
    from ..storage.count_arrays import CountArrays
    from .array_layer import ArrayLayer


class ArrayFormula:
    """`is_layered` is for a scope whose scores are added to the shared ones.

    `decay_weights` is that of the scope's Formula.
    """

    def __init__(
        self,
        settings: Settings,
        arrays: CountArrays,
        is_layered: bool,
        decay_weights: tuple[float, float] | None = None,
    ) -> None:
        self.settings = settings
        self.arrays = arrays
        self.decay_weights = decay_weights
        self.alpha_factor = compute_alpha_factor(ScalarMath, *decay_weights or (1.0, 1.0))
        self.alpha = settings.alpha * self.alpha_factor
        self.scale = float(settings.weight_scale)
        self.label_count = len(arrays.labels)
        self.prior_smoothing = float(is_layered or settings.multilabel)
        self.algorithm = self.bind_algorithm(
            arrays.totals[:, :, None], arrays.token_count, self.alpha
        )
        # By prefix id.
        self.tokenizer_indices = np.array(list(map(get_tokenizer_index, arrays.prefixes)))
        self.shares = np.array(settings.shares, float)[self.tokenizer_indices]
        fields = [get_field_prefix(prefix) for prefix in arrays.prefixes]
        self.fields = sorted(set(fields)) if self.algorithm.needs_fields else [b""]
        self.field_ids = np.array([self.fields.index(f) if f in self.fields else 0 for f in fields])
        # By field: the number of values, and each column's scaled count of documents.
        self.value_counts: Array = np.zeros(1)
        self.field_documents = np.zeros((arrays.totals.shape[1], 1))
        if self.algorithm.needs_fields:
            token_fields = self.field_ids[arrays.prefix_ids]
            self.value_counts = np.bincount(token_fields, minlength=len(self.fields))
            no_documents = self.field_documents[:, 0]
            documents = [arrays.field_documents.get(field, no_documents) for field in self.fields]
            self.field_documents = np.array(documents).T
        self._histograms: dict[int, tuple[Array, Array]] = {}
        self.layer: ArrayLayer | None = None

    def with_layer(self, layer: ArrayLayer | None) -> ArrayFormula:
        formula = copy(self)
        formula.layer = layer
        return formula

    def get_temperature_factor(self) -> float:
        return self.layer.coefficients.temperature_factor if self.layer else 1.0

    def unscale(self, scaled: Array) -> Array:
        """Convert scaled counts to counts, with a row for each label and then for each rest."""
        if self.settings.multilabel:
            scaled = np.concatenate([scaled[:-1], scaled[-1:] - scaled[:-1]])
        return scaled / self.scale

    def subtract_rests(self, values: Array) -> Array:
        size = self.label_count
        return values[:size] - values[size:] if self.settings.multilabel else values

    def bind_algorithm(self, totals: Array, vocabulary_size: Array, alpha: Array) -> Algorithm:
        """`totals` is like CountArrays.totals, with a third axis for the documents."""
        sums = [self.unscale(each).sum(0) for each in totals[1:]]
        model_totals = ModelTotals(max(self.label_count, 1), vocabulary_size, *sums)
        algorithm: Algorithm = self.settings.scoring_algorithm(np, alpha, model_totals)
        return algorithm

    def compute_alphas(self, decayed_weights: Array, trained_weights: Array) -> Array:
        """Return a decayed model's alpha without documents of each of these weights."""
        assert self.decay_weights is not None
        decayed, trained = self.decay_weights
        factors = compute_alpha_factor(np, decayed - decayed_weights, trained - trained_weights)
        return self.settings.alpha * factors

    def select_alphas(self, alphas: Array, indices: Array) -> Algorithm:
        """Return the algorithm for cell terms, with `alphas` at `indices` if it is an array."""
        if np.ndim(alphas) == 0:
            return self.algorithm
        return type(self.algorithm)(np, alphas[indices], self.algorithm.totals)

    def compute_label_terms(self, algorithm: Algorithm, totals: Array) -> Array:
        label = LabelTotals(self.unscale(totals[0]), self.unscale(totals[1]))
        return self.subtract_rests(algorithm.compute_label_term(label) + 0 * label.documents)

    def compute_log_priors(self, documents: Array) -> Array:
        if not self.settings.has_learned_prior:
            return np.zeros_like(documents)
        smoothed = documents + self.prior_smoothing
        return compute_log_prior(np, smoothed, smoothed.sum(0))

    def compute_base_scores(
        self, totals: Array, alphas: Array = None, has_known_token: Array = True
    ) -> Array:
        documents = self.unscale(totals[0])
        scores = self.algorithm.prior_weight * self.compute_log_priors(documents)
        for column in range(len(scores)) if self.algorithm.scores_absent_tokens else ():
            counts, weights = self._get_histogram(column)
            # Items with the same documents and alpha have the same sum.
            keys = documents[column] + 1j * (0.0 if alphas is None else alphas)
            _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
            sums = [
                weights
                @ self.select_alphas(alphas, i).compute_absent_term(counts, documents[column, i])
                for i in firsts
            ]
            scores[column] += np.array(sums)[inverse]
        scores = self.subtract_rests(scores)
        return self.layer.add_to_base_scores(scores, has_known_token) if self.layer else scores

    def _get_histogram(self, column: int) -> tuple[Array, Array]:
        """Return the distinct counts of a label or a rest, and the shares of their tokens."""
        if column not in self._histograms:
            arrays = self.arrays

            def get_scaled_counts(stored_column: int) -> Array:
                cells = np.flatnonzero(arrays.columns == stored_column)
                dense = np.zeros(arrays.token_count)
                dense[np.searchsorted(arrays.offsets, cells, "right") - 1] = arrays.counts[cells]
                return dense

            scaled = get_scaled_counts(column % self.label_count)
            if column >= self.label_count:
                scaled = get_scaled_counts(self.label_count) - scaled
            shares, is_present = self.shares[arrays.prefix_ids], scaled > 0
            counts, inverse = np.unique(scaled[is_present], return_inverse=True)
            weights = np.append(np.bincount(inverse, shares[is_present]), shares[~is_present].sum())
            self._histograms[column] = np.append(counts / self.scale, 0.0), weights
        return self._histograms[column]

    def compute_parameters(
        self, algorithm: Algorithm, totals: Array, field_documents: Array, value_counts: Array
    ) -> list[Array]:
        """Return the label parameters, each with an item for each pair of document and field.

        `field_documents` has axes for the columns, the documents and the fields.
        """
        documents, token_count_sums = [self.unscale(each)[:, :, None] for each in totals[:2]]
        field_documents = self.unscale(field_documents)
        model = algorithm.totals
        sums = model.vocabulary_size, model.token_count_sum, model.document_length_sum
        by_field = ModelTotals(model.label_count, *[np.reshape(each, (-1, 1)) for each in sums])
        label = LabelTotals(documents, token_count_sums, field_documents, value_counts)
        alphas = np.reshape(algorithm.alpha, (-1, 1))
        shape = *documents.shape[:2], len(self.fields)
        return [
            np.broadcast_to(parameter, shape).reshape(shape[0], shape[1] * shape[2])
            for parameter in type(algorithm)(np, alphas, by_field).get_label_parameters(label)
        ]

    def compute_dense_terms(
        self, counts: Array, parameters: list[Array], algorithm: Algorithm | None = None
    ) -> Array:
        """Return the cell terms for unscaled `counts`. The shared term affects no probability."""
        algorithm, size = algorithm or self.algorithm, self.label_count
        if self.settings.multilabel:
            label, rest = [p[:size] for p in parameters], [p[size:] for p in parameters]
            return algorithm.compute_log_odds_term(
                counts[:size], counts[size:], (*label,), (*rest,)
            )
        value, *summands = algorithm.compute_cell_values(counts, *parameters)
        summary = algorithm.summarize_token(*[summand.sum(0) for summand in summands])
        return algorithm.compute_cell_term(value, summary)

    def compute_idf(self, token_ids: Array, removed: Array = 0.0) -> Array:
        """`removed` is the scaled weight of left-out documents that contain the token."""
        frequencies = np.maximum(self.arrays.frequencies.take(token_ids) - removed, 0.0)
        document_count = np.maximum(self.arrays.document_count - removed, 0.0)
        return compute_inverse_frequency(np, frequencies / self.scale, document_count / self.scale)

    def find_known_tokens(self, batch: TokenBatch) -> tuple[Array, Array]:
        """Return the document index and the id of each occurrence of a known token."""
        rows, hashes = batch.concatenate_parts()
        token_ids, is_known = self.arrays.find_tokens(hashes)
        return rows[is_known], token_ids[is_known]

    def has_known_word(self, batch: TokenBatch, rows: Array, token_ids: Array) -> Array:
        """Return whether each document has one of these tokens that is not only punctuation."""
        is_word = ~np.isin(self.arrays.hashes.take(token_ids), batch.mark_hashes)
        return np.bincount(rows[is_word], minlength=batch.size) > 0


def group_tokens(segments: Array, token_ids: Array) -> tuple[Array, Array, Array]:
    """Return the distinct pairs of segment and token id, sorted, and how often each occurs."""
    shift = int(token_ids.max(initial=0)).bit_length()
    keys = segments << shift | token_ids
    # Sorting 32-bit keys is twice as fast.
    keys = keys.astype(np.int32) if keys.max(initial=0) < 2**31 else keys
    keys.sort()
    starts, occurrences = count_runs(keys)
    keys = keys.take(starts).astype(np.int64)
    return keys >> shift, keys & (1 << shift) - 1, occurrences
