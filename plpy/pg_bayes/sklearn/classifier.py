"""The estimator. It converts labels to text and back, and the database does the rest."""

from collections.abc import Mapping
from typing import Any, Self

import numpy
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from ..client.batches import list_doc_values
from ..client.values import Tokenizer, is_data_frame, to_label
from .temporary_models import TemporaryModel


class BayesClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Naive Bayes on raw text, in a temporary model in the database `dsn`.

    The other parameters are the settings of `create_model`. `X` is a sequence of docs, or with
    `fields` a DataFrame. After a fit, `classes_` has the sorted labels, in their original type.
    """

    def __init__(
        self,
        dsn: str = "",
        *,
        algorithm: str | None = None,
        tokenizer: Tokenizer | None = None,
        fields: Mapping[str, str] | None = None,
        alpha: float | None = None,
        prior: str | None = None,
        tfidf: bool | None = None,
        format: str | None = None,
        max_length: int | None = None,
    ) -> None:
        self.dsn = dsn
        self.algorithm = algorithm
        self.tokenizer = tokenizer
        self.fields = fields
        self.alpha = alpha
        self.prior = prior
        self.tfidf = tfidf
        self.format = format
        self.max_length = max_length

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.one_d_array = inputs.string = inputs.dict = inputs.allow_nan = True
        inputs.two_d_array = False
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Train a new model on the docs `X` and the labels `y`."""
        return self._train(X, y, None, is_new=True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add `X` and `y` to the training. `classes` adds labels to `classes_` in advance."""
        return self._train(X, y, classes, is_new=not hasattr(self, "classes_"))

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each doc's best label. Where the model abstains, use `predict_proba`'s."""
        check_is_fitted(self)
        docs = self._list_docs(X)
        with self._model.acquire() as model:
            labels = model.classify_many(docs)
        class_indices = self._index_classes()
        indices = numpy.array([class_indices.get(label, -1) for label in labels], dtype=int)
        if (abstentions := numpy.flatnonzero(indices < 0)).size:
            probabilities = self._compute_probabilities([docs[index] for index in abstentions])
            indices[abstentions] = probabilities.argmax(axis=1)
        return self.classes_[indices]

    def predict_proba(self, X: Any) -> NDArray[numpy.float64]:
        """Return each doc's probability for each of `classes_`."""
        check_is_fitted(self)
        return self._compute_probabilities(self._list_docs(X))

    def copy_model(self, new_name: str) -> None:
        """Store the fitted model permanently in the database, as `new_name`."""
        check_is_fitted(self)
        with self._model.acquire() as model:
            model.copy_model(new_name)

    def _train(self, X: Any, y: Any, classes: Any, is_new: bool) -> Self:
        """Train on `X` and `y`. The estimator changes only if that succeeds."""
        docs, y = self._list_docs(X), column_or_1d(y, warn=True)
        check_consistent_length(docs, y)
        if not docs:
            raise ValueError("X has no rows")
        # A set finds distinct strings much faster than NumPy's sort does.
        labels = y.tolist()
        label_texts = {label: to_label(label) for label in set(labels)}
        if None in label_texts.values():
            raise ValueError("y has missing values. Drop those rows, or label them")
        class_arrays = [numpy.array(list(label_texts), dtype=y.dtype)]
        class_arrays += [] if classes is None else [classes]
        all_classes = unique_labels(*class_arrays, *([] if is_new else [self.classes_]))
        settings = self.get_params()
        temporary_model = TemporaryModel(settings.pop("dsn"), settings) if is_new else self._model
        with temporary_model.acquire() as model:
            model.train_many(zip(docs, map(label_texts.get, labels), strict=True))
        self._model: TemporaryModel = temporary_model
        self.classes_: NDArray[Any] = all_classes
        return self

    def _list_docs(self, X: Any) -> list[Any]:
        if issparse(X):
            raise TypeError("X is a sparse matrix. Pass the text itself, with no vectorizer")
        if is_data_frame(X) and not self.fields:
            if len(X.columns) != 1:
                raise ValueError(f"X has {len(X.columns)} columns. Select one, or set fields")
            X = X.iloc[:, 0]
        elif is_data_frame(X) and (missing := set(self.fields or ()).difference(X.columns)):
            raise ValueError(f"X lacks the columns {sorted(missing)}, which fields names")
        return list(list_doc_values(X, "X"))

    def _index_classes(self) -> dict[str | None, int]:
        """Return the index in `classes_` of each label, keyed by its text in the database."""
        return {to_label(label): index for index, label in enumerate(self.classes_)}

    def _compute_probabilities(self, docs: list[Any]) -> NDArray[numpy.float64]:
        """Return the probability matrix. A doc with no scores gets the labels' frequencies."""
        with self._model.acquire() as model:
            all_scores = model.scores_many(docs)
            counts = {} if all(all_scores) else model.labels()
        labels: list[Any] = list(self._index_classes())
        # With no training at all, every class is equally likely.
        total = sum(counts.values())
        fallback = {x: counts.get(x, 0) / total if total else 1 / len(labels) for x in labels}
        rows = [list(map((scores or fallback).get, labels)) for scores in all_scores]
        # A class with no training has no score, and None becomes NaN.
        matrix = numpy.array(rows, dtype=numpy.float64).reshape(len(docs), len(labels))
        matrix[numpy.isnan(matrix)] = 0
        return matrix
