"""The read operations of `bayes._run_operation`: named arguments in, and JSON out."""

from __future__ import annotations

import json
from math import isfinite
from typing import TYPE_CHECKING

from ..features.display import build_token_formatter
from ..maintenance import export, label_changes, label_counts, layer_cleanup, listing, pruning
from ..publishing import weights
from ..scoring import ranking
from ..scoring.explanation import explain_scores
from ..scoring.javascript import generate_javascript
from .cache import call_with_model

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..cache.cached_model import CachedModel
    from ..cache.session import Session


def explain(
    model: CachedModel, doc: str | None, doc_type: int, encoding: str, **labels: str | None
) -> list[dict[str, Any]]:
    scorer, tokens = model.prepare_document(doc, doc_type, 0)
    format_token = build_token_formatter(model.settings.tokenizer, encoding)
    return [
        # JSON has no infinity, but SQL reads it from a string.
        {
            "token": token and format_token(token),
            "evidence": value if isfinite(value) else str(value),
        }
        for token, value in ([] if tokens is None else explain_scores(scorer, tokens, **labels))
    ]


def explain_formula(model: CachedModel, doc: str | None, doc_type: int) -> str | None:
    scorer, tokens = model.prepare_document(doc, doc_type, 0)
    return None if tokens is None else generate_javascript(scorer, tokens)


def rank_leave_one_out(
    model: CachedModel,
    doc: str,
    doc_type: int,
    delta: str,
    tag_threshold: float | None,
    available_bytes: int,
) -> dict[str, Any]:
    """Return the best label or the tags, without the training in the hexadecimal `delta`."""
    from ..evaluation.exact_leave_one_out import build_leave_one_out_model

    scope, tokens = model.settings.reader.read(doc, doc_type)
    deltas = [(bytes.fromhex(delta), 1)]
    remainder = build_leave_one_out_model(model, scope, tokens, deltas, available_bytes)
    scorer = remainder.get_scorer(scope)
    if tag_threshold is not None:
        return {"labels": ranking.select_tags(scorer, tokens, tag_threshold, 0, None)}
    labels, probabilities, _, is_decided = ranking.rank_labels(scorer, tokens, None, None, 1)
    return {"labels": labels, "probabilities": probabilities, "is_decided": is_decided}


_FUNCTIONS: list[Callable[..., object]] = [
    explain,
    explain_formula,
    rank_leave_one_out,
    export.dump_counts,
    label_changes.encode_dropped_weights,
    label_changes.encode_label_change,
    label_counts.count_trained_labels,
    label_counts.exceeds_label_limit,
    layer_cleanup.encode_unknown_tokens,
    listing.list_labels,
    listing.list_page_ranges,
    listing.list_scopes,
    listing.list_tokens,
    listing.measure_scopes,
    pruning.list_mutual_information,
    weights.describe_published_model,
    weights.list_lookup_rows,
    weights.list_published_scopes,
    weights.list_published_weights,
]
OPERATIONS = {function.__name__: function for function in _FUNCTIONS}


def run_operation(session: Session, model_id: int, operation: str, arguments: str) -> Any:
    def run(model: CachedModel) -> str:
        result = OPERATIONS[operation](model, **json.loads(arguments))
        return json.dumps(result, ensure_ascii=False)

    return call_with_model(session, model_id, run)
