"""Predicts labelled rows with a stored model, leaving out all training of each row's document."""

from __future__ import annotations

from copy import copy
from math import inf
from typing import TYPE_CHECKING

from ..arrays import np
from ..cache.array_cache import get_batch_reader, get_batch_scorer
from ..cache.array_classifier import list_layers, split_documents
from ..cache.jobs import retry_with_pages
from ..errors import OBJECT_NOT_IN_PREREQUISITE_STATE, InputError
from ..maintenance.pruning import list_token_digests
from ..scoring.predictions import Predictions
from ..storage.decay import compute_trained_weight
from ..storage.pages import SHARED_SCOPE
from ..storage.scaled_counts import scale_weight
from ..storage.token_format import format_marker
from ..training.encoder import parse_labels
from .exact_leave_one_out import build_leave_one_out_model, encode_training
from .leave_one_out import Removals, score_leave_one_out

if TYPE_CHECKING:
    from collections.abc import Callable, Hashable, Iterable
    from typing import Any

    from ..arrays import Array
    from ..cache.cached_model import CachedModel
    from ..cache.jobs import Job
    from ..cache.session import Session
    from ..features.batch_reader import TokenBatch
    from ..scoring.array_formula import ArrayFormula
    from ..settings.model_settings import Settings
    from .examples import Examples


def factorize(values: Iterable[Hashable]) -> tuple[list[Any], Array]:
    """Return the distinct values in order of appearance, and each value's index among them."""
    items = list(values)
    ids = {value: index for index, value in enumerate(dict.fromkeys(items))}
    return list(ids), np.fromiter(map(ids.__getitem__, items), np.int64, len(items))


class TrainingRecords:
    """The reply of bayes._find_training_records for `digest_count` distinct digests."""

    def __init__(self, model: CachedModel, reply: dict[str, Any], digest_count: int) -> None:
        columns = {name: values or [] for name, values in reply.items()}
        digest_ids = np.array(columns["indices"], np.int64) - 1
        self.labels, label_ids = factorize(columns["labels"])
        weights, weight_ids = factorize(zip(columns["weights"], columns["weight_scales"]))
        scaled_weights = [scale_weight(float(weight), scale) for weight, scale in weights]
        self.weights, base_scale = weights, model.settings.base_weight_scale
        trained_weights = np.array(
            [compute_trained_weight(float(weight), scale, base_scale) for weight, scale in weights]
        )
        prune_counts = np.array(columns["prune_counts"], np.int64)
        self.is_trained = np.bincount(digest_ids, minlength=digest_count) > 0
        self.is_pruned = np.bincount(digest_ids, prune_counts, digest_count) > 0
        # Training that has decayed to nothing has a scaled weight of 0.
        order = np.flatnonzero(
            np.array([weight > 0 for weight in scaled_weights], bool)[weight_ids]
        )
        order = order[np.argsort(digest_ids[order], kind="stable")]
        items = digest_ids, label_ids, weight_ids, np.array(columns["copy_counts"], np.int64)
        label_sets = [parse_labels(model.settings, label) for label in self.labels]
        self.removals = Removals(
            tuple([each[order] for each in items]), label_sets, scaled_weights, trained_weights
        )
        self.prune_counts = prune_counts[order]


class Predictor:
    """Passes Predictions to `consume`, and counts the rows that were left out or skipped.

    A prune retained the tokens that suit the documents trained before it, and leaving one out does
    not undo that optimistic bias. So those are skipped, unless `includes_pruned`. So are those
    that a margin layer was fitted on, unless `formula` replaces that of the shared scope.
    """

    def __init__(
        self,
        session: Session,
        model: CachedModel,
        consume: Callable[[Predictions], None],
        includes_pruned: bool = False,
        formula: ArrayFormula | None = None,
    ) -> None:
        self.session, self.model, self.consume = session, model, consume
        self.includes_pruned, self.formula = includes_pruned, formula
        self.scored_count = self.left_out_count = self.skipped_count = 0
        # By index in the examples.
        self.is_pruned = np.zeros(0, bool)

    def predict(self, examples: Examples) -> Job[None]:
        model, settings = self.model, self.model.settings
        shared = yield from retry_with_pages(model.get_scope_scorer, SHARED_SCOPE)
        reader, self.is_pruned = (
            get_batch_reader(self.session, settings),
            np.zeros(len(examples), bool),
        )
        for chunk in split_documents(examples.docs, len(shared.labels)):
            records, digest_ids, is_fitted = yield from self.find_records(examples, chunk)
            is_pruned = self.is_pruned[chunk] = records.is_pruned[digest_ids]
            is_omitted = is_pruned | is_fitted
            groups, batch = reader.read(examples.docs[chunk], examples.doc_types[chunk])
            groups = {s: i[~is_omitted[i]] for s, i in groups.items() if not is_omitted[i].all()}
            yield from retry_with_pages(model.require_scopes, groups)
            inexact = (
                np.flatnonzero(is_pruned & ~is_fitted).tolist() if self.includes_pruned else []
            )
            for (scope, indices), tokens in zip(groups.items(), batch.split(list(groups.values()))):
                removals = records.removals.select(digest_ids[indices])
                remaining = yield from self._predict_scope(
                    scope, indices + chunk.start, tokens, removals
                )
                inexact += (remaining - chunk.start).tolist()
            for index in inexact:
                yield from self._predict_exactly(
                    examples, index + chunk.start, records, digest_ids[index]
                )
            self.skipped_count += int(is_omitted.sum())
            self.left_out_count += int((records.is_trained[digest_ids] & ~is_omitted).sum())
            self.scored_count += int((~(is_fitted if self.includes_pruned else is_omitted)).sum())
            self.session.trim_pages(model)
            yield {"progress": f"documents scored: {self.scored_count}"}

    def find_records(
        self, examples: Examples, chunk: slice
    ) -> Job[tuple[TrainingRecords, Array, Array]]:
        """Return the training to leave out, each row's index into it, and whether it was fitted."""
        digests, digest_ids = factorize(examples.compute_digests(self.model.settings, chunk))
        records = TrainingRecords(self.model, (yield {"digests": digests}), len(digests))
        return records, digest_ids, (yield from self._find_fitted(digests))[digest_ids]

    def _find_fitted(self, digests: list[int]) -> Job[Array]:
        """Return whether the margin layer was fitted on each document."""
        if self.formula or not self.model.settings.refinement:
            return np.zeros(len(digests), bool)
        layer = (yield from get_batch_scorer(self.session, self.model, SHARED_SCOPE)).formula.layer
        assert layer is not None
        hasher = get_batch_reader(self.session, self.model.settings).tokenizer.hasher
        ids, is_found = layer.weights.find_tokens(
            hasher.hash_tokens(list(map(format_marker, digests)))
        )
        # Untraining a document that was never fitted leaves a negative marker until compaction.
        is_found[is_found] = layer.weights.counts[layer.weights.offsets[ids[is_found]]] > 0
        return is_found

    def _predict_scope(
        self, scope: str, indices: Array, batch: TokenBatch, removals: Removals
    ) -> Job[Array]:
        """Return the indices for which arrays are not exact."""
        (first_scope, _), *layers = yield from retry_with_pages(list_layers, self.model, scope)
        scorer = yield from get_batch_scorer(self.session, self.model, first_scope)
        scores = yield from score_leave_one_out(self.formula or scorer.formula, batch, removals)
        for layer, weight in layers:
            scorer = yield from get_batch_scorer(self.session, self.model, layer)
            scores.add_layer(
                (yield from score_leave_one_out(scorer.formula, batch, removals, True)), weight
            )
        predictions = scores.build_predictions(self.model.settings, indices)
        if scores.is_exact.any():
            self.consume(predictions.select(scores.is_exact))
        return indices[~scores.is_exact]

    def _predict_exactly(
        self, examples: Examples, index: int, records: TrainingRecords, digest_id: int
    ) -> Job[None]:
        settings, removals, deltas = self.model.settings, records.removals, []
        scope, tokens = settings.reader.read(examples.docs[index], examples.doc_types[index])
        for item in range(*np.searchsorted(removals.rows, [digest_id, digest_id + 1])):
            label = records.labels[removals.label_ids[item]]
            weight, weight_scale = records.weights[removals.weight_ids[item]]
            training = settings, scope, tokens, label, float(weight), weight_scale
            delta = encode_training(*training)
            if records.prune_counts[item]:
                digests = list_token_digests(delta)
                prune_counts = yield {"token_digests": digests}
                retained = [
                    d for d, n in zip(digests, prune_counts) if n >= records.prune_counts[item]
                ]
                delta = encode_training(*training, retained)
            deltas.append((delta, int(removals.copy_counts[item])))
        available_bytes = self.session.limit_bytes // 2
        model = yield from retry_with_pages(
            build_leave_one_out_model, self.model, scope, tokens, deltas, available_bytes
        )
        if self.formula:
            # This path has only the stored layer, so it uses the counts alone.
            model.settings = copy(settings)
            model.settings.refinement = None
        scorer = yield from retry_with_pages(model.get_scorer, scope)
        formula = scorer.list_weighted_scorers()[0][0].formula
        known_count, scores = scorer.score(tokens)
        if max(scores, default=0.0) == -inf:
            known_count, scores = 0, formula.log_priors
        columns = np.array([index]), np.array([known_count]), np.array([scores], float)
        self.consume(
            Predictions(
                settings, scorer.labels, *columns, formula.temperature / settings.temperature
            )
        )
        yield None


def report_skipped_rows(settings: Settings, skipped_count: int, scored_count: int) -> Job[None]:
    cause = "were trained before the last prune"
    if settings.refinement:
        cause = f"were used to fit the margin layer, or {cause}"
    if skipped_count and not scored_count:
        raise InputError(
            OBJECT_NOT_IN_PREREQUISITE_STATE,
            f"cannot evaluate the model: all {skipped_count} rows {cause}",
            "Leaving one out cannot undo its influence. Pass rows that were not trained by then.",
        )
    if skipped_count:
        yield {"notice": f"{skipped_count} rows are skipped: they {cause}"}
