"""The vectorized half of batch_classifier.py."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..arrays import np, split_by_size
from ..scoring.predictions import Predictions, sum_exponentials
from ..scoring.ranking import find_label_indices, format_array_literal
from ..scoring.scoped_scorer import SCOPE_WEIGHT
from ..storage.pages import SHARED_SCOPE
from .array_cache import get_batch_reader, get_batch_scorer
from .jobs import retry_with_pages

if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ..arrays import Array
    from ..features.batch_reader import TokenBatch
    from .cached_model import CachedModel
    from .jobs import Job
    from .session import Session

# The paths' probabilities differ by much less than this, so a larger margin decides the same way.
_TOLERANCE = 1e-5
_CHUNK_LENGTH, _CHUNK_SCORES = 400_000, 1 << 18
# A scope with fewer documents in a chunk is left to the row path.
_MIN_SCOPE_DOCUMENTS = 24


def split_documents(docs: Sequence[str], label_count: int) -> list[slice]:
    """Return chunks whose tokens and scores take a few megabytes, and a fraction of a second."""
    lengths = np.fromiter(map(len, docs), np.int64, len(docs))
    min_length = max(_CHUNK_LENGTH * label_count // _CHUNK_SCORES, 20)
    return list(split_by_size(np.maximum(lengths, min_length), _CHUNK_LENGTH))


def list_layers(model: CachedModel, scope: str) -> list[tuple[str, float]]:
    """Return the scopes whose scores are added for a document of `scope`, with their weights."""
    layers = model.get_scorer(scope).list_weighted_scorers()
    return [(scorer.counts.scope, weight) for scorer, weight in layers]


def _predict(
    session: Session, model: CachedModel, scope: str, indices: Array, batch: TokenBatch
) -> Job[Predictions]:
    (first_scope, _), *layers = yield from retry_with_pages(list_layers, model, scope)
    scorer = yield from get_batch_scorer(session, model, first_scope)
    known_counts, scores = scorer.score(batch)
    for layer, _ in layers:
        scores += (
            SCOPE_WEIGHT * (yield from get_batch_scorer(session, model, layer)).score(batch)[1]
        )
    return Predictions(
        model.settings,
        scorer.labels,
        indices,
        known_counts,
        scores,
        scorer.formula.get_temperature_factor(),
    )


def select_labels(
    model: CachedModel, predictions: Predictions, min_probability: float, among: list[str] | None
) -> tuple[Array, Array, Array]:
    """Return the labels, their probabilities, and whether the row path has to decide instead."""
    settings = model.settings
    if among is not None and predictions.labels:
        candidates = find_label_indices(predictions.labels, among)
        predictions.labels = [predictions.labels[index] for index in candidates]
        predictions.scores = predictions.scores[:, candidates]
    if not predictions.labels:
        return np.array([None]), np.array([-1.0]), np.zeros(len(predictions.indices), bool)
    best, best_scores = predictions.find_best()
    is_decided = predictions.is_decided & (best_scores > -np.inf)
    if settings.multilabel:
        tag_probabilities = predictions.compute_tag_probabilities(settings.calibration)
        probabilities = tag_probabilities[np.arange(len(best)), best]
    else:
        logits = predictions.compute_logits(best_scores, settings.temperature)
        # Single precision is twice as fast, and good to a millionth for this many labels.
        probabilities = 1 / sum_exponentials(
            logits, np.float32 if 4 < logits.shape[1] < 2000 else float
        )
    # Labels can be nearly tied under a softmax only if the best has about half or less.
    rows = np.flatnonzero(is_decided & ((probabilities < 0.6) | settings.multilabel))
    margins = 1e-8 * (predictions.known_counts[rows] + 1)
    is_close = predictions.scores[rows] >= (best_scores[rows] - margins)[:, None]
    is_uncertain = is_decided & (
        abs(probabilities - min_probability) < _TOLERANCE * (min_probability > 0)
    )
    is_uncertain[rows] |= np.count_nonzero(is_close, 1) > 1
    names = np.array([*predictions.labels, None], object)
    labels = names[np.where(is_decided & (probabilities >= min_probability), best, -1)]
    return labels, np.where(is_decided, probabilities, -1.0), is_uncertain


def select_tags(
    model: CachedModel,
    predictions: Predictions,
    threshold: float,
    min_tags: int,
    max_tags: int | None,
) -> tuple[Array, Array, Array]:
    probabilities = predictions.compute_tag_probabilities(model.settings.calibration)
    size, label_count = probabilities.shape
    tag_counts = np.maximum(np.count_nonzero(probabilities >= threshold, 1), min_tags)
    tag_counts = np.minimum(
        tag_counts, label_count if max_tags is None else min(max_tags, label_count)
    )
    is_uncertain = (abs(probabilities - threshold) < _TOLERANCE * threshold).any(1)
    # Each round takes the best remaining label. One more shows whether the last tag is tied.
    order = np.full((size, max(int(tag_counts.max()), 1)), -1)
    rows, previous = np.flatnonzero(tag_counts), np.full(size, np.inf)
    for rank in range(min(int(tag_counts.max()) + 1, label_count)):
        best = probabilities[rows].argmax(1)
        values, probabilities[rows, best] = probabilities[rows, best], -1.0
        is_uncertain[rows] |= previous[rows] - values <= _TOLERANCE * values * (1 - values) + 1e-15
        previous[rows], is_tag = values, tag_counts[rows] > rank
        rows = rows[is_tag]
        order[rows, min(rank, order.shape[1] - 1)] = best[is_tag]
    keys = list(map(tuple, order.tolist()))
    names = predictions.labels
    literals = {key: format_array_literal([names[i] for i in key if i >= 0]) for key in set(keys)}
    return np.array([literals[key] for key in keys], object), np.array([-1.0]), is_uncertain


def classify_arrays(
    session: Session,
    model: CachedModel,
    docs: list[str],
    doc_type: int,
    min_probability: float,
    among: list[str] | None = None,
    tag_limits: tuple[int, int | None] | None = None,
) -> Job[tuple[list[Any], Any, Any]]:
    """Return labels, probabilities (-1 for none), and the indices that are left to the row path."""
    labels, probabilities = np.full(len(docs), None, object), np.full(len(docs), -1.0)
    is_remaining, reader = np.ones(len(docs), bool), get_batch_reader(session, model.settings)
    shared = yield from retry_with_pages(model.get_scope_scorer, SHARED_SCOPE)
    for chunk in split_documents(docs, len(shared.labels)):
        chunk_docs = docs[chunk]
        groups, batch = reader.read(chunk_docs, [doc_type] * len(chunk_docs))
        if model.settings.scope_kind:
            groups = {
                s: indices for s, indices in groups.items() if len(indices) >= _MIN_SCOPE_DOCUMENTS
            }
        yield from retry_with_pages(model.require_scopes, groups)
        for (scope, indices), tokens in zip(groups.items(), batch.split(list(groups.values()))):
            indices = indices + chunk.start
            predictions = yield from _predict(session, model, scope, indices, tokens)
            labels[indices], probabilities[indices], is_remaining[indices] = (
                select_tags(model, predictions, min_probability, *tag_limits)
                if tag_limits
                else select_labels(model, predictions, min_probability, among)
            )
            yield None
        session.trim_pages(model)
    return labels.tolist(), probabilities, np.flatnonzero(is_remaining).tolist()


def format_probabilities(probabilities: Any) -> str:
    """Return an array literal with 12 decimals for each value, in which a negative one is NULL.

    PL/Python would call `repr` on each float, which takes longer than scoring a short document.
    """
    values = np.asarray(probabilities, float)
    scaled = np.rint(np.maximum(values, 0.0) * 1e12).astype(np.int64)
    characters = np.empty((15, len(values)), np.uint8)
    for position in [*range(13, 1, -1), 0]:
        quotient = scaled // 10
        characters[position], scaled = scaled - 10 * quotient + ord("0"), quotient
    characters[1], characters[14] = ord("."), ord(",")
    characters[:14, values < 0] = np.frombuffer(b"NULL".ljust(14), np.uint8)[:, None]
    return "{" + characters.T.tobytes()[:-1].decode() + "}"
