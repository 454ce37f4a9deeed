"""Encodes a batch of documents as one delta, and gives each the digest for its training record."""

from __future__ import annotations

from collections import Counter, defaultdict
from itertools import cycle
from typing import TYPE_CHECKING

from ..storage.decay import encode_trained_weight
from ..storage.deltas import format_segment
from ..storage.digests import compute_digest
from ..storage.pages import (
    ALL_DOCUMENTS_LABEL,
    DOCUMENT_FREQUENCY_LABEL,
    DOCUMENT_WEIGHT,
    LAYER_SCOPE,
    SHARED_SCOPE,
    ZERO_TOTALS,
)
from ..storage.scaled_counts import scale_weight
from ..storage.token_format import FIELD_PRESENCE_SUFFIX, format_marker, get_field_prefix

if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from ..algorithms.base import Algorithm
    from ..settings.model_settings import Settings

# Tokens take tens of times the memory of their text, so a batch is counted in chunks of this size.
_CHUNK_TOKEN_COUNT = 20_000


class TokenCounter:
    """Sums the documents that have the same scope, labels and scaled weight."""

    def __init__(self, algorithm: type[Algorithm], scaled_weight: int) -> None:
        self.algorithm = algorithm
        self.scaled_weight = scaled_weight
        self.counts: dict[bytes, int] = {}
        self.document_count = self.length_sum = 0
        # The documents that have each token or, for an algorithm that needs fields, each field.
        has_frequencies = algorithm.counts_repeats or algorithm.needs_fields
        self.frequencies: Any = Counter() if has_frequencies else {}

    def add_documents(self, documents: Iterable[list[bytes]]) -> None:
        algorithm, counts, get_count = self.algorithm, self.counts, self.counts.get
        sign, increments = 1 if self.scaled_weight > 0 else -1, {}
        for tokens in documents:
            distinct = set(tokens)
            counted = tokens if algorithm.counts_repeats else distinct
            length = len(counted)
            if length not in increments:
                increment = algorithm.compute_token_increment(length, abs(self.scaled_weight))
                increments[length] = increment * sign
            increment = increments[length]
            for token in counted:
                counts[token] = get_count(token, 0) + increment
            if algorithm.counts_repeats:
                self.frequencies.update(distinct)
            elif algorithm.needs_fields:
                fields = set(map(get_field_prefix, distinct))
                self.frequencies.update([field + FIELD_PRESENCE_SUFFIX for field in fields])
            self.document_count += 1
            self.length_sum += length

    def format_segments(self, scope: str, labels: list[str]) -> bytes:
        weight, counts = self.scaled_weight, list(self.counts.values())
        document_count = self.document_count if weight > 0 else -self.document_count
        totals = [weight * self.document_count, sum(counts), weight * self.length_sum]
        totals.append(document_count)
        if counts and counts.count(counts[0]) == len(counts):
            del counts[1:]
        segments = [format_segment(scope, label, totals, self.counts, counts) for label in labels]
        if not self.frequencies and not self.algorithm.counts_repeats:
            return b"".join(segments)
        frequencies = [weight * frequency for frequency in self.frequencies.values()]
        if self.algorithm.counts_repeats:
            totals, labels = [totals[DOCUMENT_WEIGHT], 0, 0, 0], [DOCUMENT_FREQUENCY_LABEL]
        else:
            totals = ZERO_TOTALS
        for label in labels:
            segments.append(format_segment(scope, label, totals, self.frequencies, frequencies))
        return b"".join(segments)


def encode_batch(
    settings: Settings,
    doc_type: int,
    docs: list[str],
    labels: list[str],
    weights: list[float],
    weight_scales: list[str],
) -> tuple[list[int], bytes]:
    """Return each document's digest, and the delta of them all.

    A negative weight subtracts exactly what the positive one added. `weight_scales` has one item
    for each document, or a single one for them all.
    """
    # Summing one label at a time keeps the sums in the CPU cache.
    groups = defaultdict(list)
    for index, key in enumerate(zip(labels, weights, cycle(weight_scales))):
        groups[key].append(index)
    digests, segments = [0] * len(docs), []
    for (label, weight, weight_scale), indices in groups.items():
        scaled_weight = scale_weight(weight, int(weight_scale))
        read = settings.reader.read if weight > 0 else settings.reader.read_trained
        counters: dict[str, TokenCounter] = {}
        chunk, token_count = defaultdict(list), 0
        for index in indices:
            scope, tokens = read(docs[index], doc_type)
            digests[index] = compute_digest(scope, tokens)
            chunk[scope].append(tokens)
            token_count += len(tokens)
            if token_count < _CHUNK_TOKEN_COUNT and index != indices[-1]:
                continue
            for scope, documents in chunk.items():
                for target in list_trained_scopes(settings, scope):
                    if target not in counters:
                        counters[target] = TokenCounter(settings.algorithm, scaled_weight)
                    counters[target].add_documents(documents)
            chunk, token_count = defaultdict(list), 0
        counted_labels = list_counted_labels(settings, label)
        if settings.refinement and weight < 0:
            markers = Counter([format_marker(digests[index]) for index in indices])
            removals = [-count for count in markers.values()]
            for name in parse_labels(settings, label):
                segments.append(format_segment(LAYER_SCOPE, name, ZERO_TOTALS, markers, removals))
        scales = int(weight_scale), settings.base_weight_scale
        for scope, counter in counters.items():
            segments.append(counter.format_segments(scope, counted_labels))
            segments.append(encode_trained_weight(scope, weight, counter.document_count, *scales))
    return digests, b"".join(segments)


def encode_document(
    settings: Settings, doc_type: int, doc: str, label: str, weight: float
) -> tuple[int, bytes]:
    """Like `encode_batch` for one document with one label, without the cost of grouping."""
    algorithm, scale = settings.algorithm, settings.weight_scale
    if algorithm.counts_repeats or settings.fields or (weight < 0 and settings.refinement):
        digests, delta = encode_batch(settings, doc_type, [doc], [label], [weight], [str(scale)])
        return digests[0], delta
    sign, read = (1, settings.reader.read) if weight > 0 else (-1, settings.reader.read_trained)
    scope, tokens = read(doc, doc_type)
    distinct, scaled_weight = set(tokens), scale_weight(weight, scale)
    length = len(distinct)
    increment = sign * algorithm.compute_token_increment(length, abs(scaled_weight))
    totals = [scaled_weight, increment * length, scaled_weight * length, sign]
    delta = format_segment(scope, label, totals, distinct, [increment])
    delta += encode_trained_weight(scope, weight, 1, scale, settings.base_weight_scale)
    return compute_digest(scope, tokens), delta


def list_trained_scopes(settings: Settings, scope: str) -> list[str]:
    """Return the scopes whose counts include a document of `scope`."""
    return [scope, SHARED_SCOPE] if scope and settings.scope_kind == "scope" else [scope]


def parse_labels(settings: Settings, label: str) -> list[str]:
    """Return a document's labels. Those of a multi-label model arrive as an array literal."""
    if not settings.multilabel:
        return [label]
    import csv

    return next(csv.reader([label[1:-1]], doublequote=False, escapechar="\\"), [])


def list_counted_labels(settings: Settings, label: str) -> list[str]:
    """Return the labels under which training counts a document, the reserved one included."""
    return [*parse_labels(settings, label), ALL_DOCUMENTS_LABEL] if settings.multilabel else [label]
