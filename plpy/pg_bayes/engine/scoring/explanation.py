"""Splits the difference between two labels' scores by token, for `explain`."""

from __future__ import annotations

from math import fsum
from typing import TYPE_CHECKING

from .ranking import find_label_indices, sort_descending

if TYPE_CHECKING:
    from .scoped_scorer import ScorerLike

# As `versus`, the documents that lack the label. No label is empty.
REST_LABEL = ""


def explain_scores(
    scorer: ScorerLike, tokens: list[bytes], label: str | None, versus: str | None
) -> list[tuple[bytes | None, float]]:
    """Return each token's evidence for `label`, strongest first. None is the base score."""
    first, second = _resolve_label_pair(scorer, tokens, label, versus)
    if first is None or (second is None and not scorer.settings.multilabel):
        return []

    def compute_margin(terms: list[float]) -> float:
        opposing = 0.0 if second is None else terms[second]
        # A token that rules out both labels favours neither.
        return 0.0 if terms[first] == opposing else terms[first] - opposing

    margins: dict[bytes | None, list[float]] = {}
    for layer, weight in scorer.list_weighted_scorers():
        contributions = layer.compute_token_contributions(tokens)
        base_scores = layer.formula.base_scores if contributions else layer.formula.empty_scores
        for token, terms in [*contributions.items(), (None, base_scores)]:
            margins.setdefault(token, []).append(weight * compute_margin(terms))
    rows = [(token, fsum(summands)) for token, summands in margins.items()]
    return sorted(rows, key=lambda row: -abs(row[1]))


def _resolve_label_pair(
    scorer: ScorerLike, tokens: list[bytes], label: str | None, versus: str | None
) -> tuple[int | None, int | None]:
    """Return the indices of the given labels, with the best remaining ones for those omitted."""
    is_one_vs_rest = versus == REST_LABEL and scorer.settings.multilabel
    first = None if label is None else find_label_indices(scorer.labels, [label])[0]
    second = None
    if versus is not None and not is_one_vs_rest:
        second = find_label_indices(scorer.labels, [versus])[0]
    remaining = (i for i in sort_descending(scorer.score(tokens)[1]) if i not in (first, second))
    if first is None:
        first = next(remaining, None)
    if second is None and not is_one_vs_rest:
        second = next(remaining, None)
    return first, second
