"""Accuracy on the text corpora, with default and with tuned settings."""

from collections.abc import Iterator
from dataclasses import replace

from ..baselines.scikit_learn import fit_baseline
from ..harness.context import Context
from ..harness.database import build_call, cache_tuned_settings
from ..harness.results import Part, Row
from ..harness.timing import measure_statement
from ..harness.workloads import TEXT_CORPORA, Workload
from .metrics import compute_accuracy, measure_accuracy, measure_calibration_error, prepare_splits


def measure_default_accuracy(context: Context, workload: Workload) -> Iterator[Row]:
    """Test accuracy of scikit-learn, the default model, and the model with word pairs."""
    examples = prepare_splits(context, workload)
    labels, _ = fit_baseline(context, workload, {}).predict([doc for doc, _ in examples])
    default_accuracy = measure_accuracy(context)
    prepare_splits(context, replace(workload, settings={"tokenizer": ["words", "pairs"]}))
    yield {
        "scikit-learn, %": compute_accuracy(labels, examples),
        "Default, %": default_accuracy,
        "Words + pairs, %": measure_accuracy(context),
    }


def measure_tuned_accuracy(context: Context, workload: Workload) -> Iterator[Row]:
    """Test accuracy after `tune` on the training split, and the time and memory of `tune`."""
    prepare_splits(context, workload)
    cost = measure_statement(context, build_call("tune", workload))
    if context.scale >= 1:
        cache_tuned_settings(context, workload)
    yield {
        "After `tune`, %": measure_accuracy(context),
        "Calibration error, points": measure_calibration_error(context),
        "`tune`, s": cost.seconds,
        "`tune`, MB": cost.megabytes,
    }


ACCURACY = Part(measure_default_accuracy, TEXT_CORPORA, has_mean_row=True)
TUNED_ACCURACY = Part(measure_tuned_accuracy, TEXT_CORPORA, has_mean_row=True)
