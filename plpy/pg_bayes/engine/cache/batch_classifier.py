"""The jobs behind `classify_from`, `classify_many`, `tags_from` and `fill_predictions`.

The batch path scores what it can. The row path scores the rest: documents whose result rounding
could change, and batches or scopes that are too small to pay for arrays. So a label always equals
that of `classify`. This module does not import NumPy until the batch path is chosen.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from ..scoring.ranking import format_array_literal, rank_labels, select_tags, validate_multilabel
from ..storage.pages import SHARED_SCOPE
from .jobs import retry_with_pages

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..scoring.scoped_scorer import ScorerLike
    from .cached_model import CachedModel
    from .jobs import Job
    from .session import Session

# Estimated costs in microseconds: of the row path, and of preparing the batch path.
_ROW_COST, _CHARACTER_COST = 15, 0.2
_NUMPY_IMPORT_COST, _PAGE_BYTE_COST, _BATCH_COST = 80_000, 0.03, 400
# The row path's tokens are held for this many characters at a time.
_CHUNK_LENGTH = 100_000


def should_use_arrays(model: CachedModel, scope: str, docs: list[str]) -> bool:
    """Return true once the row path has cost this model as much as its arrays would."""
    cost = _ROW_COST * len(docs) + _CHARACTER_COST * sum(map(len, docs))
    if cost < _BATCH_COST or scope in model.batch_scorers:
        return cost >= _BATCH_COST
    model.row_path_cost += cost
    load_cost = _PAGE_BYTE_COST * model.get_counts(scope).header.page_bytes
    return model.row_path_cost > load_cost + _NUMPY_IMPORT_COST * ("numpy" not in sys.modules)


def _require_documents(
    model: CachedModel, documents: list[tuple[str, list[bytes]]], available_bytes: int
) -> None:
    tokens_by_scope: dict[str, set[bytes]] = {SHARED_SCOPE: set()}
    for scope, tokens in documents:
        tokens_by_scope.setdefault(scope, set()).update(tokens)
        if model.settings.scope_kind == "scope":
            tokens_by_scope[SHARED_SCOPE].update(tokens)
    model.require_scopes(tokens_by_scope)
    model.require_tokens(model.get_counts(SHARED_SCOPE), tokens_by_scope[""], available_bytes)


def _score_rows(
    session: Session,
    model: CachedModel,
    docs: list[str],
    doc_type: int,
    score: Callable[[ScorerLike, list[bytes]], Any],
) -> Job[list[Any]]:
    """Return the result of `score` for each document, by the row path."""
    results: list[Any] = []
    available_bytes = session.limit_bytes // 2

    def score_document(scope: str, tokens: list[bytes]) -> Any:
        scorer = model.get_scorer(scope)
        for layer, _ in scorer.list_weighted_scorers():
            model.require_tokens(layer.counts, tokens, available_bytes)
        return score(scorer, tokens)

    while len(results) < len(docs):
        documents, length = [], 0
        for doc in docs[len(results) : len(results) + 500]:
            documents.append(model.settings.reader.read(doc, doc_type))
            length += len(doc)
            if length > _CHUNK_LENGTH:
                break
        yield from retry_with_pages(_require_documents, model, documents, available_bytes)
        for document in documents:
            results.append((yield from retry_with_pages(score_document, *document)))
            yield None
        session.trim_pages(model)
    return results


def _score_documents(
    session: Session,
    model: CachedModel,
    docs: list[str | None],
    doc_type: int,
    score: Callable[[ScorerLike, list[bytes] | None], tuple[Any, float | None]],
    **options: Any,
) -> Job[dict[str, Any]]:
    """Return the last step of a job. `score` and `options` describe the result for each path."""
    # A NULL document validates the options.
    yield from retry_with_pages(lambda: score(*model.prepare_document(None, doc_type)))
    texts: list[Any] = docs if None not in docs else [doc for doc in docs if doc is not None]
    if (yield from retry_with_pages(should_use_arrays, model, SHARED_SCOPE, texts)):
        from .array_classifier import classify_arrays, format_probabilities

        labels, probabilities, remaining = yield from classify_arrays(
            session, model, texts, doc_type, **options
        )
    else:
        format_probabilities = _format_probabilities
        labels, probabilities, remaining = (
            [None] * len(texts),
            [-1.0] * len(texts),
            range(len(texts)),
        )
    results = yield from _score_rows(session, model, [texts[i] for i in remaining], doc_type, score)
    for index, (label, probability) in zip(remaining, results):
        labels[index], probabilities[index] = label, -1.0 if probability is None else probability
    if texts is not docs:
        label_iterator, probability_iterator = iter(labels), iter(probabilities)
        labels = [None if doc is None else next(label_iterator) for doc in docs]
        probabilities = [-1.0 if doc is None else next(probability_iterator) for doc in docs]
    return {"labels": labels, "probabilities": format_probabilities(probabilities)}


def _format_probabilities(probabilities: Any) -> str:
    """Return an array literal, in which a negative value is NULL."""
    return "{" + ",".join([repr(p) if p >= 0 else "NULL" for p in probabilities]) + "}"


def classify_documents(
    session: Session,
    model: CachedModel,
    docs: list[str | None],
    doc_type: int,
    min_probability: float | None,
    among: list[str] | None,
) -> Job[dict[str, Any]]:
    """Return each document's label, and the best label's probability unless the model abstains."""

    def score(scorer: ScorerLike, tokens: list[bytes] | None) -> tuple[str | None, float | None]:
        labels, probabilities, _, is_decided = rank_labels(scorer, tokens, among, None, 1)
        if not (labels and is_decided):
            return None, None
        return labels[0] if probabilities[0] >= (min_probability or 0) else None, probabilities[0]

    options = {"min_probability": min_probability or 0.0, "among": among}
    return _score_documents(session, model, docs, doc_type, score, **options)


def tag_documents(
    session: Session,
    model: CachedModel,
    docs: list[str | None],
    doc_type: int,
    threshold: float,
    min_tags: int,
    max_tags: int | None,
) -> Job[dict[str, Any]]:
    """Return each document's tags as an array literal."""
    validate_multilabel(model.settings)

    def score(scorer: ScorerLike, tokens: list[bytes] | None) -> tuple[str | None, None]:
        tags = select_tags(scorer, tokens, threshold, min_tags, max_tags)
        return None if tags is None else format_array_literal(tags), None

    options = {"min_probability": threshold, "tag_limits": (min_tags, max_tags)}
    return _score_documents(session, model, docs, doc_type, score, **options)
