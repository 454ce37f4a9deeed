"""Serves a run of `classify` and `probability` calls from the cache, with the fewest steps."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..scoring.fast_argmax import build_binary_argmax, build_multiclass_argmax
from ..scoring.ranking import rank_labels
from ..storage.pages import SHARED_SCOPE

if TYPE_CHECKING:
    from .cached_model import CachedModel


class Classifier:
    """Works for any model. A method returns None, or raises a LookupError, to decline a call."""

    def __init__(self, model: CachedModel, doc_type: int) -> None:
        self.model, self.doc_type = model, doc_type

    def classify(self, doc: str | None, min_probability: float | None) -> str | None:
        """Return the best label, or an empty string for an abstention."""
        if not 0 <= (min_probability or 0) <= 1:
            return None
        prepared = self.model.prepare_document(doc, self.doc_type)
        labels, probabilities, _, is_decided = rank_labels(*prepared, None, None, 1)
        return (
            labels[0]
            if labels and is_decided and probabilities[0] >= (min_probability or 0)
            else ""
        )

    def get_probability(self, doc: str | None, label: str | None) -> float | None:
        return None


class UnscopedClassifier(Classifier):
    """For a smoothed model with two labels or more and one scope. The results are identical."""

    def __init__(self, model: CachedModel, doc_type: int) -> None:
        super().__init__(model, doc_type)
        self.scorer = scorer = model.get_scope_scorer(SHARED_SCOPE)
        self.tokenize = model.settings.reader.get_tokenizer(doc_type)
        self.max_length = model.settings.reader.max_unchecked_length
        self.label_indices = {label: index for index, label in enumerate(scorer.labels)}
        build_argmax = build_binary_argmax if len(scorer.labels) == 2 else build_multiclass_argmax
        is_linear = scorer.algorithm.get_length_normalizer(2) == 1
        self.find_best_label = build_argmax(scorer) if is_linear else lambda _tokens: None
        if model.settings.reader.is_punctuation:
            find_label = self.find_best_label
            self.find_best_label = lambda tokens: find_label(scorer.drop_lone_punctuation(tokens))

    def classify(self, doc: str | None, min_probability: float | None) -> str | None:
        if doc is None or len(doc) > self.max_length:
            return super().classify(doc, min_probability)
        tokens = self.tokenize(doc)
        if min_probability is None:
            label = self.find_best_label(tokens)
            if label:
                return label
        elif not 0 <= min_probability <= 1:
            return None
        scorer = self.scorer
        known_count, scores = scorer.score(tokens)
        best = scores.index(max(scores))
        is_confident = not min_probability or (
            scorer.compute_probability(known_count, scores, best) >= min_probability
        )
        return scorer.labels[best] if known_count and is_confident else ""

    def get_probability(self, doc: str | None, label: str | None) -> float | None:
        if doc is None or label is None or len(doc) > self.max_length:
            return None
        known_count, scores = self.scorer.score(self.tokenize(doc))
        return self.scorer.compute_probability(known_count, scores, self.label_indices[label])


def get_classifier(model: CachedModel, doc_type: int) -> Classifier:
    if model.settings.scope_kind or not model.settings.alpha:
        return Classifier(model, doc_type)
    scorer = model.get_scope_scorer(SHARED_SCOPE)
    classifiers: dict[int, Classifier] = scorer.derived.setdefault(__name__, {})
    if doc_type not in classifiers:
        kind = UnscopedClassifier if len(scorer.labels) > 1 else Classifier
        classifiers[doc_type] = kind(model, doc_type)
    return classifiers[doc_type]
