"""Labelled rows, as the parallel arrays that SQL passes."""

from __future__ import annotations

from collections import Counter
from random import Random
from typing import TYPE_CHECKING

from ..storage.digests import compute_digest
from ..training.encoder import parse_labels

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ..cache.jobs import Job
    from ..settings.model_settings import Settings


class Examples:
    """The first `table_row_count` rows come from attached tables, and the rest from a query."""

    def __init__(
        self,
        table_row_count: int,
        docs: list[str],
        doc_types: list[int],
        labels: list[str],
        weights: list[float | None],
        ids: list[str | None],
    ) -> None:
        self.table_row_count = table_row_count
        self.docs, self.doc_types, self.labels = docs, doc_types, labels
        self.weights, self.ids = weights, ids

    def __len__(self) -> int:
        return len(self.docs)

    def select(self, indices: Iterable[int]) -> Examples:
        selected = list(indices)
        columns = self.docs, self.doc_types, self.labels, self.weights, self.ids
        return Examples(0, *[[column[index] for index in selected] for column in columns])  # type: ignore[arg-type]

    def parse_label_sets(self, settings: Settings) -> dict[str, list[str]]:
        """Return the labels that each distinct value of `labels` stands for."""
        return {label: parse_labels(settings, label) for label in dict.fromkeys(self.labels)}

    def compute_digests(self, settings: Settings, chunk: slice) -> list[int]:
        documents = map(settings.reader.read, self.docs[chunk], self.doc_types[chunk])
        return [compute_digest(scope, tokens) for scope, tokens in documents]


def sample_indices(size: int, max_size: int) -> list[int]:
    """Return at most `max_size` ascending indices, which are the same every time."""
    return sorted(Random(0).sample(range(size), max_size)) if size > max_size else [*range(size)]


def deduplicate_examples(settings: Settings, examples: Examples) -> Job[Examples]:
    """Drop the query's rows that a table also has, as `rebuild` does."""
    if examples.table_row_count in (0, len(examples)):
        return examples
    unmatched: Counter[tuple[int, str]] = Counter()
    retained = []
    for index, label in enumerate(examples.labels):
        key = examples.compute_digests(settings, slice(index, index + 1))[0], label
        is_table_row = index < examples.table_row_count
        unmatched[key] += 1 if is_table_row else -1
        if is_table_row or unmatched[key] < 0:
            retained.append(index)
        yield None
    return examples.select(retained)
