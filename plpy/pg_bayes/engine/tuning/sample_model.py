"""Trains a model in memory on a sample, as arrays, and scores the sample by leave-one-out."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..arrays import count_runs, expand_ranges, np
from ..evaluation.leave_one_out import Removals, score_leave_one_out
from ..evaluation.predictor import factorize
from ..scoring.array_formula import ArrayFormula, group_tokens
from ..scoring.scoped_scorer import SCOPE_WEIGHT
from ..storage.count_arrays import CountArrays
from ..storage.pages import SHARED_SCOPE
from ..storage.scaled_counts import scale_weight
from ..storage.token_format import get_field_prefix

if TYPE_CHECKING:
    from collections.abc import Callable

    from ..arrays import Array
    from ..cache.jobs import Job
    from ..evaluation.examples import Examples
    from ..evaluation.leave_one_out import LeaveOneOutScores
    from ..features.batch_reader import TokenBatch
    from ..settings.model_settings import Settings


def list_trainings(settings: Settings, examples: Examples) -> Removals:
    """Return the training of each example, as one item."""
    labels, label_ids = factorize(examples.labels)
    weights, weight_ids = factorize([weight or 1.0 for weight in examples.weights])
    label_sets, rows = examples.parse_label_sets(settings), np.arange(len(examples))
    return Removals(
        (rows, label_ids, weight_ids, np.ones_like(rows)),
        [label_sets[label] for label in labels],
        [scale_weight(weight, settings.weight_scale) for weight in weights],
    )


class Vocabulary:
    """The distinct tokens of one scope's documents, which all algorithms count."""

    def __init__(self, batch: TokenBatch) -> None:
        rows, hashes = batch.concatenate_parts()
        self.size, self.prefixes = batch.size, [prefix for prefix, _, _ in batch.parts]
        self.hashes, token_ids = np.unique(hashes, return_inverse=True)
        self.prefix_ids = np.zeros(len(self.hashes), np.int64)
        part_sizes = [len(part_rows) for _, part_rows, _ in batch.parts]
        self.prefix_ids[token_ids] = np.repeat(np.arange(len(part_sizes)), part_sizes)
        self.rows, self.token_ids, self.occurrences = group_tokens(rows, token_ids)

    def count_tokens(
        self, settings: Settings, trainings: Removals, labels: list[str]
    ) -> CountArrays:
        """Return what training on the documents would store. `trainings` has an item for each."""
        occurrences = (
            self.occurrences if settings.algorithm.counts_repeats else np.ones_like(self.rows)
        )
        lengths = np.bincount(self.rows, occurrences, self.size).astype(np.int64)
        weights, increments = trainings.compute_increments(settings, lengths)
        rows, columns = trainings.expand_columns(labels, settings.multilabel)
        column_count = len(labels) + settings.multilabel
        summands = weights, increments * lengths, weights * lengths
        totals = np.array(
            [np.bincount(columns, each[rows], column_count) for each in summands], float
        )
        # Repeat each document's tokens for each of its columns.
        pair_counts = np.bincount(self.rows, minlength=self.size)
        pairs = expand_ranges((np.cumsum(pair_counts) - pair_counts)[rows], pair_counts[rows])
        pair_columns = np.repeat(columns, pair_counts[rows])
        cells, inverse = np.unique(
            self.token_ids[pairs] * column_count + pair_columns, return_inverse=True
        )
        counts = np.bincount(inverse, (increments[self.rows] * occurrences)[pairs]).astype(float)
        sizes = np.bincount(cells // max(column_count, 1), minlength=len(self.hashes))
        arrays = CountArrays(
            labels,
            totals,
            self.hashes,
            (sizes, cells % max(column_count, 1), counts),
            self.prefixes,
            self.prefix_ids,
        )
        arrays.frequencies = np.bincount(self.token_ids, weights[self.rows], len(self.hashes))
        arrays.document_count = weights.sum()
        fields = [get_field_prefix(prefix) for prefix in self.prefixes]
        for field in set(fields) if settings.algorithm.needs_fields else ():
            is_in_field = np.array([each == field for each in fields])[
                self.prefix_ids[self.token_ids]
            ]
            has_field = np.bincount(self.rows, is_in_field, self.size) > 0
            arrays.field_documents[field] = np.bincount(
                columns, (weights * has_field)[rows], column_count
            )
        return arrays


class TokenizedSample:
    """The sample under one tokenizer. `scored` are the ascending indices of the rows to score."""

    def __init__(
        self,
        settings: Settings,
        groups: dict[str, Array],
        batch: TokenBatch,
        trainings: Removals,
        scored: Array,
    ) -> None:
        self.is_layered = settings.scope_kind == "scope"
        self.batch, self.trainings = batch, trainings
        self.training_indices = dict(groups)
        self.vocabularies = dict(zip(groups, map(Vocabulary, batch.split(list(groups.values())))))
        if self.is_layered:
            self.training_indices[SHARED_SCOPE] = np.arange(batch.size)
            self.vocabularies[SHARED_SCOPE] = Vocabulary(batch)
        self.token_count = sum([len(each.hashes) for each in self.vocabularies.values()])
        self.tokens_per_document = sum([len(rows) for _, rows, _ in batch.parts]) / batch.size
        scored_groups = {
            scope: np.intersect1d(indices, scored) for scope, indices in groups.items()
        }
        self.scored = {scope: indices for scope, indices in scored_groups.items() if len(indices)}
        self.scored_batches = batch.split(list(self.scored.values()))
        # Documents with the same scope and tokens are copies, which are left out together.
        rows, hashes = batch.concatenate_parts()
        self.copy_keys = np.zeros(batch.size, np.uint64)
        np.add.at(self.copy_keys, rows, hashes ^ (hashes >> np.uint64(29)))
        for scope_id, indices in enumerate(groups.values()):
            self.copy_keys[indices] += np.uint64(scope_id)
        self.arrays: dict[str, CountArrays] = {}

    def train(self, settings: Settings) -> Job[None]:
        def list_labels(trainings: Removals) -> list[str]:
            label_ids = set(trainings.label_ids.tolist())
            return sorted({label for i in label_ids for label in trainings.label_sets[i]})

        self.arrays, all_labels = {}, list_labels(self.trainings)
        for scope, vocabulary in self.vocabularies.items():
            trainings = self.trainings.select(self.training_indices[scope])
            labels = all_labels if self.is_layered else list_labels(trainings)
            self.arrays[scope] = vocabulary.count_tokens(settings, trainings, labels)
            yield None

    def _group_copies(self) -> tuple[Removals, Array]:
        """Return the training of each distinct document, and each row's index among those."""
        trainings, copy_ids = self.trainings, np.unique(self.copy_keys, return_inverse=True)[1]
        items = np.array([copy_ids, trainings.label_ids, trainings.weight_ids])
        items = items[:, np.lexsort(items[::-1])]
        starts, copy_counts = count_runs(np.cumsum(np.diff(items, prepend=-1).any(0)))
        grouped = Removals(
            (*items[:, starts], copy_counts), trainings.label_sets, trainings.scaled_weights
        )
        return grouped, copy_ids

    def score(
        self, settings: Settings, refine: Callable[[ArrayFormula], Job[ArrayFormula]] | None = None
    ) -> Job[list[tuple[Array, LeaveOneOutScores]]]:
        """Return the indices and the scores of each scope's scored rows."""
        formulas = {
            scope: ArrayFormula(settings, arrays, self.is_layered and scope != SHARED_SCOPE)
            for scope, arrays in self.arrays.items()
        }
        if refine:
            formulas[SHARED_SCOPE] = yield from refine(formulas[SHARED_SCOPE])
        (copies, copy_ids), results = self._group_copies(), []
        for (scope, indices), batch in zip(self.scored.items(), self.scored_batches):
            removals, first_scope = (
                copies.select(copy_ids[indices]),
                SHARED_SCOPE if self.is_layered else scope,
            )
            scores = yield from score_leave_one_out(formulas[first_scope], batch, removals)
            if scope != first_scope:
                layer = yield from score_leave_one_out(formulas[scope], batch, removals, True)
                scores.add_layer(layer, SCOPE_WEIGHT)
            results.append((indices, scores))
        return results
