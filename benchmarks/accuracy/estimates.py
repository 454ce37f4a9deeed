"""How well `evaluate`, `calibrate` and `suspects` predict what a test split shows."""

import random
from collections.abc import Iterator
from statistics import fmean

from ..harness.context import Context
from ..harness.database import build_call, train_model
from ..harness.results import Part, Row
from ..harness.workloads import TEXT_CORPORA, Workload
from .metrics import measure_accuracy, measure_calibration_error, prepare_splits

CORRUPTED_FRACTION = 0.05


def measure_suspects_precision(context: Context, workload: Workload) -> float:
    """Corrupt some labels at random, and return the percentage of as many suspects that were."""
    examples, rng = workload.sample_split(context, "train"), random.Random(0)
    labels = sorted({label for _, label in examples})
    corrupted = set(rng.sample(range(len(examples)), round(CORRUPTED_FRACTION * len(examples))))
    for index in sorted(corrupted):
        doc, label = examples[index]
        examples[index] = doc, rng.choice([other for other in labels if other != label])
    train_model(context, workload, examples)
    suspect_ids = context.execute(
        """SELECT array_agg(id::integer)
           FROM bayes.suspects('default', 'SELECT body, label, id FROM training', %s)""",
        len(corrupted),
    )
    return 100 * fmean(suspect_id in corrupted for suspect_id in suspect_ids)


def measure_estimates(context: Context, workload: Workload) -> Iterator[Row]:
    """The bias of `evaluate`, the calibration error, and the precision of `suspects`."""
    prepare_splits(context, workload)
    estimate = context.execute(f"SELECT accuracy FROM ({build_call('evaluate', workload)}) AS e")
    bias = 100 * estimate - measure_accuracy(context)
    uncalibrated_error = measure_calibration_error(context)
    context.execute(build_call("calibrate", workload))
    yield {
        "`evaluate` minus test accuracy, points": bias,
        "Calibration error, points": uncalibrated_error,
        "After `calibrate`, points": measure_calibration_error(context),
        "Precision of `suspects`, %": measure_suspects_precision(context, workload),
    }


ESTIMATES = Part(measure_estimates, TEXT_CORPORA, has_mean_row=True)
