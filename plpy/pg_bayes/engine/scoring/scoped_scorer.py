"""Scores a document with its scope's counts in addition to the shared ones."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .scorer import Scorer, Scores

SCOPE_WEIGHT = 0.5


class ScopedScorer:
    """Has the interface of the `shared` scorer, which still supplies labels and probabilities."""

    def __init__(self, shared: Scorer, scoped: Scorer) -> None:
        self.shared, self.scoped = shared, scoped
        self.settings, self.labels = shared.settings, shared.labels
        self.compute_probabilities = shared.compute_probabilities

    def score(self, tokens: list[bytes]) -> Scores:
        known_count, scores = self.shared.score(tokens)
        scoped_scores = self.scoped.score(tokens)[1]
        return known_count, [a + SCOPE_WEIGHT * b for a, b in zip(scores, scoped_scores)]

    def list_weighted_scorers(self) -> list[tuple[Scorer, float]]:
        return [(self.shared, 1.0), (self.scoped, SCOPE_WEIGHT)]


if TYPE_CHECKING:
    ScorerLike = Scorer | ScopedScorer
