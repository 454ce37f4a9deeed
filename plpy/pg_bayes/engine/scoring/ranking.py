"""Orders a document's labels, for `classify`, `scores`, `probability` and `tags`."""

from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING

from ..errors import UNDEFINED_OBJECT, InputError, suggest_closest_name, validate_condition

if TYPE_CHECKING:
    from ..settings.model_settings import Settings
    from .scoped_scorer import ScorerLike

    # Labels, probabilities, log scores, and whether the first label is a prediction.
    Ranking = tuple[list[str] | None, list[float], list[float], bool]


def find_label_indices(labels: list[str], names: list[str]) -> list[int]:
    """Return the ascending indices of `names`, or raise an InputError for an unknown one."""
    validate_condition(
        not any(isinstance(name, list) for name in names),
        "the array of labels has several dimensions",
        "Pass a flat text[].",
    )
    requested = set(names)
    indices = [index for index, label in enumerate(labels) if label in requested]
    if len(indices) < len(requested):
        unknown = next("NULL" if name is None else name for name in names if name not in labels)
        raise InputError(
            UNDEFINED_OBJECT,
            f'the model has no label "{unknown}"',
            suggest_closest_name(unknown, labels) + "The view bayes.labels lists them.",
        )
    return indices


def sort_descending(values: list[float]) -> list[int]:
    """Return the indices of `values` from the largest down, with ties in their order."""
    return sorted(range(len(values)), key=values.__getitem__, reverse=True)


def rank_labels(
    scorer: ScorerLike,
    tokens: list[bytes] | None,
    among: list[str] | None,
    label: str | None,
    top: int | None,
) -> Ranking:
    """Return the `top` labels `among` some, best first, or only `label`.

    `tokens` is None for a NULL document.
    """
    labels = scorer.labels
    # A NULL document has no tenant, and a new tenant has no labels to validate a name against.
    if scorer.settings.scope_kind == "tenant" and (tokens is None or not labels):
        return [], [], [], False
    candidates = list(range(len(labels))) if among is None else find_label_indices(labels, among)
    selected = None if label is None else find_label_indices(labels, [label])
    if tokens is None:
        return [], [], [], False
    known_count, scores = scorer.score(tokens)
    probabilities = scorer.compute_probabilities(known_count, scores, candidates)
    by_index = dict(zip(candidates, probabilities))
    selected = selected or sorted(candidates, key=scores.__getitem__, reverse=True)[:top]
    return (
        [labels[index] for index in selected],
        [by_index[index] for index in selected],
        [scores[index] for index in selected],
        known_count > 0 and len(labels) > 1 and any(scores[index] > -inf for index in candidates),
    )


def validate_multilabel(settings: Settings) -> None:
    validate_condition(
        settings.multilabel,
        "tags needs a multi-label model",
        "Use bayes.classify or bayes.scores, or create the model with multilabel => true.",
    )


def select_tags(
    scorer: ScorerLike,
    tokens: list[bytes] | None,
    threshold: float,
    min_tags: int,
    max_tags: int | None,
) -> list[str] | None:
    """Return the labels whose probability reaches `threshold`, best first."""
    validate_multilabel(scorer.settings)
    if tokens is None:
        return None
    known_count, scores = scorer.score(tokens)
    # Calibration can order the probabilities differently from the scores, which break their ties.
    order = sort_descending(scores)
    probabilities = scorer.compute_probabilities(known_count, scores, order)
    tags: list[str] = []
    for index in sort_descending(probabilities)[:max_tags]:
        if len(tags) >= min_tags and probabilities[index] < threshold:
            break
        tags.append(scorer.labels[order[index]])
    return tags


def format_array_literal(labels: list[str]) -> str:
    quoted = [label.replace("\\", "\\\\").replace('"', '\\"') for label in labels]
    return '{"' + '","'.join(quoted) + '"}' if labels else "{}"
