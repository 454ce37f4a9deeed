"""Scores one document."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..errors import CacheMissError
from ..scoring import ranking
from .cache import call_with_model

if TYPE_CHECKING:
    from typing import Any

    from ..cache.cached_model import CachedModel
    from ..cache.session import AccessKey, Session
    from ..scoring.scoped_scorer import ScorerLike


def _rank(
    scorer: ScorerLike,
    tokens: list[bytes] | None,
    among: list[str] | None,
    label: str | None,
    top: int | None,
    tag_threshold: float | None,
    min_tags: int,
) -> ranking.Ranking:
    if tag_threshold is None:
        return ranking.rank_labels(scorer, tokens, among, label, top)
    return ranking.select_tags(scorer, tokens, tag_threshold, min_tags, top), [], [], False


def rank_cached(
    session: Session, key: AccessKey, doc: str | None, **options: Any
) -> tuple[Any, ...] | None:
    """Return a bayes._ranking, or None unless `key` is authorized and the cache suffices."""
    model = session.access_cache.get(key)
    if model is None:
        return None
    try:
        return (*_rank(*model.prepare_document(doc, key[1]), **options), None, None)
    except CacheMissError:
        return None


def rank(
    session: Session,
    model_id: int,
    key: AccessKey,
    is_cacheable: bool,
    doc: str | None,
    **options: Any,
) -> tuple[Any, ...]:
    """Return a bayes._ranking. If `is_cacheable`, later calls with `key` need no table read."""

    def rank_document(model: CachedModel) -> ranking.Ranking:
        scorer, tokens = model.prepare_document(doc, key[1], session.limit_bytes // 2)
        if is_cacheable and model.scorers:
            session.cache_access(key, model)
        return _rank(scorer, tokens, **options)

    result, error_info, page_request = call_with_model(session, model_id, rank_document)
    return (*(result or (None,) * 4), error_info, page_request)
