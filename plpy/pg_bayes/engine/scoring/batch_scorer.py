"""The batch path: scores many documents at once from a table of each token's terms."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..arrays import count_runs, expand_ranges, np, split_by_size
from .array_formula import group_tokens
from .formula import compute_term_frequency

if TYPE_CHECKING:
    from ..arrays import Array
    from ..features.batch_reader import TokenBatch
    from .array_formula import ArrayFormula

# The most terms that one array operation handles, so that its operands stay in the CPU cache.
BLOCK_SIZE = 1 << 16
# Adding the n-th token of all documents at once pays only while this many have one.
_MIN_ACTIVE_DOCUMENTS = 48


class BatchScorer:
    """The table is filled as tokens are met, and starts again when it reaches `max_table_bytes`."""

    def __init__(self, formula: ArrayFormula, max_table_bytes: int) -> None:
        self.formula, arrays = formula, formula.arrays
        self.labels = arrays.labels
        totals, algorithm = arrays.totals[:, :, None], formula.algorithm
        self.base_scores = formula.compute_base_scores(totals)[:, 0]
        self.empty_scores = (
            formula.compute_base_scores(totals, has_known_token=False)[:, 0]
            if formula.layer
            else None
        )
        self.label_terms = formula.compute_label_terms(algorithm, totals)[:, 0]
        self.parameters = formula.compute_parameters(
            algorithm, totals, formula.field_documents[:, None], formula.value_counts
        )
        capacity = min(max_table_bytes // (8 * max(len(self.labels), 1)), arrays.token_count)
        self.table = np.empty((capacity + 1, len(self.labels)))
        # Each token's row in the table, or 0 if it has none, and the tokens that have one.
        self.table_rows = np.zeros(arrays.token_count, np.int32)
        self.derived_ids: list[Array] = []
        self.row_count = 1

    def get_memory_bytes(self) -> int:
        size: int = self.table.nbytes + self.table_rows.nbytes
        return size

    def derive_terms(self, token_ids: Array) -> Array:
        """Return what each token adds to each label, apart from the term that all labels share."""
        formula, arrays, algorithm = self.formula, self.formula.arrays, self.formula.algorithm
        prefix_ids = arrays.prefix_ids.take(token_ids)
        if algorithm.is_sparse and not formula.settings.multilabel:
            indices, columns, counts = arrays.get_cells(token_ids)
            parameters = [parameter[:, 0].take(columns) for parameter in self.parameters]
            value, *summands = algorithm.compute_cell_values(counts / formula.scale, *parameters)
            sums = [np.bincount(indices, summand, len(token_ids)) for summand in summands]
            summary = algorithm.summarize_token(*sums).take(indices) if sums else 0.0
            terms = np.zeros((len(token_ids), len(self.labels)))
            terms[indices, columns] = algorithm.compute_cell_term(value, summary)
        else:
            fields = formula.field_ids[prefix_ids] if len(formula.fields) > 1 else [0]
            counts = formula.unscale(arrays.get_dense_counts(token_ids))
            terms = formula.compute_dense_terms(counts, [p[:, fields] for p in self.parameters]).T
        if formula.layer:
            indices, columns, counts = arrays.get_cells(token_ids)
            cells = indices, columns, counts / formula.scale, len(token_ids)
            qualities = formula.layer.quality.compute_qualities(*cells)
            terms = formula.layer.add_to_terms(
                terms.T, qualities, formula.layer.get_weights(token_ids)
            ).T
        if self.label_terms.any():
            terms = terms + self.label_terms
        weights = formula.shares[prefix_ids]
        if formula.settings.tfidf:
            weights = weights * formula.compute_idf(token_ids)
        if (weights != 1).any():
            # A share of 0 disables even an infinite term.
            terms[weights == 0] = 0.0
            terms *= weights[:, None]
        return terms

    def _find_table_rows(self, token_ids: Array) -> Array:
        """Return the tokens' rows in the table, deriving those that are missing."""
        rows = self.table_rows.take(token_ids)
        missing = np.sort(token_ids[rows == 0])
        if not len(missing):
            return rows
        missing = missing[count_runs(missing)[0]]
        if self.row_count + len(missing) > len(self.table):
            for derived in self.derived_ids:
                self.table_rows[derived] = 0
            missing, self.derived_ids, self.row_count = np.unique(token_ids), [], 1
            if len(missing) >= len(self.table):
                self.table = np.empty((len(missing) + 1, len(self.labels)))
        self.table_rows[missing] = np.arange(self.row_count, self.row_count + len(missing))
        self.derived_ids.append(missing)
        step = max(BLOCK_SIZE // len(self.labels), 1)
        for start in range(0, len(missing), step):
            terms = self.derive_terms(missing[start : start + step])
            self.table[self.row_count : self.row_count + len(terms)] = terms
            self.row_count += len(terms)
        return self.table_rows.take(token_ids)

    def _sum_terms(self, token_ids: Array, factors: Array | None, lengths: Array) -> Array:
        """Sum the terms of consecutive runs of tokens, one for each document."""
        rows = self._find_table_rows(token_ids)

        def get_terms(positions: Array) -> Array:
            terms = self.table.take(rows[positions], 0)
            return terms if factors is None else np.multiply(terms, factors[positions, None], terms)

        order = np.argsort(-lengths, kind="stable")
        starts, lengths = (np.cumsum(lengths) - lengths)[order], lengths[order]
        sums, depth = np.zeros((len(order), len(self.labels))), 0
        if len(self.labels) > 4 and len(order) > _MIN_ACTIVE_DOCUMENTS:
            depth = int(lengths[_MIN_ACTIVE_DOCUMENTS])
            for position, count in enumerate(np.searchsorted(-lengths, -np.arange(depth)).tolist()):
                sums[:count] += get_terms(starts[:count] + position)
        remaining = lengths[lengths > depth] - depth
        for block in split_by_size(remaining * len(self.labels), BLOCK_SIZE):
            terms = get_terms(expand_ranges(starts[block] + depth, remaining[block]))
            sums[block] += np.add.reduceat(terms, np.cumsum(remaining[block]) - remaining[block])
        result = np.empty_like(sums)
        result[order] = sums
        return result

    def score(self, batch: TokenBatch) -> tuple[Array, Array]:
        """Return each document's number of known tokens, and its row of scores."""
        formula, size = self.formula, len(self.labels)
        rows, token_ids = formula.find_known_tokens(batch)
        if len(batch.mark_hashes):
            is_scored = formula.has_known_word(batch, rows, token_ids)[rows]
            rows, token_ids = rows[is_scored], token_ids[is_scored]
        rows, token_ids, occurrences = group_tokens(rows, token_ids)
        known_counts = lengths = np.bincount(rows, minlength=batch.size)
        factors = None
        if formula.settings.tfidf:
            factors = compute_term_frequency(np, occurrences)
        elif formula.algorithm.counts_repeats:
            known_counts = np.bincount(rows, occurrences, batch.size)
            factors = occurrences.astype(float)
        # One segment's tokens must fit the table, so a long document is several segments.
        max_length = max(len(self.table) - 1, 16 * BLOCK_SIZE // max(size, 1))
        segment_counts = np.maximum(-(-lengths // max_length), 1)
        first_segments = np.cumsum(segment_counts) - segment_counts
        segments = np.full(segment_counts.sum(), max_length)
        segments[first_segments] = lengths - (segment_counts - 1) * max_length
        sums, ends = np.empty((len(segments), size)), np.append(0, np.cumsum(segments))
        min_length = max_length * size // (2 * BLOCK_SIZE)
        for block in split_by_size(np.maximum(segments, min_length), max_length) if size else ():
            tokens = slice(ends[block.start], ends[block.stop])
            block_factors = None if factors is None else factors[tokens]
            sums[block] = self._sum_terms(token_ids[tokens], block_factors, segments[block])
        if len(segments) > batch.size:
            sums = np.add.reduceat(sums, first_segments)
        normalizers = formula.algorithm.get_length_normalizer(known_counts)
        if np.ndim(normalizers):
            sums *= normalizers[:, None]
        sums += self.base_scores
        if formula.layer:
            sums[known_counts == 0] = self.empty_scores
        return known_counts, sums
