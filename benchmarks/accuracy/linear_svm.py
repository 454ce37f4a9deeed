"""scikit-learn's LinearSVC on sublinear TF-IDF of pg_bayes's own tokens."""

import warnings
from collections.abc import Iterable
from typing import Any

from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.svm import LinearSVC

from pg_bayes import Bayes

from ..harness.context import Context

C_VALUES = 0.3, 1, 3, 10
VALIDATION_FRACTION = 0.25


def _fetch_tokens(context: Context, tokenizer: Any, table: str) -> list[tuple[list[str], str]]:
    """Return the tokens and the label of each row of `table`."""
    with Bayes.connect(context.dsn) as bayes:
        bayes.drop_model("tokens", if_exists=True)
        bayes.create_model("tokens", algorithm="multinomial", tokenizer=tokenizer)
        query = f"SELECT bayes.tokenize('tokens', body), label FROM {table} ORDER BY id"
        return list(bayes.connection.execute(query, binary=True))


def _compute_accuracies(training: Any, testing: Any, c_values: Iterable[float]) -> list[float]:
    vectorizer = TfidfVectorizer(analyzer=list, sublinear_tf=True)
    (docs, labels), (test_docs, test_labels) = (
        zip(*rows, strict=True) for rows in (training, testing)
    )
    features, test_features = vectorizer.fit_transform(docs), vectorizer.transform(test_docs)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return [
            LinearSVC(C=c, random_state=0).fit(features, labels).score(test_features, test_labels)
            for c in c_values
        ]


def measure_svm_accuracy(context: Context, tokenizers: Iterable[Any]) -> float:
    """Return the percent accuracy on `testing`. Rows of `training` choose the tokenizer and C."""
    trials = []
    for tokenizer in tokenizers:
        rows = _fetch_tokens(context, tokenizer, "training")
        fitted, validation = train_test_split(rows, test_size=VALIDATION_FRACTION, random_state=0)
        accuracies = _compute_accuracies(fitted, validation, C_VALUES)
        trials += [(each, tokenizer, c) for each, c in zip(accuracies, C_VALUES, strict=True)]
    _, tokenizer, c = max(trials, key=lambda trial: trial[0])
    training, testing = (_fetch_tokens(context, tokenizer, t) for t in ("training", "testing"))
    return 100 * _compute_accuracies(training, testing, [c])[0]
