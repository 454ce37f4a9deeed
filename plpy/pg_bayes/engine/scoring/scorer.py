"""The row path: scores one document at a time against counts that do not change.

A token's terms for all labels are packed into one integer, with a 64-bit field for each label.
The fields are fixed-point, so the order of the tokens cannot affect a score.
"""

from __future__ import annotations

from math import exp, fsum, inf
from struct import Struct
from typing import TYPE_CHECKING

from .evidence import Evidence

if TYPE_CHECKING:
    from collections.abc import Callable, Collection
    from typing import Any

    from .evidence import EvidenceKey
    from .formula import Formula, TokenTerms

    # The number of known tokens, and each label's log score.
    Scores = tuple[int, list[float]]

TERM_SCALE = float(1 << 32)
# Keeps the shared term positive, so that it borrows nothing from the next field.
FIELD_BIAS = 1 << 62
# Upper bounds on the size of an unweighted term, and on a TF-IDF weight.
_MAX_TERM, _MAX_TFIDF = 100, 500


def _group_repeats(tokens: list[bytes]) -> Collection[EvidenceKey]:
    if len(set(tokens)) == len(tokens):
        return tokens
    from collections import Counter

    return [token if count == 1 else (token, count) for token, count in Counter(tokens).items()]


class Scorer:
    """`add_memory_usage` is told how many bytes the evidence has grown by."""

    def __init__(self, formula: Formula, add_memory_usage: Callable[[int], None]) -> None:
        self.formula = formula
        self.settings = settings = formula.settings
        self.counts = formula.counts
        self.add_memory_usage = add_memory_usage
        self.labels, self.algorithm = formula.labels, formula.algorithm
        # Converts tokens to the keys whose evidence is summed. None means the tokens themselves.
        self.get_keys: Callable[[list[bytes]], Collection[EvidenceKey]] | None = None
        if settings.tfidf or not self.algorithm.counts_repeats:
            self.get_keys = _group_repeats if settings.tfidf else set
        # More tokens could overflow a field. Unsmoothed terms may be infinite, so are never packed.
        max_term = _MAX_TERM * max(*settings.shares, 1) * (_MAX_TFIDF if settings.tfidf else 1)
        self.max_packed_tokens = FIELD_BIAS / TERM_SCALE / max_term if formula.alpha else -1
        # If every token has the weight 1, the label terms are added once for all the tokens.
        self._is_sparse = (
            formula.has_sparse_terms and not settings.tfidf and set(settings.shares) == {1}
        )
        self._label_terms = formula.label_terms if self._is_sparse else []
        # The number of known tokens and the shared term precede the labels.
        self._fields = Struct(f"<{2 + len(self.labels)}q")
        self.evidence = Evidence(formula, self._pack_terms, add_memory_usage)
        # What other modules derive from this scorer, by a key of theirs. Each has `clear`.
        self.derived: dict[object, Any] = {}

    def _pack_terms(self, terms: TokenTerms) -> int:
        if self._is_sparse:
            _, shared, labels, cell_terms = terms
            fields = [0] * len(self.labels)
            for label, term in zip(labels, cell_terms):
                fields[label] = round(term * TERM_SCALE)
        else:
            totals = self.formula.expand_terms(terms)
            shared = min(totals, default=0.0)
            fields = [round((total - shared) * TERM_SCALE) for total in totals]
        packed = int.from_bytes(self._fields.pack(1, 0, *fields), "little")
        return packed + (round(shared * TERM_SCALE) << 64)

    def drop_lone_punctuation(self, tokens: list[bytes]) -> list[bytes]:
        """Return `tokens`, or none if all the known ones are punctuation marks."""
        is_punctuation = self.settings.reader.is_punctuation
        if not is_punctuation:
            return tokens
        is_known = self.evidence.__getitem__ if self.formula.alpha else self.counts.get_counts
        return tokens if any(is_known(t) and not is_punctuation(t) for t in tokens) else []

    def score(self, tokens: list[bytes]) -> Scores:
        base_scores = self.formula.base_scores
        if self.settings.reader.is_punctuation:
            tokens = self.drop_lone_punctuation(tokens)
        if len(tokens) > self.max_packed_tokens:
            contributions = self.compute_token_contributions(tokens)
            base_scores = base_scores if contributions else self.formula.empty_scores
            return len(contributions), list(map(fsum, zip(base_scores, *contributions.values())))
        keys = self.get_keys(tokens) if self.get_keys else tokens
        total = sum(map(self.evidence.__getitem__, keys), FIELD_BIAS << 64)
        known_count, shared, *fields = self._fields.unpack(
            total.to_bytes(self._fields.size, "little")
        )
        if not known_count:
            return 0, self.formula.empty_scores.copy()
        step = self.algorithm.get_length_normalizer(known_count) / TERM_SCALE
        shared = (shared - FIELD_BIAS) * step
        if not any(self._label_terms):
            return known_count, [f * step + shared + base for f, base in zip(fields, base_scores)]
        known = float(known_count)
        return known_count, [
            field * step + shared + known * label_term + base
            for field, label_term, base in zip(fields, self._label_terms, base_scores)
        ]

    def list_known_tokens(self, tokens: list[bytes]) -> list[tuple[bytes, dict[int, int], int]]:
        """Return each known token with its counts and the number of times that it is scored."""
        from collections import Counter

        return [
            (token, counts, occurrences if self.algorithm.counts_repeats else 1)
            for token, occurrences in Counter(self.drop_lone_punctuation(tokens)).items()
            if (counts := self.counts.get_counts(token))
        ]

    def compute_token_contributions(self, tokens: list[bytes]) -> dict[bytes, list[float]]:
        """Return what each known token adds to each label's base score."""
        formula, known = self.formula, self.list_known_tokens(tokens)
        normalizer = self.algorithm.get_length_normalizer(len(known))
        return {
            each[0]: [normalizer * t for t in formula.expand_terms(formula.compute_terms(*each))]
            for each in known
        }

    def get_inverse_temperature(self, known_count: int) -> float:
        """Return the factor on the scores before the softmax. A bare prior is not calibrated."""
        factor: float = self.algorithm.get_inverse_temperature(known_count)
        return factor / self.formula.temperature if known_count else factor

    def compute_probabilities(
        self, known_count: int, scores: list[float], indices: list[int]
    ) -> list[float]:
        """Return the probabilities of the labels at `indices`.

        They are independent in a multi-label model. Otherwise they are the softmax over those
        labels or, if all are ruled out, over their priors.
        """
        if self.settings.multilabel:
            from .platt import compute_sigmoid, parse_sigmoids

            sigmoids = parse_sigmoids(self.settings.calibration)
            return [compute_sigmoid(sigmoids[self.labels[i]], scores[i]) for i in indices]
        best_score = max([scores[index] for index in indices], default=0.0)
        if best_score == -inf:
            return self.compute_probabilities(0, self.formula.log_priors, indices)
        factor = self.get_inverse_temperature(known_count)
        odds = [exp((scores[index] - best_score) * factor) for index in indices]
        total = sum(odds)
        return [value / total for value in odds]

    def compute_probability(self, known_count: int, scores: list[float], index: int) -> float:
        """Return one of the probabilities of all labels, for scores that are all finite."""
        if self.settings.multilabel:
            return self.compute_probabilities(known_count, scores, [index])[0]
        best_score, factor = max(scores), self.get_inverse_temperature(known_count)
        odds = [exp((score - best_score) * factor) for score in scores]
        return odds[index] / sum(odds)

    def list_weighted_scorers(self) -> list[tuple[Scorer, float]]:
        """Return the scorers whose scores are added, each with its weight."""
        return [(self, 1.0)]

    def clear(self) -> None:
        """Free the evidence now. A document that is being scored derives what it needs again."""
        self.evidence.clear()
        for derived in self.derived.values():
            derived.clear()
