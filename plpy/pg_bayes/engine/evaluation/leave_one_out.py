"""Leave-one-out on arrays: the algorithm's formula, on counts less each document's own training."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..arrays import count_runs, expand_ranges, np
from ..scoring.array_formula import group_tokens
from ..scoring.batch_scorer import BLOCK_SIZE
from ..scoring.formula import compute_term_frequency
from ..scoring.predictions import Predictions
from ..storage.pages import DOCUMENT_WEIGHT

if TYPE_CHECKING:
    from ..arrays import Array
    from ..cache.jobs import Job
    from ..features.batch_reader import TokenBatch
    from ..scoring.array_formula import ArrayFormula
    from ..settings.model_settings import Settings

# Integers up to this are exact as floats. Above it, a small difference is unreliable.
_MAX_EXACT_COUNT, _MIN_RELATIVE_REMAINDER = 2.0**53, 1e-6
# The most counts that are held densely for a group of blocks.
_MAX_DENSE_COUNTS = 1 << 21


class Removals:
    """The training to leave out. Each item is some copies of a document under one label or set.

    `rows` are ascending document indices, and `label_ids` and `weight_ids` are indices into
    `label_sets` and `scaled_weights`. Only a decayed model needs `trained_weights`, which parallels
    `scaled_weights`.
    """

    def __init__(
        self,
        items: tuple[Array, Array, Array, Array],
        label_sets: list[list[str]],
        scaled_weights: list[int],
        trained_weights: Array = None,
    ) -> None:
        self.rows, self.label_ids, self.weight_ids, self.copy_counts = items
        self.label_sets, self.scaled_weights = label_sets, scaled_weights
        self.trained_weights = trained_weights

    def select(self, keys: Array) -> Removals:
        """Return the removals for documents that equal those at the indices `keys`."""
        starts = np.searchsorted(self.rows, keys)
        lengths = np.searchsorted(self.rows, keys, "right") - starts
        selected, rows = expand_ranges(starts, lengths), np.repeat(np.arange(len(keys)), lengths)
        items = (
            rows,
            self.label_ids[selected],
            self.weight_ids[selected],
            self.copy_counts[selected],
        )
        return Removals(items, self.label_sets, self.scaled_weights, self.trained_weights)

    def compute_increments(self, settings: Settings, lengths: Array) -> tuple[Array, Array]:
        """Return each item's scaled weight, and what it added to the count of each token."""
        size = len(self.scaled_weights) or 1
        keys, inverse = np.unique(lengths[self.rows] * size + self.weight_ids, return_inverse=True)
        compute = settings.algorithm.compute_token_increment
        increments = [
            compute(key // size, self.scaled_weights[key % size]) for key in keys.tolist()
        ]
        weights = np.array(self.scaled_weights, float)[self.weight_ids]
        return weights * self.copy_counts, np.array(increments, float)[inverse] * self.copy_counts

    def compute_alphas(self, formula: ArrayFormula, size: int) -> Array:
        """Return the alpha that each of `size` documents leaves, or one for them all."""
        if formula.decay_weights is None:
            return formula.alpha
        decayed = np.array(self.scaled_weights, float) / formula.scale
        removed_weights = [
            np.bincount(self.rows, weights[self.weight_ids] * self.copy_counts, size)
            for weights in (decayed, self.trained_weights)
        ]
        return formula.compute_alphas(*removed_weights)

    def expand_columns(self, labels: list[str], multilabel: bool) -> tuple[Array, Array]:
        """Return an item's index and a column for each label that an item was counted under."""
        indices = {label: index for index, label in enumerate(labels)}
        used, inverse = np.unique(self.label_ids, return_inverse=True)
        column_sets = [
            [indices[label] for label in self.label_sets[label_id] if label in indices]
            + [len(labels)] * multilabel
            for label_id in used.tolist()
        ]
        sizes = np.array(list(map(len, column_sets)), np.int64)
        columns = np.array([column for each in column_sets for column in each], np.int64)
        selected = expand_ranges((np.cumsum(sizes) - sizes)[inverse], sizes[inverse])
        return np.repeat(np.arange(len(inverse)), sizes[inverse]), columns[selected]


class LeaveOneOutScores:
    """Matrices with a row for each label and an item for each document.

    `terms` has a third axis for the tokenizers, so that other shares need no second pass.
    `is_exact` is false where a label disappears or a float cannot hold what remains.
    """

    def __init__(self, labels: list[str], size: int, tokenizer_count: int) -> None:
        self.labels = labels
        self.base_scores = self.log_priors = np.zeros((len(labels), size))
        self.terms = np.zeros((len(labels), size, tokenizer_count))
        self.known_counts = np.zeros(size)
        self.temperature_factor = 1.0
        self.is_exact = self.has_training = np.ones(size, bool)
        self.is_removed = np.zeros((len(labels), size), bool)

    def add_layer(self, layer: LeaveOneOutScores, weight: float) -> None:
        """Add a scope's scores to the shared ones, for the documents whose scope keeps training."""
        weights = weight * layer.has_training
        self.base_scores = self.base_scores + np.where(weights, weights * layer.base_scores, 0.0)
        self.terms = self.terms + np.where(weights[:, None], weights[:, None] * layer.terms, 0.0)
        self.is_exact &= layer.is_exact

    def build_predictions(self, settings: Settings, indices: Array) -> Predictions:
        scores = self.base_scores.copy()
        for index, share in enumerate(settings.shares):
            if share:
                scores += share * self.terms[:, :, index]
        scores[self.is_removed] = -np.inf
        # If all labels are ruled out, the prior remains.
        is_ruled_out = scores.max(0, initial=-np.inf) == -np.inf
        scores[:, is_ruled_out] = np.nan_to_num(self.log_priors[:, is_ruled_out])
        known_counts = self.known_counts * ~is_ruled_out
        return Predictions(
            settings, self.labels, indices, known_counts, scores.T.copy(), self.temperature_factor
        )


def _is_unreliable(original: Array, remainder: Array) -> Array:
    is_small = (remainder < _MIN_RELATIVE_REMAINDER * original) & (original >= _MAX_EXACT_COUNT)
    return (remainder < 0) | is_small


def score_leave_one_out(
    formula: ArrayFormula, batch: TokenBatch, removals: Removals, is_layered: bool = False
) -> Job[LeaveOneOutScores]:
    """Score each document of `batch` without its `removals`. A *pair* is a document's token."""
    settings, arrays, size = formula.settings, formula.arrays, batch.size
    tokenizer_count, column_count = len(settings.shares), arrays.totals.shape[1]
    result = LeaveOneOutScores(arrays.labels, size, tokenizer_count)
    if not arrays.labels:
        return result
    rows, token_ids = formula.find_known_tokens(batch)
    if tokenizer_count > 1:
        rows = rows * tokenizer_count + formula.tokenizer_indices[arrays.prefix_ids[token_ids]]
    segments, token_ids, occurrences = group_tokens(rows, token_ids)
    rows, counts_repeats = segments // tokenizer_count, formula.algorithm.counts_repeats
    occurrences = occurrences if counts_repeats else np.ones_like(occurrences)
    lengths = np.bincount(rows, occurrences, size).astype(np.int64)

    item_weights, item_increments = removals.compute_increments(settings, lengths)
    items, columns = removals.expand_columns(arrays.labels, settings.multilabel)
    weights, increments = [
        np.bincount(columns * size + removals.rows[items], values[items], column_count * size)
        .astype(float)
        .reshape(column_count, size)
        for values in (item_weights, item_increments)
    ]
    totals = arrays.totals[:, :, None] - np.array(
        [weights, increments * lengths, weights * lengths]
    )
    result.is_exact = ~(_is_unreliable(arrays.totals[:, :, None], totals) & (weights > 0)).any(
        (0, 1)
    )
    totals = np.maximum(totals, 0.0)
    result.is_removed = totals[DOCUMENT_WEIGHT, : formula.label_count] == 0
    result.has_training = totals[DOCUMENT_WEIGHT].any(0)
    if not is_layered:
        result.is_exact &= ~result.is_removed.any(0)

    distinct_ids, distinct_indices = np.unique(token_ids, return_inverse=True)
    cell_indices, _, cell_counts = arrays.get_cells(distinct_ids)
    token_totals = np.bincount(cell_indices, cell_counts, len(distinct_ids))[distinct_indices]
    is_known = token_totals > increments.sum(0)[rows] * occurrences
    is_scored = is_known
    if len(batch.mark_hashes):
        is_scored = (
            is_known & formula.has_known_word(batch, rows[is_known], token_ids[is_known])[rows]
        )
    result.known_counts = np.bincount(rows, is_scored * occurrences, size)
    alphas = removals.compute_alphas(formula, size)
    algorithm = formula.bind_algorithm(
        totals, arrays.token_count - np.bincount(rows, ~is_known, size), alphas
    )

    # Label parameters have an item for each document and field.
    field_count = len(formula.fields)
    field_keys = rows * field_count + formula.field_ids[arrays.prefix_ids[token_ids]]
    field_documents, value_counts = formula.field_documents[:, None], formula.value_counts
    if algorithm.needs_fields:
        has_field, lost_values = [
            np.bincount(field_keys, values, size * field_count).reshape(size, field_count)
            for values in (None, ~is_known)
        ]
        field_documents = np.maximum(field_documents - weights[:, :, None] * (has_field > 0), 0.0)
        value_counts = value_counts - lost_values
    parameters = formula.compute_parameters(algorithm, totals, field_documents, value_counts)

    pair_weights = is_scored * (
        compute_term_frequency(np, occurrences) if settings.tfidf else occurrences
    )
    if settings.tfidf:
        removed_documents = np.bincount(removals.rows, item_weights, size)
        pair_weights = pair_weights * formula.compute_idf(token_ids, removed_documents[rows])
    documents = formula.unscale(totals[DOCUMENT_WEIGHT])
    sums = result.terms.reshape(formula.label_count, size * tokenizer_count)
    is_inexact = arrays.totals.max() >= _MAX_EXACT_COUNT
    block_length, group_length = [
        max(n // column_count, 1) for n in (BLOCK_SIZE, _MAX_DENSE_COUNTS)
    ]
    if len(distinct_ids) <= group_length:
        group_length = len(token_ids) or 1
    for group_start in range(0, len(token_ids), group_length):
        group_stop = min(group_start + group_length, len(token_ids))
        group_ids, inverse = distinct_ids, distinct_indices
        if group_length < len(token_ids):
            group_ids, inverse = np.unique(token_ids[group_start:group_stop], return_inverse=True)
        dense = arrays.get_dense_counts(group_ids)
        layer_weights = formula.layer.get_weights(group_ids) if formula.layer else dense
        for start in range(group_start, group_stop, block_length):
            block = slice(start, min(start + block_length, group_stop))
            block_ids = inverse[block.start - group_start : block.stop - group_start]
            original = dense.take(block_ids, 1)
            removed = increments.take(rows[block], 1)
            remaining = original - (removed * occurrences[block] if counts_repeats else removed)
            if is_inexact or remaining.min() < 0:
                is_unreliable = (_is_unreliable(original, remaining) & (removed > 0)).any(0)
                result.is_exact[rows[block][is_unreliable]] = False
                remaining = np.maximum(remaining, 0.0)
            counts = formula.unscale(remaining)
            block_algorithm = formula.select_alphas(alphas, rows[block])
            terms = formula.compute_dense_terms(
                counts, [p.take(field_keys[block], 1) for p in parameters], block_algorithm
            )
            if formula.layer:
                qualities = formula.layer.quality.compute_dense_qualities(counts)
                terms = formula.layer.add_to_terms(
                    terms, qualities, layer_weights.take(block_ids, 1)
                )
            terms[:, ~is_scored[block]] = 0.0
            if counts_repeats:
                terms *= pair_weights[block]
            if algorithm.scores_absent_tokens:
                # The base score has each token absent at its original count.
                compute_absent = block_algorithm.compute_absent_term
                each = documents.take(rows[block], 1)
                absent = compute_absent(counts, each) * is_known[block]
                terms += formula.subtract_rests(
                    absent - compute_absent(formula.unscale(original), each)
                )
            firsts = count_runs(segments[block])[0]
            sums[:, segments[block][firsts]] += np.add.reduceat(terms, firsts, 1)
            yield None

    weight_sums = np.bincount(segments, pair_weights, size * tokenizer_count).reshape(size, -1)
    result.terms += formula.compute_label_terms(algorithm, totals)[:, :, None] * weight_sums
    result.terms *= np.reshape(algorithm.get_length_normalizer(result.known_counts), (-1, 1))
    result.temperature_factor = formula.get_temperature_factor()
    result.base_scores = formula.compute_base_scores(totals, alphas, result.known_counts > 0)
    result.log_priors = formula.compute_log_priors(documents)[: formula.label_count]
    return result
