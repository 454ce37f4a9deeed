"""The rows of the views `labels`, `models` and `tokens`."""

from __future__ import annotations

from math import fsum
from typing import TYPE_CHECKING

from ..algorithms.base import LabelTotals, ScalarMath
from ..algorithms.weighted import Weighted
from ..algorithms.weighted_odds import WeightedOdds
from ..features.display import build_token_formatter, escape_for_encoding
from ..features.fields import decode_scope
from ..storage.decay import sum_document_weights
from ..storage.pages import DOCUMENT_WEIGHT, RESERVED_LABELS, SHARED_SCOPE
from ..storage.token_format import FIELD_PRESENCE_SUFFIX
from .page_ranges import count_page_ranges, read_page_range

if TYPE_CHECKING:
    from typing import Any

    from ..cache.cached_model import CachedModel
    from ..scoring.formula import Formula

    Row = dict[str, Any]


def list_scopes(model: CachedModel, stored_scopes: list[str]) -> list[str]:
    """Return the stored scopes together with those that only pending deltas have."""
    return sorted({*stored_scopes, *model.pending})


def _get_tenant(scope: str, encoding: str) -> str | None:
    value = decode_scope(scope)
    return value and escape_for_encoding(value, encoding)


def list_labels(model: CachedModel, scopes: list[str], encoding: str) -> list[Row]:
    model.require_scopes(scopes)
    scale, rows = model.settings.weight_scale, []
    for scope in scopes:
        totals, tenant = model.get_counts(scope).get_label_totals(), _get_tenant(scope, encoding)
        rows += [
            {"label": label, "documents": totals[label][DOCUMENT_WEIGHT] / scale, "tenant": tenant}
            for label in sorted(totals.keys() - RESERVED_LABELS)
        ]
    return rows


def measure_scopes(model: CachedModel, scopes: list[str]) -> Row:
    """Return the summed numbers of labels, documents and tokens of `scopes`, and any φ."""
    model.require_scopes(scopes)
    label_count = document_weight = token_count = 0
    for counts in map(model.get_counts, scopes):
        token_count += counts.get_vocabulary_size()
        totals = counts.get_label_totals()
        label_count += len(totals.keys() - RESERVED_LABELS)
        document_weight += sum_document_weights(totals)
    documents = document_weight / model.settings.weight_scale
    layer = model.settings.refinement and model.get_scope_scorer(SHARED_SCOPE).formula.layer
    sizes = {"labels": label_count, "documents": documents, "tokens": token_count}
    return {**sizes, "refinement": layer.multiplier if layer else None}


def list_page_ranges(model: CachedModel, scopes: list[str]) -> list[Row]:
    model.require_scopes(scopes)
    return [
        {"scope": scope, "range_index": index}
        for scope in scopes
        for index in range(count_page_ranges(model.get_counts(scope)))
    ]


def list_tokens(model: CachedModel, scope: str, range_index: int, encoding: str) -> list[Row]:
    formula, scale = model.get_scope_scorer(scope).formula, model.settings.weight_scale
    counts_by_token = read_page_range(formula.counts, range_index)
    format_token = build_token_formatter(model.settings.tokenizer, encoding)
    tenant, quality, rows = _get_tenant(scope, encoding), _QualityCalculator(formula), []
    for token, counts in counts_by_token.items():
        if token.endswith(FIELD_PRESENCE_SUFFIX):
            continue
        text = format_token(token)
        rows += [
            {
                "token": text,
                "label": formula.labels[formula.label_indices[slot]],
                "count": counts[slot] / scale,
                "quality": value,
                "tenant": tenant,
            }
            for slot, value in quality.compute_qualities(counts).items()
        ]
    return rows


class _QualityCalculator:
    """Computes a token's quality as `weighted` does, whatever the model's algorithm."""

    def __init__(self, formula: Formula) -> None:
        settings, self.formula = formula.settings, formula
        kind = WeightedOdds if settings.multilabel else Weighted
        alpha = settings.alpha if settings.scoring_algorithm is kind else kind.default_alpha
        self.algorithm = kind(ScalarMath, alpha * formula.alpha_factor, formula.algorithm.totals)
        columns = map(LabelTotals, formula.documents, formula.token_count_sums)
        self.parameters = list(map(self.algorithm.get_label_parameters, columns))

    def compute_qualities(self, counts: dict[int, int]) -> dict[int, float]:
        formula, algorithm, parameters = self.formula, self.algorithm, self.parameters
        indices, scale = formula.label_indices, formula.settings.weight_scale
        slots = [slot for slot in counts if slot in indices]
        if not slots:
            return {}
        if isinstance(algorithm, WeightedOdds):
            overall = counts[formula.all_documents_slot]
            return {
                slot: algorithm.compute_odds(
                    counts[slot] / scale,
                    (overall - counts[slot]) / scale,
                    parameters[indices[slot]],
                    parameters[indices[slot] + len(formula.labels)],
                )[1]
                for slot in slots
            }
        cells = [
            algorithm.compute_cell_values(counts[slot] / scale, *parameters[indices[slot]])
            for slot in slots
        ]
        quality: float = algorithm.compute_quality(*[*map(fsum, zip(*cells))][1:])
        return dict.fromkeys(slots, quality)
