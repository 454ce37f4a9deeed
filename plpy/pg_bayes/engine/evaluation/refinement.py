"""The job behind `refine`: fits a margin layer, validates it, and encodes it as a delta."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from typing import TYPE_CHECKING

from ..arrays import np
from ..cache.array_cache import get_batch_reader, get_batch_scorer
from ..cache.jobs import retry_with_pages
from ..errors import validate_condition
from ..scoring.array_layer import ArrayLayer
from ..scoring.margin_layer import MULTILABEL_COUNTS_WEIGHT, MarginLayer
from ..scoring.platt import parse_sigmoids
from ..settings.validation import validate_refinable
from ..storage.count_arrays import list_records
from ..storage.deltas import format_segment
from ..storage.pages import DOCUMENT_COUNT, LAYER_SCALE, LAYER_SCOPE, SHARED_SCOPE
from ..storage.token_format import format_marker
from .calibration import measure_calibration
from .examples import deduplicate_examples, sample_indices
from .fitting import fit_calibration
from .layer_fitting import fit_layer
from .predictor import Predictor

if TYPE_CHECKING:
    from typing import Any

    from ..arrays import Array
    from ..cache.cached_model import CachedModel
    from ..cache.jobs import Job
    from ..cache.session import Session
    from ..scoring.array_formula import ArrayFormula
    from ..scoring.predictions import Predictions
    from ..settings.model_settings import Settings
    from ..storage.count_arrays import CountArrays
    from .examples import Examples
    from .fitting import LabeledPredictions

# A document whose digest is a multiple of this is kept out of the fit, for validation.
VALIDATION_MODULUS = 8
_MAX_DOCUMENTS, _MAX_TOKENS = 60_000, 6_000_000
_MAX_VALIDATION_SCORES, _MIN_VALIDATION_DOCUMENTS = 1_000_000, 10


def build_unit_layer(formula: ArrayFormula, weights: CountArrays, intercepts: Array) -> ArrayLayer:
    """Return a fitted layer at φ = 1, before any calibration."""
    counts_factor = round(MULTILABEL_COUNTS_WEIGHT * LAYER_SCALE)
    totals = [[1, round(value * LAYER_SCALE), counts_factor, 0] for value in intercepts.tolist()]
    return ArrayLayer(formula, MarginLayer(totals, 1.0, formula.settings.multilabel, 1.0), weights)


def list_label_indices(formula: ArrayFormula, examples: Examples) -> list[list[int]]:
    """Return the indices, among the formula's labels, of each example's labels."""
    indices = {label: index for index, label in enumerate(formula.arrays.labels)}
    columns = {
        key: [indices[label] for label in each if label in indices]
        for key, each in examples.parse_label_sets(formula.settings).items()
    }
    return [columns[label] for label in examples.labels]


def _validate_formula(
    session: Session, model: CachedModel, formula: ArrayFormula, examples: Examples
) -> Job[tuple[float, str]]:
    """Return the calibrated accuracy under `formula`, and the calibration."""
    multilabel, label_sets = model.settings.multilabel, examples.parse_label_sets(model.settings)
    groups: list[LabeledPredictions] = []

    def consume(predictions: Predictions) -> None:
        groups.append((predictions, [label_sets[examples.labels[i]] for i in predictions.indices]))

    yield from Predictor(session, model, consume, includes_pruned=True, formula=formula).predict(
        examples
    )
    # A layer has each label's intercept, so a sigmoid for each would add only noise.
    calibration = yield from fit_calibration(groups, multilabel, formula.layer is None)
    metrics, _ = yield from measure_calibration(groups, multilabel, calibration)
    return metrics["accuracy"], calibration


def _sample_examples(settings: Settings, examples: Examples) -> Examples:
    """Return at most _MAX_DOCUMENTS examples, with at most about _MAX_TOKENS tokens."""
    probe = examples.select(sample_indices(len(examples), 200))
    documents = map(settings.reader.read, probe.docs, probe.doc_types)
    token_count = sum([len(tokens) for _, tokens in documents])
    max_count = min(_MAX_TOKENS * len(probe) // max(token_count, 1), _MAX_DOCUMENTS)
    return examples.select(sample_indices(len(examples), max(max_count, len(probe))))


def refine_model(session: Session, model: CachedModel, examples: Examples) -> Job[dict[str, Any]]:
    """`state` has the calibration and, if the layer is to be stored, its delta and its setting."""
    settings = model.settings
    validate_refinable(settings.stored["algorithm"], bool(settings.scope_kind))
    examples = yield from deduplicate_examples(settings, examples)
    examples = _sample_examples(settings, examples)
    digests: list[int] = []
    for start in range(0, len(examples), 1000):
        digests += examples.compute_digests(settings, slice(start, start + 1000))
        yield None
    formula = (yield from get_batch_scorer(session, model, SHARED_SCOPE)).formula.with_layer(None)
    is_validation = np.array(digests, np.int64) % VALIDATION_MODULUS == 0
    fit_indices, labels = np.flatnonzero(~is_validation).tolist(), formula.arrays.labels
    validation, fitted = (
        examples.select(np.flatnonzero(is_validation)),
        examples.select(fit_indices),
    )
    validate_condition(
        len(labels) > 1 and min(len(validation), len(fitted)) >= _MIN_VALIDATION_DOCUMENTS,
        f"there is too little to refine on: {len(examples)} rows and {len(labels)} labels",
        "Train two labels or more, and pass about a hundred distinct rows or more.",
    )
    validation = validation.select(
        sample_indices(len(validation), _MAX_VALIDATION_SCORES // len(labels))
    )
    label_sets = list_label_indices(formula, fitted)
    _, batch = get_batch_reader(session, settings).read(fitted.docs, fitted.doc_types)
    weights, intercepts = yield from fit_layer(formula, batch, label_sets)
    refined = formula.with_layer(build_unit_layer(formula, weights, intercepts))
    before, counts_calibration = yield from _validate_formula(session, model, formula, validation)
    after, calibration = yield from _validate_formula(session, model, refined, validation)
    row = {"documents": len(validation), "accuracy_before": before, "accuracy_after": after}
    if after < before:
        counts_state = json.dumps({"calibration": json.loads(counts_calibration)})
        return {"state": counts_state, "rows": [{**row, "applied": False}]}

    # A multi-label layer absorbs its calibration, so that the score is a log-odds at any φ.
    sigmoids = parse_sigmoids(calibration if settings.multilabel else None)
    slopes, offsets = np.array([sigmoids[label] for label in labels]).T
    markers: dict[int, Counter[bytes]] = defaultdict(Counter)
    for index, label_set in zip(fit_indices, label_sets):
        for column in label_set:
            markers[column][format_marker(digests[index])] += 1
    cells = yield from _list_cells(session, model, weights, slopes)
    label_totals, segments = model.get_counts(SHARED_SCOPE).get_label_totals(), []
    for column, label in enumerate(labels):
        totals = [
            label_totals[label][DOCUMENT_COUNT] + 1,
            round((slopes[column] * intercepts[column] + offsets[column]) * LAYER_SCALE),
            round(slopes[column] * MULTILABEL_COUNTS_WEIGHT * LAYER_SCALE),
            sum(markers[column].values()),
        ]
        values = {**cells[column], **markers[column]}
        segments.append(format_segment(LAYER_SCOPE, label, totals, values, list(values.values())))
    ratio = 1.0 if settings.multilabel else float(counts_calibration) / float(calibration)
    state = {
        "delta": b"".join(segments).hex(),
        "refinement": {"temperature_ratio": ratio},
        "calibration": None if settings.multilabel else float(calibration),
    }
    return {"state": json.dumps(state), "rows": [{**row, "applied": True}]}


def _list_cells(
    session: Session, model: CachedModel, weights: CountArrays, slopes: Array
) -> Job[dict[int, dict[bytes, int]]]:
    """Return each label's weights by token. The arrays have only hashes, so the pages are read."""
    counts, hasher = (
        model.get_counts(SHARED_SCOPE),
        get_batch_reader(session, model.settings).tokenizer.hasher,
    )
    yield from retry_with_pages(model.require_all_pages, counts, session.limit_bytes // 2)
    cells: dict[int, dict[bytes, int]] = defaultdict(dict)
    for tokens, _ in list_records(counts):
        layer_ids, is_found = weights.find_tokens(hasher.hash_tokens(tokens))
        indices, columns, values = weights.get_cells(layer_ids[is_found])
        values = np.rint(values * slopes[columns]).astype(np.int64).tolist()
        for index, column, value in zip(
            np.flatnonzero(is_found)[indices].tolist(), columns.tolist(), values
        ):
            if value:
                cells[column][tokens[index]] = value
        yield None
    return cells
