"""The job behind `evaluate` and the other reports. It takes one batch of rows."""

from __future__ import annotations

import json
from math import exp
from typing import TYPE_CHECKING

from ..arrays import np
from ..cache.array_cache import get_batch_scorer
from ..cache.jobs import retry_with_pages
from ..errors import validate_choice
from ..features.doc_types import TEXT_TYPES
from ..scoring.array_layer import ArrayLayer
from ..scoring.ranking import find_label_indices
from ..storage.pages import SHARED_SCOPE
from .metrics import MetricsAccumulator, Outcomes
from .precision_recall import PrecisionRecallCurve
from .predictor import Predictor, report_skipped_rows

if TYPE_CHECKING:
    from typing import Any

    from ..cache.cached_model import CachedModel
    from ..cache.jobs import Job
    from ..cache.session import Session
    from ..scoring.array_formula import ArrayFormula
    from ..scoring.predictions import Predictions
    from .examples import Examples

REPORTS = [
    "evaluate",
    "label_report",
    "confusion_matrix",
    "thresholds",
    "reliability",
    "precision_recall",
    "suspects",
]
# JSON has no infinity.
_MIN_LOG_PROBABILITY = -1e300


def run_reports(
    session: Session,
    model: CachedModel,
    examples: Examples,
    state: str | None,
    reports: list[str] | None,
    top: int | None,
    label: str | None,
    is_last: bool | None,
) -> Job[dict[str, Any]]:
    """Add the examples to the metrics in `state`, and return the batch's `top` suspects.

    The last batch also returns the rows of the other `reports`. `label` is for `precision_recall`.
    """
    for name in reports or [""]:
        validate_choice("report", name, REPORTS)
    summaries = [name for name in reports or [] if name != "suspects"]
    metrics_state, curve_state = json.loads(state or "[null, null]")
    settings, metrics, curve = model.settings, MetricsAccumulator(metrics_state), None
    if "precision_recall" in summaries:
        labels = (yield from retry_with_pages(model.get_scope_scorer, SHARED_SCOPE)).labels
        if settings.scope_kind != "tenant" or label is None:
            find_label_indices(labels, [label])  # type: ignore[list-item]
        curve = PrecisionRecallCurve(label or "", curve_state)
    label_sets = examples.parse_label_sets(settings)
    suspects: list[dict[str, Any]] = []

    def predict(
        formula: ArrayFormula | None, adds_metrics: bool, lists_suspects: bool
    ) -> Job[None]:
        def consume(predictions: Predictions) -> None:
            true_labels = [label_sets[examples.labels[i]] for i in predictions.indices.tolist()]
            outcomes = Outcomes(predictions, true_labels, settings.calibration, settings.multilabel)
            if lists_suspects:
                suspects.extend(_list_suspects(examples, predictions, outcomes, top))
            # A row that was trained before a prune comes alone. It counts only as a suspect.
            if (adds_metrics or not summaries) and not predictor.is_pruned[predictions.indices[0]]:
                metrics.add_outcomes(outcomes)
                if curve:
                    curve.add_outcomes(outcomes)

        predictor = Predictor(session, model, consume, lists_suspects, formula)
        predictor.scored_count = metrics.documents
        yield from predictor.predict(examples)
        if adds_metrics:
            metrics.left_out += predictor.left_out_count
            metrics.skipped += predictor.skipped_count

    lists_suspects = summaries != reports
    if lists_suspects and settings.refinement:
        # The layer has been fitted to the wrong labels too, so suspects come from the counts alone.
        formula = (yield from get_batch_scorer(session, model, SHARED_SCOPE)).formula
        assert formula.layer is not None
        layer = ArrayLayer(formula, formula.layer.coefficients.disable(), formula.layer.weights)
        yield from predict(formula.with_layer(layer), False, True)
        lists_suspects = False
    if summaries or lists_suspects:
        yield from predict(None, True, lists_suspects)
    rows = sorted(suspects, key=lambda row: (row["rank"], row["index"]))[:top]
    if is_last and summaries:
        yield from report_skipped_rows(settings, metrics.skipped, metrics.documents)
        for name in summaries:
            is_curve = curve and name == "precision_recall"
            found = curve.list_rows() if curve and is_curve else getattr(metrics, f"list_{name}")()
            rows += [{**row, "report": name} for row in found]
    return {"state": json.dumps([metrics.serialize(), curve and curve.serialize()]), "rows": rows}


def _list_suspects(
    examples: Examples, predictions: Predictions, outcomes: Outcomes, top: int | None
) -> list[dict[str, Any]]:
    ranks, rows = np.maximum(outcomes.log_probabilities, _MIN_LOG_PROBABILITY), []
    for position in np.argsort(ranks, kind="stable")[:top].tolist():
        index, rank = int(predictions.indices[position]), float(ranks[position])
        doc = examples.docs[index]
        # Text of another type, such as citext, arrives as a JSON string.
        is_quoted = examples.doc_types[index] not in TEXT_TYPES and doc.startswith('"')
        row = {
            "report": "suspects",
            "id": examples.ids[index],
            "doc": json.loads(doc) if is_quoted else doc,
            "label": examples.labels[index],
            "probability": exp(rank),
            "rank": rank,
            "index": index,
        }
        if outcomes.multilabel:
            row["tags"] = [outcomes.labels[i] for i in np.flatnonzero(outcomes.is_tagged[position])]
        else:
            row["predicted"] = [*outcomes.labels, None][outcomes.predicted[position]]
        rows.append(row)
    return rows
