"""Merges pending deltas into pages."""

from __future__ import annotations

from collections import defaultdict
from itertools import islice
from typing import TYPE_CHECKING

from ..cache.cached_model import CachedModel
from ..storage.deltas import parse_segments
from ..storage.pages import (
    DOCUMENT_WEIGHT,
    HEADER_BUCKET,
    LAYER_SCOPE,
    SHARED_SCOPE,
    ZERO_TOTALS,
    add_counts,
    build_bucket_finder,
    format_page,
    parse_counts,
    remove_record,
    split_page,
)
from ..storage.token_format import MARKER_PREFIX
from .merge_batch import BatchCounts
from .splitting import split_by_bytes, split_by_cost

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from ..settings.model_settings import Settings
    from ..storage.counts import ScopeCounts

TOKENS_PER_PAGE = 32
# A larger backlog is merged in several batches.
MERGE_BATCH_BYTES = 128 * 1024 * 1024
_SCOPES_PER_REQUEST = 500
_PAGES_PER_REQUEST = 4000


class Compaction:
    """One merge batch. Its model is its own, outside the cache.

    A slice has `max_bytes` of deltas and a `max_cost` in pages. Well past either, it yields no page
    and splits its deltas into remainders.
    """

    def __init__(self, settings: Settings, max_bytes: int | None, max_cost: float | None) -> None:
        self.model = CachedModel(settings)
        self.batch: dict[str, BatchCounts] = {}
        self.max_bytes, self.max_cost = max_bytes, max_cost
        self._remainders: list[bytes] = []
        # The merge that is waiting for more pages.
        self._merge: ScopeMerge | None = None

    def add_delta(self, delta: bytes) -> bool:
        """Return whether the batch is full."""
        if self.max_bytes and len(delta) > 2 * self.max_bytes:
            remainders = split_by_bytes(delta, self.max_bytes)
            if len(remainders) > 1:
                self._remainders = remainders
                return False
        model = self.model
        for scope, label, totals, tokens, counts in parse_segments(delta):
            if scope not in self.batch:
                self.batch[scope] = model.pending[scope] = BatchCounts()
            cells = dict(zip(tokens, counts))
            model.fixed_bytes += self.batch[scope].add_segment(label, totals, cells)
        return model.get_size() > MERGE_BATCH_BYTES

    def take_remainders(self) -> list[bytes]:
        remainders, self._remainders = self._remainders, []
        return remainders

    def generate_pages(self, is_last: bool) -> Iterator[tuple[str, int, bytes, int]]:
        """Yield the scope, bucket and content of each new page, with the scope's label count.

        After MissingPagesError, another call resumes. At the end, the batch is empty again.
        `is_last` means that no remainder is left to merge after it.
        """
        model, batch = self.model, self.batch
        if self.max_cost and batch:
            model.require_scopes(batch)
            remainders = split_by_cost(batch, model.scopes, self.max_cost)
            self.max_cost = None
            if len(remainders) > 1:
                self._remainders = remainders
                batch.clear()
        while batch:
            # The shared scope precedes the margin layer, which loses the tokens that it loses.
            scope = SHARED_SCOPE if SHARED_SCOPE in batch else next(reversed(batch))
            if scope not in model.scopes:
                model.require_scopes({scope, *islice(reversed(batch), _SCOPES_PER_REQUEST)})
            merge_class = LayerMerge if scope == LAYER_SCOPE else ScopeMerge
            merge = self._merge = self._merge or merge_class(model.get_counts(scope), batch[scope])
            for bucket, page in merge.generate_pages(is_last):
                yield scope, bucket, page, len(merge.counts.slots)
            del model.scopes[scope], model.pending[scope], batch[scope]
            if model.settings.refinement and scope == SHARED_SCOPE and merge.removed_tokens:
                layer = model.pending[LAYER_SCOPE] = batch.setdefault(LAYER_SCOPE, BatchCounts())
                layer.removed_tokens = merge.removed_tokens
            self._merge = None
        self.model = CachedModel(model.settings)


class ScopeMerge:
    """Rewrites one scope a page at a time, so that a model of any size takes little memory."""

    def __init__(self, counts: ScopeCounts, batch: BatchCounts) -> None:
        self.counts, self.batch, header = counts, batch, counts.header
        self.totals = counts.get_label_totals()
        self.removed_tokens: set[bytes] = set()
        old_count, cells = header.bucket_count, batch.format_cells(counts.slots)
        # Growing first, as if every token were new, keeps pages short while they are rewritten.
        max_vocabulary_size = header.vocabulary_size + len(cells)
        self.bucket_count = max(old_count, max_vocabulary_size // TOKENS_PER_PAGE)
        self.find_bucket = build_bucket_finder(self.bucket_count)
        self.cells_by_bucket: dict[int, dict[bytes, bytes]] = defaultdict(dict)
        for bucket, (token, text) in zip(map(self.find_bucket, cells), cells.items()):
            self.cells_by_bucket[bucket][token] = text
        # For a stored bucket, the new buckets that split off from it.
        self.split_buckets: dict[int, list[int]] = defaultdict(list)
        for bucket in range(old_count, self.bucket_count):
            self.split_buckets[find_parent_bucket(bucket, old_count)].append(bucket)
        changed = {bucket for bucket in self.cells_by_bucket if bucket < old_count}
        self.remaining_buckets = sorted(changed.union(self.split_buckets), reverse=True)

    def generate_pages(self, is_last: bool) -> Iterator[tuple[int, bytes]]:
        counts, remaining = self.counts, self.remaining_buckets
        while remaining:
            if remaining[-1] not in counts.pages:
                counts.require_buckets(remaining[-_PAGES_PER_REQUEST:])
            bucket = remaining.pop()
            assert isinstance(counts.pages, dict)
            yield from self._rewrite_page(bucket, counts.pages.pop(bucket))
        yield (
            HEADER_BUCKET,
            self._format_header(self.totals if is_last else self._list_retained_labels()),
        )

    def _rewrite_page(self, parent: int, stored: bytes) -> list[tuple[int, bytes]]:
        pages = {parent: stored}
        if parent in self.split_buckets:
            pages = split_page(stored, [parent, *self.split_buckets[parent]], self.find_bucket)
        return [(bucket, self._add_cells(bucket, page)) for bucket, page in pages.items()]

    def _add_cells(self, bucket: int, page: bytes) -> bytes:
        """Return `page` with the batch's counts added. Its other records are not parsed."""
        header, stats, cells = self.counts.header, self.counts.stats, self.cells_by_bucket[bucket]
        header.page_bytes -= len(page)
        for token, added in list(cells.items()) if page or stats else ():
            page, stored = remove_record(page, token)
            if stored or stats:
                header.vocabulary_size -= bool(stored)
                added = cells[token] = self._combine_counts(token, stored, added)
                if not added:
                    del cells[token]
                    self.removed_tokens.add(token)
            if stats:
                stats.update_token(token, parse_counts(stored), parse_counts(added))
        page += format_page(self.cells_by_bucket.pop(bucket))
        header.vocabulary_size += len(cells)
        header.page_bytes += len(page)
        return page

    def _combine_counts(self, token: bytes, stored: bytes, added: bytes) -> bytes:
        return add_counts(stored, added) if stored else added

    def _list_retained_labels(self) -> list[str]:
        """Return the labels with documents, and those whose totals are in a later remainder."""
        batch, stored = self.batch, set(self.counts.header.labels)
        return [
            label
            for label in self.counts.slots
            if label in self.totals
            or (
                not batch.totals.get(label, ZERO_TOTALS)[DOCUMENT_WEIGHT]
                and (label in stored or any(batch.by_label[label].values()))
            )
        ]

    def _format_header(self, retained_labels: Iterable[str]) -> bytes:
        counts, header = self.counts, self.counts.header
        labels = {counts.slots[label]: label for label in retained_labels}
        header.bucket_count = self.bucket_count
        header.labels = [labels.get(slot, "") for slot in range(max(labels, default=-1) + 1)]
        header.totals = [self.totals.get(label, ZERO_TOTALS) for label in header.labels]
        if counts.stats:
            header.statistics = counts.stats.format()
        return header.format() if labels else b""


class LayerMerge(ScopeMerge):
    """Merges into the margin layer, where a marker of a document that was never fitted is void."""

    def __init__(self, counts: ScopeCounts, batch: BatchCounts) -> None:
        for label in batch.by_label.keys() - counts.get_label_totals().keys():
            cells = batch.by_label[label]
            batch.by_label[label] = {t: n for t, n in cells.items() if not is_void_marker(t, n)}
        super().__init__(counts, batch)

    def _combine_counts(self, token: bytes, stored: bytes, added: bytes) -> bytes:
        if token in self.batch.removed_tokens:
            return b""
        combined = super()._combine_counts(token, stored, added)
        if token.startswith(MARKER_PREFIX):
            cells = parse_counts(combined).items()
            return b"".join([b"%d %d " % cell for cell in cells if cell[1] > 0])
        return combined


def is_void_marker(token: bytes, count: int) -> bool:
    return count < 0 and token.startswith(MARKER_PREFIX)


def find_parent_bucket(bucket: int, bucket_count: int) -> int:
    """Return the bucket that holds a new bucket's tokens while there are `bucket_count`."""
    while bucket >= bucket_count:
        bucket -= 1 << (bucket.bit_length() - 1)
    return bucket
