"""Builds and caches a model's arrays for the batch path."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from ..features.batch_reader import BatchReader
from ..features.batch_tokenizer import BatchTokenizer
from ..scoring.array_formula import ArrayFormula
from ..scoring.array_layer import ArrayLayer
from ..scoring.batch_scorer import BatchScorer
from ..storage.count_arrays import load_count_arrays
from ..storage.pages import LAYER_SCOPE, SHARED_SCOPE
from ..storage.token_hashes import TokenHasher
from .cached_model import MIN_SPILL_BYTES
from .jobs import retry_with_pages

if TYPE_CHECKING:
    from ..settings.model_settings import Settings
    from ..storage.count_arrays import CountArrays
    from ..storage.counts import ScopeCounts
    from .cached_model import CachedModel
    from .jobs import Job
    from .session import Session


def get_batch_reader(session: Session, settings: Settings) -> BatchReader:
    if session.batch_tokenizer is None:
        session.batch_tokenizer = BatchTokenizer(TokenHasher())
    return BatchReader(session.batch_tokenizer, settings.reader, settings.chain)


def _load_arrays(
    session: Session, model: CachedModel, counts: ScopeCounts, labels: list[str], max_bytes: int
) -> Job[CountArrays]:
    """Return a scope's counts as arrays, which spill if they exceed `max_bytes`."""
    settings, is_layer = model.settings, counts.scope == LAYER_SCOPE
    available_bytes = session.limit_bytes // (4 if settings.refinement else 2)
    yield from retry_with_pages(model.require_all_pages, counts, available_bytes)
    hasher = get_batch_reader(session, settings).tokenizer.hasher
    with_prefixes = not is_layer and (len(settings.shares) > 1 or settings.algorithm.needs_fields)
    multilabel = settings.multilabel and not is_layer
    arrays = yield from load_count_arrays(counts, labels, hasher, multilabel, with_prefixes)
    if arrays.get_memory_bytes() > max(max_bytes, MIN_SPILL_BYTES):
        # With a full disk, the arrays stay in memory until the call ends.
        with suppress(OSError):
            arrays.spill()
    return arrays


def get_batch_scorer(session: Session, model: CachedModel, scope: str) -> Job[BatchScorer]:
    """The counts and the table of terms may each take a fifth of the cache."""
    cached = model.batch_scorers.get(scope)
    if cached is not None:
        return cached
    settings, budget = model.settings, session.limit_bytes // 5
    row_formula = (yield from retry_with_pages(model.get_scope_scorer, scope)).formula
    labels, layer = row_formula.labels, row_formula.layer
    arrays = yield from _load_arrays(session, model, row_formula.counts, labels, budget)
    is_layered = scope != SHARED_SCOPE and settings.scope_kind == "scope"
    formula, size = ArrayFormula(settings, arrays, is_layered, row_formula.decay_weights), 20_000
    if layer:
        weights = yield from _load_arrays(session, model, layer.counts, labels, budget // 3)
        formula.layer = ArrayLayer(formula, layer, weights)
        size += weights.get_memory_bytes()
    scorer = BatchScorer(formula, budget)
    if model.array_bytes > 2 * budget:
        model.drop_batch_scorers(retained_scope=SHARED_SCOPE)
    size += arrays.get_memory_bytes() + min(scorer.get_memory_bytes(), budget)
    model.add_batch_scorer(scope, scorer, size)
    return scorer
