"""Runs trials: each measures some settings on the sample, by leave-one-out after calibration."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from ..arrays import np
from ..cache.array_cache import get_batch_reader
from ..evaluation.calibration import measure_calibration
from ..evaluation.examples import sample_indices
from ..evaluation.fitting import fit_calibration
from ..evaluation.layer_fitting import fit_layer
from ..evaluation.refinement import build_unit_layer, list_label_indices
from ..settings.model_settings import Settings
from ..settings.validation import format_settings
from .sample_model import TokenizedSample, list_trainings

if TYPE_CHECKING:
    from typing import Any

    from ..arrays import Array
    from ..cache.jobs import Job
    from ..cache.session import Session
    from ..evaluation.examples import Examples
    from ..scoring.array_formula import ArrayFormula

_WEIGHT_SCALE = "1000000000"
_MAX_SCORED, _MIN_SCORED, _MAX_FITTED = 5000, 200, 1000
# Bounds on a trial's scores and, for tags, on the terms of every word under every label.
_MAX_SCORES, _MAX_TAG_TERMS = 500_000, 8_000_000


class Candidate:
    """Settings to try, with `chain` in place of `tokenizer`. A trial adds the other attributes."""

    losses: Array
    metrics: dict[str, Any]
    token_count: int
    tokens_per_document: float

    def __init__(
        self, algorithm: str, chain: list[dict[str, Any]], alpha: float, tfidf: bool = False
    ) -> None:
        self.algorithm, self.chain, self.alpha, self.tfidf = algorithm, chain, alpha, tfidf

    def replace_settings(self, **changes: Any) -> Candidate:
        values = {name: getattr(self, name) for name in ("algorithm", "chain", "alpha", "tfidf")}
        return Candidate(**{**values, **changes})

    def format_tokenizer(self, with_shares: bool = True) -> object:
        """Return the setting `tokenizer` in its stored form."""
        specs = [
            {
                key: value
                for key, value in spec.items()
                if key != "share" or (with_shares and value != 1)
            }
            for spec in self.chain
        ]
        items = [spec if len(spec) > 1 else spec["type"] for spec in specs]
        return items if len(items) > 1 else items[0]

    def get_settings(self) -> dict[str, Any]:
        values = {"algorithm": self.algorithm, "alpha": self.alpha, "tfidf": self.tfidf}
        return {**values, "tokenizer": self.format_tokenizer()}


class Trials:
    """With `refines`, a trial fits a margin layer on the rows that it does not score."""

    def __init__(
        self, session: Session, settings: Settings, examples: Examples, refines: bool = False
    ) -> None:
        self.refines = refines
        self.session, self.settings, self.examples = session, settings, examples
        self.mean_length = sum(map(len, examples.docs)) / len(examples)
        label_sets = examples.parse_label_sets(settings)
        self.true_labels = [label_sets[label] for label in examples.labels]
        label_count = len({label for labels in label_sets.values() for label in labels})
        max_scored = _MAX_SCORES // label_count
        if settings.multilabel:
            max_scored = min(
                max_scored, int(_MAX_TAG_TERMS / label_count / (1 + self.mean_length / 8))
            )
        scored_count = min(max(max_scored, _MIN_SCORED), _MAX_SCORED)
        if refines:
            scored_count = min(scored_count, max(len(examples) // 4, 1))
        self.scored = np.array(sample_indices(len(examples), scored_count))
        self.is_fitted = np.zeros(len(examples), bool)
        self.is_fitted[self.scored[sample_indices(len(self.scored), _MAX_FITTED)]] = True
        self.completed: dict[str, Candidate] = {}
        # The latest result of each stage, which is reused while the settings that it reads stay.
        self._stage_keys: list[object] = [None] * 3
        self._sample: TokenizedSample
        self._scores: list[Any] = []

    def _build_settings(self, candidate: Candidate) -> Settings:
        changes = {**format_settings(candidate.get_settings()), "weight_scale": _WEIGHT_SCALE}
        stored = {**self.settings.stored, **changes, "calibration": None, "refinement": None}
        return Settings(stored, self.settings.value_cache)

    def _refine_formula(self, formula: ArrayFormula) -> Job[ArrayFormula]:
        indices = np.setdiff1d(np.arange(len(self.examples)), self.scored)
        label_sets = list_label_indices(formula, self.examples.select(indices))
        layer = yield from fit_layer(formula, self._sample.batch.split([indices])[0], label_sets)
        return formula.with_layer(build_unit_layer(formula, *layer))

    def _score_sample(self, candidate: Candidate, settings: Settings) -> Job[None]:
        tokens_key = candidate.format_tokenizer(with_shares=False), settings.has_number_ranges
        counts_key = tokens_key, candidate.algorithm
        # The sum over absent tokens and the margin layer are not kept apart by tokenizer.
        shares = (settings.algorithm.scores_absent_tokens or self.refines) and settings.shares
        keys: list[object] = [
            tokens_key,
            counts_key,
            (counts_key, candidate.alpha, candidate.tfidf, shares),
        ]
        if keys[0] != self._stage_keys[0]:
            reader, examples = get_batch_reader(self.session, settings), self.examples
            groups, batch = reader.read(examples.docs, examples.doc_types)
            yield None
            trainings = list_trainings(settings, examples)
            self._sample = TokenizedSample(settings, groups, batch, trainings, self.scored)
            yield None
        if keys[1] != self._stage_keys[1]:
            yield from self._sample.train(settings)
        if keys[2] != self._stage_keys[2]:
            refine = self._refine_formula if self.refines else None
            self._scores = yield from self._sample.score(settings, refine)
        self._stage_keys = keys

    def run(self, candidate: Candidate) -> Job[Candidate]:
        """Return the candidate with its results, or an equal one that has been tried."""
        key = json.dumps(candidate.get_settings(), sort_keys=True)
        if key not in self.completed:
            settings = self._build_settings(candidate)
            yield from self._score_sample(candidate, settings)
            predictions = [
                scores.build_predictions(settings, rows) for rows, scores in self._scores
            ]
            fitted = [each.select(self.is_fitted[each.indices]) for each in predictions]
            groups, fitted_groups = [
                [
                    (each, [self.true_labels[i] for i in each.indices.tolist()])
                    for each in selection
                    if len(each.indices)
                ]
                for selection in (predictions, fitted)
            ]
            calibration = yield from fit_calibration(fitted_groups, settings.multilabel, False)
            candidate.metrics, candidate.losses = yield from measure_calibration(
                groups, settings.multilabel, calibration
            )
            candidate.token_count = self._sample.token_count
            candidate.tokens_per_document = self._sample.tokens_per_document
            self.completed[key] = candidate
        return self.completed[key]
