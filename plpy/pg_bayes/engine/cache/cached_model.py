"""What a connection has cached of one generation of one model."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING

from ..errors import MissingPagesError
from ..scoring.evidence import ACCOUNTING_BYTES
from ..scoring.formula import Formula
from ..scoring.scorer import Scorer
from ..storage.counts import ScopeCounts
from ..storage.deltas import PendingCounts, add_delta
from ..storage.pages import HEADER_BUCKET, LAYER_SCOPE, SHARED_SCOPE

if TYPE_CHECKING:
    from collections.abc import Callable, Collection

    from ..scoring.batch_scorer import BatchScorer
    from ..scoring.scoped_scorer import ScorerLike
    from ..settings.model_settings import Settings

# The memory of a page's object and its dictionary entry.
PAGE_OVERHEAD_BYTES = 150
# The cost of a round trip to the tables, and of each token that it serves, in pages fetched.
_ROUND_TRIP_COST, _TOKEN_COST = 100, 4
_PAGES_PER_REQUEST = 4000
# Smaller data is not worth a temporary file. Each file counts as this much, to bound their number.
MIN_SPILL_BYTES = 512 * 1024


class CachedModel:
    """`on_growth` is called with the model and a number of bytes whenever it grows."""

    def __init__(
        self,
        settings: Settings,
        version: str = "",
        on_growth: Callable[[CachedModel, int], None] = lambda _model, _size: None,
    ) -> None:
        self.settings = settings
        self.version = version
        self.on_growth = on_growth
        self.pending: dict[str, PendingCounts] = {}
        self.scopes: dict[str, ScopeCounts] = {}
        self.scorers: dict[str, Scorer] = {}
        # The deltas in `pending`. Those of the compactor's transaction arrive in order, so the
        # largest of their ids stands for them all.
        self.delta_ids: set[int] = set()
        self.compactor_max_delta_id = 0
        self.batch_scorers: dict[str, BatchScorer] = {}
        # What round trips, and batches on the row path, have cost so far.
        self.fetch_cost = 0
        self.row_path_cost = 0.0
        self.array_bytes = 0
        self.fixed_bytes = 5000
        self.page_bytes = 0
        self.scorer_bytes = 0

    def get_size(self) -> int:
        return self.fixed_bytes + self.page_bytes + self.scorer_bytes + self.array_bytes

    def add_delta(self, delta: bytes) -> None:
        self.drop_scorers()
        self.drop_batch_scorers()
        size = add_delta(self.pending, delta) + 100
        self.fixed_bytes += size
        self.on_growth(self, size)

    def require_scopes(self, scopes: Collection[str]) -> None:
        """Raise MissingPagesError for the headers that are missing.

        Most scopes have only one other page, which is fetched with the header.
        """
        missing = [scope for scope in scopes if scope not in self.scopes]
        if missing:
            raise MissingPagesError(missing, [HEADER_BUCKET, 0])

    def get_counts(self, scope: str) -> ScopeCounts:
        if scope not in self.scopes:
            self.require_scopes([scope])
        return self.scopes[scope]

    def require_tokens(
        self, counts: ScopeCounts, tokens: Collection[bytes], available_bytes: int
    ) -> None:
        """Raise MissingPagesError for the tokens' pages.

        Once such round trips have cost as much as a full read, request all pages.
        """
        if self.settings.refinement and counts.scope == SHARED_SCOPE:
            self.require_tokens(self.get_counts(LAYER_SCOPE), tokens, available_bytes // 2)
            available_bytes //= 2
        buckets = counts.find_missing_buckets(tokens)
        if not buckets:
            return
        if self.fetch_cost > counts.header.bucket_count and (
            self._make_room_for_pages(counts, available_bytes)
        ):
            self.require_all_pages(counts, available_bytes)
        self.fetch_cost += _ROUND_TRIP_COST + _TOKEN_COST * len(tokens)
        counts.require_buckets(buckets)

    def _make_room_for_pages(self, counts: ScopeCounts, available_bytes: int) -> bool:
        """Return whether all the scope's pages can be kept, in memory or in a temporary file."""
        header = counts.header
        size = header.page_bytes + header.bucket_count * PAGE_OVERHEAD_BYTES
        if size + self.fixed_bytes < available_bytes or not isinstance(counts.pages, dict):
            return True
        if min(size, available_bytes - self.fixed_bytes) < 2 * MIN_SPILL_BYTES:
            return False
        from ..storage.spill import SpilledPages

        pages = counts.pages
        counts.pages = SpilledPages(header.bucket_count)
        released = sum(map(len, pages.values())) + len(pages) * PAGE_OVERHEAD_BYTES
        self.page_bytes += MIN_SPILL_BYTES - released
        return True

    def require_all_pages(self, counts: ScopeCounts, available_bytes: int) -> None:
        if len(counts.pages) < counts.header.bucket_count:
            self._make_room_for_pages(counts, available_bytes)
            missing = (i for i in range(counts.header.bucket_count) if i not in counts.pages)
            # A reply is copied several times on its way, so it is a fraction of the cache.
            mean_page_bytes = counts.header.page_bytes // counts.header.bucket_count + 1
            max_count = max(available_bytes // 16 // mean_page_bytes, 64)
            counts.require_buckets(islice(missing, min(max_count, _PAGES_PER_REQUEST)))

    def add_pages(self, scope: str, buckets: list[int], pages: dict[int, bytes]) -> None:
        """Store the `pages` that were found for the requested `buckets`. The others are empty."""
        size = sum(map(len, pages.values())) + len(buckets) * PAGE_OVERHEAD_BYTES
        if buckets[0] == HEADER_BUCKET:
            buckets = buckets[1:]
            self._add_scope(scope, pages.get(HEADER_BUCKET, b""))
        self.scopes[scope].pages.update({bucket: pages.get(bucket, b"") for bucket in buckets})
        if isinstance(self.scopes[scope].pages, dict):
            self.page_bytes += size
            self.on_growth(self, size)

    def _add_scope(self, scope: str, header: bytes) -> None:
        pending = self.pending.setdefault(scope, PendingCounts())
        stats_class = self.settings.algorithm.stats_class
        if scope == LAYER_SCOPE:
            from ..storage.vocabulary_stats import MarkerStats

            stats_class = MarkerStats
        self.scopes[scope] = ScopeCounts(scope, header, pending, stats_class)
        size = len(header) * 10 + 2500
        # The other scopes are evicted with the pages.
        if scope == SHARED_SCOPE:
            self.fixed_bytes += size
        else:
            self.page_bytes += size
        self.on_growth(self, size)

    def get_scope_scorer(self, scope: str) -> Scorer:
        """Return the scorer of one scope's counts alone."""
        scorer = self.scorers.get(scope)
        if scorer is None:
            is_layered = scope != SHARED_SCOPE and self.settings.scope_kind == "scope"
            labels = self.get_scope_scorer(SHARED_SCOPE).labels if is_layered else None
            self.require_scopes([scope, LAYER_SCOPE] if self.settings.refinement else [scope])
            layer_counts = self.scopes[LAYER_SCOPE] if self.settings.refinement else None
            formula = Formula(self.settings, self.scopes[scope], labels, layer_counts)
            scorer = Scorer(formula, self._add_scorer_bytes)
            self.scorers[scope] = scorer
            self._add_scorer_bytes(3 * ACCOUNTING_BYTES + 600 * len(scorer.labels))
        return scorer

    def get_scorer(self, scope: str) -> ScorerLike:
        """Return the scorer for the documents of `scope`."""
        scorer = self.get_scope_scorer(scope)
        if scope == SHARED_SCOPE or self.settings.scope_kind == "tenant":
            return scorer
        from ..scoring.scoped_scorer import ScopedScorer

        shared = self.get_scope_scorer(SHARED_SCOPE)
        # A scope without training adds nothing.
        return ScopedScorer(shared, scorer) if any(scorer.formula.documents) else shared

    def prepare_document(
        self, doc: str | None, doc_type: int, available_bytes: int | None = None
    ) -> tuple[ScorerLike, list[bytes] | None]:
        """Return the document's scorer and tokens, which are None if it is NULL.

        A definer function passes `available_bytes`, to have the tokens' pages requested together.
        """
        if doc is None:
            return self.get_scorer(SHARED_SCOPE), None
        scope, tokens = self.settings.reader.read(doc, doc_type)
        scorer = self.get_scorer(scope)
        if available_bytes is not None:
            for layer, _ in scorer.list_weighted_scorers():
                self.require_tokens(layer.counts, tokens, available_bytes)
        return scorer, tokens

    def _add_scorer_bytes(self, size: int) -> None:
        self.scorer_bytes += size
        self.on_growth(self, size)

    def drop_scorers(self) -> None:
        for scorer in self.scorers.values():
            scorer.clear()
        self.scorers = {}
        self.scorer_bytes = 0

    def add_batch_scorer(self, scope: str, scorer: BatchScorer, size: int) -> None:
        self.batch_scorers[scope] = scorer
        self.array_bytes += size
        self.on_growth(self, size)

    def drop_batch_scorers(self, retained_scope: str | None = None) -> None:
        retained = self.batch_scorers.items()
        self.batch_scorers = {scope: each for scope, each in retained if scope == retained_scope}
        self.array_bytes = self.row_path_cost = 0

    def drop_pages(self) -> None:
        for scope, counts in list(self.scopes.items()):
            counts.pages = {}
            if scope != SHARED_SCOPE:
                del self.scopes[scope]
                counts.pending.changed_tokens = None
                if not counts.pending.totals:
                    del self.pending[scope]
        if self.settings.scope_kind or self.settings.refinement:
            self.drop_scorers()
        self.page_bytes = self.fetch_cost = 0
