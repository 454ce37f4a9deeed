"""scikit-learn's Naive Bayes, with the same kinds of token as a given pg_bayes model."""

import pickle
import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, ComplementNB, MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, MultiLabelBinarizer, OrdinalEncoder

from ..harness.context import Context
from ..harness.workloads import Workload
from .base import Baseline

ESTIMATORS = {"bernoulli": BernoulliNB, "complement": ComplementNB}
WORD_PATTERN = re.compile(r"\w+")


def list_tokenizers(settings: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the model's tokenizers as objects, without those whose `share` is 0."""
    tokenizer = settings.get("tokenizer", "words")
    chain = tokenizer if isinstance(tokenizer, list) else [tokenizer]
    objects = [{"type": each} if isinstance(each, str) else each for each in chain]
    return [each for each in objects if each.get("share", 1)]


def _list_opening_words(word_count: int, text: str) -> list[str]:
    words = WORD_PATTERN.findall(text[: 30 * word_count].lower())[:word_count]
    return [" ".join(words[: index + 1]) for index in range(len(words))]


def build_vectorizer(workload: Workload, settings: Mapping[str, Any]) -> Any:
    """Return the closest equivalent of the model's tokenizers.

    Word n-grams share one vectorizer, so the text is split once. Chinese, which the default word
    pattern cannot split, gives characters and character pairs, as in pg_bayes.
    """
    vectorizers, word_sizes = [], []
    for tokenizer in list_tokenizers(settings):
        match tokenizer["type"]:
            case "words":
                word_sizes.append(1)
            case "pairs" | "ngrams":
                word_sizes.append(tokenizer.get("n", 2))
            case "chars":
                size = tokenizer.get("n", 3)
                vectorizers.append(CountVectorizer(analyzer="char", ngram_range=(size, size)))
            case "opening":
                analyzer = partial(_list_opening_words, tokenizer.get("n", 3))
                vectorizers.append(CountVectorizer(analyzer=analyzer))
            case other:
                raise ValueError(f"tokenizer type {other!r} has no scikit-learn equivalent")
    if word_sizes and workload.is_chinese:
        vectorizers.append(CountVectorizer(analyzer="char", ngram_range=(1, 2)))
    elif word_sizes:
        vectorizers.append(CountVectorizer(ngram_range=(min(word_sizes), max(word_sizes))))
    vectorizer = make_union(*vectorizers) if len(vectorizers) > 1 else vectorizers[0]
    if settings.get("tfidf"):
        return make_pipeline(vectorizer, TfidfTransformer(sublinear_tf=True))
    return vectorizer


def build_estimator(settings: Mapping[str, Any]) -> Any:
    """Return the closest equivalent of the model's algorithm. `weighted` gets MultinomialNB."""
    estimator_class = ESTIMATORS.get(settings.get("algorithm", ""), MultinomialNB)
    return estimator_class(alpha=settings.get("alpha", 1))


class TextBaseline(Baseline):
    def __init__(self, workload: Workload, vectorizer: Any, estimator: Any) -> None:
        super().__init__(workload)
        self.vectorizer, self.estimator = vectorizer, estimator

    def fit(self, docs: Sequence[Any], labels: Sequence[Any]) -> None:
        self.estimator.fit(self.vectorizer.fit_transform(docs), labels)

    def save(self, path: Path) -> None:
        """Pickle the fitted `(vectorizer, estimator)`, for another process to load."""
        path.write_bytes(pickle.dumps((self.vectorizer, self.estimator)))

    def predict_probabilities(self, docs: Sequence[Any]) -> Any:
        return self.estimator.predict_proba(self.vectorizer.transform(docs))

    def predict(self, docs: Sequence[Any]) -> Sequence[Sequence[Any]]:
        probabilities = self.predict_probabilities(docs)
        labels = self.estimator.classes_[probabilities.argmax(axis=1)]
        return labels.tolist(), probabilities.max(axis=1).tolist()


class MultilabelBaseline(TextBaseline):
    """One binary classifier for each label, with a threshold of 0.5."""

    def __init__(self, workload: Workload, vectorizer: Any, estimator: Any) -> None:
        super().__init__(workload, vectorizer, OneVsRestClassifier(estimator))
        self.binarizer = MultiLabelBinarizer()

    def fit(self, docs: Sequence[Any], labels: Sequence[Any]) -> None:
        super().fit(docs, self.binarizer.fit_transform(labels))

    def predict(self, docs: Sequence[Any]) -> Sequence[Sequence[Any]]:
        masks = self.predict_probabilities(docs) >= 0.5
        return [[self.binarizer.classes_[mask].tolist() for mask in masks]]


def _compute_bins(numbers: Any) -> Any:
    """Return the bins of a `number` field: four for each doubling, and -1 for zero."""
    with np.errstate(divide="ignore"):
        return np.floor(4 * np.log2(numbers.astype(float))).clip(-1)


class RowBaseline(TextBaseline):
    """CategoricalNB on whole rows. Unseen categories share the code 0."""

    def __init__(self, workload: Workload) -> None:
        is_number = np.array([kind == "number" for kind in workload.fields.values()])
        encoder = make_column_transformer(
            (FunctionTransformer(_compute_bins), is_number),
            (OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), ~is_number),
        )
        super().__init__(workload, encoder, CategoricalNB())

    def fit(self, docs: Sequence[Any], labels: Sequence[Any]) -> None:
        self.estimator.fit(self.vectorizer.fit_transform(np.array(docs, dtype=object)) + 1, labels)

    def predict_probabilities(self, docs: Sequence[Any]) -> Any:
        codes = self.vectorizer.transform(np.array(docs, dtype=object)) + 1
        return self.estimator.predict_proba(np.minimum(codes, self.estimator.n_categories_ - 1))


def build_baseline(workload: Workload, settings: Mapping[str, Any]) -> TextBaseline:
    """Return an unfitted baseline for a model with `settings`."""
    if workload.fields:
        return RowBaseline(workload)
    baseline_class = MultilabelBaseline if workload.is_multilabel else TextBaseline
    return baseline_class(workload, build_vectorizer(workload, settings), build_estimator(settings))


def fit_baseline(context: Context, workload: Workload, settings: Mapping[str, Any]) -> TextBaseline:
    """Return a baseline that is fitted on the table `training`."""
    baseline = build_baseline(workload, settings)
    with context.connect() as connection:
        baseline.fit_table(connection)
    return baseline


def fit_batch_baseline(
    context: Context, workload: Workload, settings: Mapping[str, Any]
) -> TextBaseline:
    """Return `fit_baseline`, with weights that SciPy need not copy for each batch of a table."""
    baseline = fit_baseline(context, workload, settings)
    if not workload.fields and not workload.is_multilabel:
        estimator = baseline.estimator
        estimator.feature_log_prob_ = np.asfortranarray(estimator.feature_log_prob_)
    return baseline
