"""Prediction quality of categorical, multi-label and scoped models."""

from collections.abc import Iterator
from functools import partial
from statistics import fmean

from sklearn.metrics import roc_auc_score

from ..baselines.scikit_learn import fit_baseline
from ..harness.context import Context
from ..harness.database import build_call, reset_model
from ..harness.results import Row, build_part
from ..harness.workloads import WORKLOADS, Workload
from .metrics import (
    compute_accuracy,
    compute_micro_f1,
    measure_accuracy,
    measure_micro_f1,
    prepare_splits,
)

MOVIE_FIELDS = {"movie_id": "category", "title": "text", "genres": "text"}


def build_row(metric: str, value: float, baseline_name: str, baseline_value: float) -> Row:
    return {
        "Metric": metric,
        "pg_bayes": value,
        "Baseline": baseline_name,
        "Baseline's value": baseline_value,
    }


def measure_categorical(context: Context) -> Iterator[Row]:
    """Accuracy on whole rows of adult."""
    workload = WORKLOADS["adult_rows"]
    examples = prepare_splits(context, workload)
    docs = [[doc[name] for name in workload.fields] for doc, _ in examples]
    labels, _ = fit_baseline(context, workload, workload.settings).predict(docs)
    accuracy = measure_accuracy(context, workload.doc_expression)
    yield build_row("Accuracy, %", accuracy, "CategoricalNB", compute_accuracy(labels, examples))


def measure_multilabel(context: Context, is_tuned: bool) -> Iterator[Row]:
    """Micro-F1 of `tags` on reuters. The tuned model uses `min_tags => 1`."""
    workload = WORKLOADS["reuters_tags"]
    docs, expected = zip(*prepare_splits(context, workload), strict=True)
    if is_tuned:
        context.execute(build_call("tune", workload))
    score = measure_micro_f1(context, min_tags=int(is_tuned))
    (baseline_tags,) = fit_baseline(context, workload, {}).predict(docs)
    baseline_score = compute_micro_f1(expected, baseline_tags)
    yield build_row("Micro-F1, %", score, "One-vs-rest MultinomialNB", baseline_score)


def measure_scope(context: Context) -> Iterator[Row]:
    """Mean AUC per user on movielens, with and without a scope for each user."""
    scoped = Workload("movielens", {"fields": MOVIE_FIELDS | {"user_id": "scope"}})
    prepare_splits(context, scoped)

    def measure_mean_auc() -> float:
        with context.connect() as connection:
            users = connection.execute(
                """SELECT array_agg(label = 'liked'),
                          array_agg(bayes.probability('default', t, 'liked'))
                   FROM testing AS t GROUP BY user_id HAVING count(DISTINCT label) = 2"""
            )
            return fmean(roc_auc_score(*user) for user in users)

    scoped_auc = measure_mean_auc()
    reset_model(context, {"fields": MOVIE_FIELDS})
    context.execute(build_call("train_from", scoped))
    yield build_row("Mean AUC per user", scoped_auc, "No scope", measure_mean_auc())


MODEL_TYPES = build_part(
    "Prediction quality of categorical, multi-label and scoped models.",
    adult_rows=measure_categorical,
    reuters_tags=partial(measure_multilabel, is_tuned=False),
    reuters_tuned=partial(measure_multilabel, is_tuned=True),
    movielens_scope=measure_scope,
)
