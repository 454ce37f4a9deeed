"""An algorithm bound to one scope's totals: all that scoring needs apart from a token's counts."""

from __future__ import annotations

from math import fsum
from typing import TYPE_CHECKING

from ..algorithms.base import LabelTotals, ModelTotals, ScalarMath
from ..storage.pages import (
    ALL_DOCUMENTS_LABEL,
    DOCUMENT_FREQUENCY_LABEL,
    DOCUMENT_LENGTH_SUM,
    DOCUMENT_WEIGHT,
    RESERVED_LABELS,
    TOKEN_COUNT_SUM,
    ZERO_TOTALS,
)
from ..storage.token_format import get_field_prefix, get_tokenizer_index

if TYPE_CHECKING:
    from typing import Any

    from ..algorithms.base import Algorithm, Value
    from ..settings.model_settings import Settings
    from ..storage.counts import ScopeCounts
    from .margin_layer import StoredLayer

    # A factor on the label terms; what every label gains; and some labels with their cell terms.
    TokenTerms = tuple[float, float, list[int], list[float]]


def compute_log_prior(math: Any, documents: Value, all_documents: Value) -> Value:
    return math.log(documents / all_documents)


def compute_inverse_frequency(math: Any, frequency: Value, document_count: Value) -> Value:
    """Return the IDF factor of a token that `frequency` of `document_count` documents contain."""
    return 1.0 + math.log((document_count + 1.0) / (frequency + 1.0))


def compute_term_frequency(math: Any, occurrence_count: Value) -> Value:
    """Return the TF factor of a token that a document contains `occurrence_count` times."""
    return 1.0 + math.log(occurrence_count)


class Formula:
    """The algorithm sees *columns*: each label and then, in a multi-label model, each one's rest.

    `labels` is given for a scope whose scores are added to the shared ones.
    """

    def __init__(
        self,
        settings: Settings,
        counts: ScopeCounts,
        labels: list[str] | None = None,
        layer_counts: ScopeCounts | None = None,
    ) -> None:
        self.settings = settings
        self.counts = counts
        needs_size = settings.algorithm.needs_vocabulary_size
        vocabulary_size = counts.get_vocabulary_size() if needs_size else 0
        self.totals = totals = counts.get_label_totals()
        # In this order, the first of equal scores is the label that sorts first.
        self.labels = labels or sorted(totals.keys() - RESERVED_LABELS)
        self.label_indices = {
            counts.slots[label]: index for index, label in enumerate(self.labels) if label in totals
        }
        self.all_documents_slot = counts.slots.get(ALL_DOCUMENTS_LABEL, -1)
        self.frequency_slot = counts.slots.get(DOCUMENT_FREQUENCY_LABEL, -1)
        frequency_totals = totals.get(DOCUMENT_FREQUENCY_LABEL, ZERO_TOTALS)
        self.document_count = frequency_totals[DOCUMENT_WEIGHT] / settings.weight_scale
        self.documents, self.token_count_sums, self.document_length_sums = [
            self.get_column_counts({counts.slots[label]: totals[label][index] for label in totals})
            for index in (DOCUMENT_WEIGHT, TOKEN_COUNT_SUM, DOCUMENT_LENGTH_SUM)
        ]
        model_totals = ModelTotals(
            len(self.labels),
            vocabulary_size,
            fsum(self.token_count_sums),
            fsum(self.document_length_sums),
        )
        # The documents' decayed weight and their weight as trained, if decay has made them differ.
        self.decay_weights, self.alpha_factor = None, 1.0
        if settings.weight_scale > settings.base_weight_scale:
            from ..storage import decay

            scales = settings.weight_scale, settings.base_weight_scale
            self.decay_weights = weights = decay.sum_weights(totals, *scales)
            self.alpha_factor = decay.compute_alpha_factor(ScalarMath, *weights)
        self.alpha = settings.alpha * self.alpha_factor
        self.algorithm: Algorithm = settings.scoring_algorithm(ScalarMath, self.alpha, model_totals)
        self.prior_smoothing = float(bool(labels) or settings.multilabel)
        self.log_priors = self._compute_log_priors()
        self.base_scores = self.subtract_rests(
            [
                self.algorithm.prior_weight * log_prior + absent
                for log_prior, absent in zip(self.log_priors, self.compute_absent_sums())
            ]
        )
        columns = list(map(LabelTotals, self.documents, self.token_count_sums))
        self.label_terms = self.subtract_rests(
            list(map(self.algorithm.compute_label_term, columns))
        )
        self.is_sparse = self.algorithm.is_sparse and not settings.multilabel
        # By field prefix: the number of values, and each column's documents that have the field.
        self.fields: dict[bytes, tuple[int, list[float]]] = {}
        if self.algorithm.needs_fields:
            stats: Any = counts.stats
            for field, (value_count, documents) in stats.list_fields().items():
                self.fields[field] = value_count, self.get_column_counts(documents)
        self._parameters = {b"": list(map(self.algorithm.get_label_parameters, columns))}
        self.temperature = settings.temperature
        # The scores of a document with no known token.
        self.empty_scores = self.base_scores
        self.layer: StoredLayer | None = None
        if layer_counts is not None:
            from . import margin_layer

            self.layer = layer = margin_layer.StoredLayer(self, layer_counts)
            self.temperature *= layer.temperature_factor
            summands = zip(self.base_scores, layer.counts_factors, layer.intercepts)
            self.base_scores = [score * factor + intercept for score, factor, intercept in summands]
            if settings.multilabel:
                self.empty_scores = self.base_scores
        # Whether a token's cell terms are never negative, and only for the labels that have it.
        self.has_sparse_terms = self.is_sparse and self.layer is None

    def _compute_log_priors(self) -> list[float]:
        if not self.settings.has_learned_prior:
            return [0.0] * len(self.documents)
        smoothed = [count + self.prior_smoothing for count in self.documents]
        total = sum(smoothed)
        return [compute_log_prior(ScalarMath, count, total) for count in smoothed]

    def list_histograms(self) -> list[dict[float, float]]:
        """Return, for each column, the summed shares of the tokens that have each count."""
        scale, label_count = self.settings.weight_scale, len(self.labels)
        histograms: list[dict[float, float]] = [{} for _ in self.documents]

        def add_tokens(column: int, scaled_count: int, weight: float) -> None:
            histogram, count = histograms[column], scaled_count / scale
            histogram[count] = histogram.get(count, 0.0) + weight

        assert self.counts.stats is not None
        # Sorted, so that rounding cannot depend on the order of training.
        for (_, (tokenizer, overall, *cell)), token_count in sorted(self.counts.stats.sums.items()):
            weight = token_count * self.settings.shares[tokenizer]
            # Every token starts with a count of 0 under each label, and each cell then moves it.
            if not cell:
                for column in range(len(histograms)):
                    add_tokens(column, overall if column >= label_count else 0, weight)
            elif cell[0] in self.label_indices:
                column = self.label_indices[cell[0]]
                add_tokens(column, 0, -weight)
                add_tokens(column, cell[1], weight)
                if self.settings.multilabel:
                    add_tokens(column + label_count, overall, -weight)
                    add_tokens(column + label_count, overall - cell[1], weight)
        return histograms

    def compute_absent_sums(self) -> list[float]:
        """Return each column's sum of absent terms over the vocabulary."""
        if not self.algorithm.scores_absent_tokens:
            return [0.0] * len(self.documents)
        compute_term = self.algorithm.compute_absent_term
        return [
            fsum([weight * compute_term(count, documents) for count, weight in histogram.items()])
            for histogram, documents in zip(self.list_histograms(), self.documents)
        ]

    def get_column_counts(self, counts: dict[int, int]) -> list[float]:
        """Convert scaled counts by slot to a count for each column."""
        scaled = [0] * len(self.labels)
        for slot in counts.keys() & self.label_indices.keys():
            scaled[self.label_indices[slot]] = counts[slot]
        if self.settings.multilabel:
            overall = counts.get(self.all_documents_slot, 0)
            scaled += [overall - count for count in scaled]
        return [count / self.settings.weight_scale for count in scaled]

    def subtract_rests(self, values: list[float]) -> list[float]:
        """Convert a score for each column to one for each label."""
        if not self.settings.multilabel:
            return values
        return [own - rest for own, rest in zip(values, values[len(self.labels) :])]

    def get_parameters(self, token: bytes) -> list[tuple[float, ...]]:
        """Return each column's label parameters, which may depend on the token's field."""
        field = get_field_prefix(token) if self.fields else b""
        if field not in self._parameters:
            value_count, field_documents = self.fields[field]
            self._parameters[field] = [
                self.algorithm.get_label_parameters(LabelTotals(*totals, value_count))
                for totals in zip(self.documents, self.token_count_sums, field_documents)
            ]
        return self._parameters[field]

    def get_token_weight(self, token: bytes, counts: dict[int, int], occurrences: int) -> float:
        """Return the factor on all the terms of a token that occurs `occurrences` times."""
        settings = self.settings
        share = settings.shares[get_tokenizer_index(token) if len(settings.shares) > 1 else 0]
        if not settings.tfidf:
            return share * occurrences
        frequency = counts.get(self.frequency_slot, 0) / settings.weight_scale
        idf: float = compute_inverse_frequency(ScalarMath, frequency, self.document_count)
        tf: float = compute_term_frequency(ScalarMath, occurrences)
        return share * tf * idf

    def compute_terms(self, token: bytes, counts: dict[int, int], occurrences: int) -> TokenTerms:
        """Return the weighted terms of a known token."""
        terms = self._compute_count_terms(token, counts, occurrences)
        return self.layer.add_to_terms(token, counts, terms) if self.layer else terms

    def _compute_count_terms(
        self, token: bytes, counts: dict[int, int], occurrences: int
    ) -> TokenTerms:
        weight = self.get_token_weight(token, counts, occurrences)
        if not weight:
            # A share of 0 disables even a token that rules a label out.
            return 0.0, 0.0, [], []
        algorithm, parameters = self.algorithm, self.get_parameters(token)
        if self.settings.multilabel:
            columns, size = self.get_column_counts(counts), len(self.labels)
            terms = map(
                algorithm.compute_log_odds_term,
                columns,
                columns[size:],
                parameters,
                parameters[size:],
            )
            return weight, 0.0, list(range(size)), [weight * term for term in terms]
        compute_values, indices = algorithm.compute_cell_values, self.label_indices
        if self.is_sparse:
            scale, labels = self.settings.weight_scale, [indices[s] for s in counts if s in indices]
            cells = [
                compute_values(count / scale, *parameters[indices[slot]])
                for slot, count in counts.items()
                if slot in indices
            ]
        else:
            labels = list(range(len(self.labels)))
            columns = self.get_column_counts(counts)
            cells = [compute_values(count, *each) for count, each in zip(columns, parameters)]
        if not cells:
            return weight, 0.0, [], []
        values, *summands = zip(*cells)
        summary = algorithm.summarize_token(*map(fsum, summands))
        cell_terms = [weight * algorithm.compute_cell_term(value, summary) for value in values]
        return weight, weight * algorithm.compute_shared_term(summary), labels, cell_terms

    def expand_terms(self, terms: TokenTerms) -> list[float]:
        """Return all that a token adds to each label's score, before length normalization."""
        weight, shared, labels, cell_terms = terms
        totals = [shared + weight * label_term for label_term in self.label_terms]
        for label, term in zip(labels, cell_terms):
            totals[label] += term
        return totals
