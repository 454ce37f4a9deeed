"""The job behind `calibrate`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..arrays import np
from ..cache.jobs import retry_with_pages
from ..errors import validate_condition
from ..storage.pages import SHARED_SCOPE
from .examples import deduplicate_examples, sample_indices
from .fitting import fit_calibration
from .metrics import MetricsAccumulator, Outcomes
from .predictor import Predictor, report_skipped_rows

if TYPE_CHECKING:
    from typing import Any

    from ..arrays import Array
    from ..cache.cached_model import CachedModel
    from ..cache.jobs import Job
    from ..cache.session import Session
    from ..scoring.predictions import Predictions
    from .examples import Examples
    from .fitting import LabeledPredictions

# One temperature needs few documents. A sigmoid for each rare tag needs all that fit in memory.
_MAX_TEMPERATURE_DOCUMENTS = 5000
_MAX_SCORES = 1_000_000


def measure_calibration(
    groups: list[LabeledPredictions], multilabel: bool, calibration: str | None
) -> Job[tuple[dict[str, Any], Array]]:
    """Return the row of `evaluate` under a calibration, and each document's loss."""
    metrics, losses = MetricsAccumulator(), []
    for predictions, true_labels in groups:
        outcomes = Outcomes(predictions, true_labels, calibration, multilabel)
        metrics.add_outcomes(outcomes)
        losses.append(outcomes.losses)
        yield None
    return metrics.list_evaluate()[0], np.concatenate(losses)


def _has_usable_row(
    predictions: Predictions, true_labels: list[list[str]], multilabel: bool
) -> bool:
    known = set(predictions.labels)
    rows = zip(predictions.is_decided | multilabel, true_labels)
    return any(is_decided and not known.isdisjoint(labels) for is_decided, labels in rows)


def calibrate_model(
    session: Session, model: CachedModel, examples: Examples
) -> Job[dict[str, Any]]:
    """`state` is the calibration to store: the current one, unless the fit has a lower log loss."""
    settings, multilabel = model.settings, model.settings.multilabel
    examples = yield from deduplicate_examples(settings, examples)
    shared = yield from retry_with_pages(model.get_scope_scorer, SHARED_SCOPE)
    max_count = _MAX_SCORES // max(len(shared.labels), 1)
    max_count = max_count if multilabel else min(max_count, _MAX_TEMPERATURE_DOCUMENTS)
    examples = examples.select(sample_indices(len(examples), max_count))
    label_sets = examples.parse_label_sets(settings)
    groups: list[LabeledPredictions] = []

    def consume(predictions: Predictions) -> None:
        groups.append((predictions, [label_sets[examples.labels[i]] for i in predictions.indices]))

    predictor = Predictor(session, model, consume)
    yield from predictor.predict(examples)
    yield from report_skipped_rows(settings, predictor.skipped_count, predictor.scored_count)
    validate_condition(
        any(_has_usable_row(*group, multilabel) for group in groups),
        "there is nothing to calibrate on: no row has both a prediction and a known label",
        "Train two labels or more, and pass rows with those labels and with known tokens. "
        "All copies of a document are left out together.",
    )
    calibration: str | None = yield from fit_calibration(groups, multilabel)
    before, _ = yield from measure_calibration(groups, multilabel, settings.calibration)
    after, _ = yield from measure_calibration(groups, multilabel, calibration)
    if after["log_loss"] >= before["log_loss"]:
        calibration, after = settings.calibration, before
    row = {
        "documents": predictor.scored_count,
        "temperature": None if multilabel else float(calibration or 1),
        "skipped": predictor.skipped_count,
    }
    for name in "log_loss", "calibration_error":
        row.update({f"{name}_before": before[name], f"{name}_after": after[name]})
    return {"state": calibration, "rows": [row]}
