"""The accuracy and the cost of the margin layer."""

import json
import random
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from ..harness.context import Context
from ..harness.database import (
    build_batch_statement,
    build_call,
    build_classify_statement,
    load_table,
    load_unlabelled,
    train_model,
)
from ..harness.results import Part, Row, format_ratio
from ..harness.timing import NO_WORKERS, Cost, measure_costs, measure_statement
from ..harness.workloads import TEXT_CORPORA, WORKLOADS, Workload, select_workloads
from ..resources.memory import QUERY_CALL, measure_memory
from ..resources.memory import measure_training as measure_large_training
from ..throughput.tables import measure_table
from ..throughput.training import measure_training
from .linear_svm import measure_svm_accuracy
from .metrics import measure_accuracy, measure_calibration_error, measure_micro_f1, prepare_splits

TUNE_CALL = "bayes.tune('default', %s, refine => true)"
DROP_REFINEMENT = "SELECT bayes.drop_refinement('default')"
ADULT = Workload("adult", {"fields": WORKLOADS["adult_rows"].fields})


def list_distinct_chains(tokenizers: list[Any]) -> list[Any]:
    """Return the distinct values of the setting `tokenizer`, without their shares."""
    chains = [
        [
            {"type": spec} if isinstance(spec, str) else {k: spec[k] for k in spec if k != "share"}
            for spec in (tokenizer if isinstance(tokenizer, list) else [tokenizer])
        ]
        for tokenizer in tokenizers
    ]
    return list({json.dumps(chain, sort_keys=True): chain for chain in chains}.values())


def measure_tuned_refinement(context: Context, workload: Workload) -> Iterator[Row]:
    """Test accuracy after `tune(refine => true)`, and of LinearSVC tuned over the same tokens."""
    prepare_splits(context, workload)
    tokenizers = context.execute(
        f"SELECT jsonb_agg(tokenizer) FROM {TUNE_CALL}", workload.training_query
    )
    yield {
        "After `tune(refine => true)`, %": measure_accuracy(context),
        "Tuned LinearSVC, %": measure_svm_accuracy(context, list_distinct_chains(tokenizers)),
        "Calibration error, points": measure_calibration_error(context),
    }


def measure_refinement(context: Context, workload: Workload) -> Iterator[Row]:
    """Test accuracy of the default model before and after `refine`, and the bias of `evaluate`."""
    prepare_splits(context, workload)
    default_accuracy = measure_accuracy(context)
    context.execute(build_call("refine", workload))
    accuracy = measure_accuracy(context)
    estimate = context.execute(f"SELECT accuracy FROM ({build_call('evaluate', workload)}) AS e")
    yield {
        "Default, %": default_accuracy,
        "After `refine`, %": accuracy,
        "Calibration error, points": measure_calibration_error(context),
        "`evaluate` minus test accuracy, points": 100 * estimate - accuracy,
    }


def measure_refined_model_type(context: Context, workload: Workload) -> Iterator[Row]:
    """Accuracy on whole rows of adult, and micro-F1 of `tags` on reuters, with the layer."""
    measure = (
        partial(measure_micro_f1, context, min_tags=1)
        if workload.is_multilabel
        else partial(measure_accuracy, context, workload.doc_expression)
    )
    prepare_splits(context, workload)
    default_value = measure()
    context.execute(build_call("refine", workload))
    refined_value = measure()
    context.execute(f"SELECT FROM {TUNE_CALL}", workload.training_query)
    yield {
        "Metric": "Micro-F1, `min_tags => 1`" if workload.is_multilabel else "Accuracy",
        "Default, %": default_value,
        "After `refine`, %": refined_value,
        "After `tune(refine => true)`, %": measure(),
    }


def measure_later_training(context: Context, workload: Workload) -> Iterator[Row]:
    """Test accuracy after refining on half the rows, or without a label, and training the rest."""
    prepare_splits(context, workload)
    row = {"Counts alone, %": measure_accuracy(context)}
    examples = workload.sample_split(context, "train")
    random.Random(0).shuffle(examples)
    labels = sorted({label for _, label in examples})
    splits = {"Refined on half, %": len(examples) // 2}
    if len(labels) > 2:
        splits["Refined without a label, %"] = sum(label != labels[0] for _, label in examples)
    for heading, first_count in splits.items():
        train_model(context, workload, examples[:first_count])
        context.execute(build_call("refine", workload))
        load_table(context, "training", workload, examples[first_count:])
        context.execute(build_call("train_from", workload))
        row[heading] = measure_accuracy(context)
        examples.sort(key=lambda example: example[1] == labels[0])
    yield row


def measure_refinement_cost(context: Context, workload: Workload) -> Iterator[Row]:
    """The time of `refine` against `train_from`, and that of scoring with the layer and without."""
    train_model(context, workload, workload.sample_split(context, "train"))
    load_unlabelled(context, workload)
    training, refining = measure_costs(
        context.repeat_count,
        partial(measure_training, context, workload),
        partial(measure_statement, context, build_call("refine", workload)),
    )
    context.execute(build_call("refine", workload))
    plain = replace(context, database="postgres").create_database("plain", context.database)
    plain.execute(DROP_REFINEMENT)
    row: dict[str, str | float] = {
        "`train_from`, s": training.seconds,
        "`refine`, s": refining.seconds,
        "`refine`, MB": refining.megabytes,
    }
    for function, statement in (
        ("classify", build_classify_statement(workload)),
        ("classify_from", build_batch_statement(workload)),
    ):
        refined_cost, plain_cost = measure_costs(
            context.repeat_count,
            *(partial(measure_table, each, statement, NO_WORKERS) for each in (context, plain)),
        )
        row[f"`{function}`, time with the layer"] = format_ratio(
            refined_cost.seconds, plain_cost.seconds
        )
    yield row


def measure_large_refinement(context: Context) -> Cost:
    measure_large_training(context)
    return measure_statement(context, QUERY_CALL.format("refine"))


TUNED_REFINEMENT = Part(measure_tuned_refinement, TEXT_CORPORA, has_mean_row=True)
REFINEMENT = Part(measure_refinement, TEXT_CORPORA, has_mean_row=True)
REFINED_MODEL_TYPES = Part(
    measure_refined_model_type, {"adult": ADULT} | select_workloads("reuters_tags")
)
LATER_TRAINING = Part(measure_later_training, TEXT_CORPORA, has_mean_row=True)
REFINEMENT_COST = Part(measure_refinement_cost, TEXT_CORPORA)
REFINEMENT_MEMORY = Part(measure_memory, {"refine": measure_large_refinement})
