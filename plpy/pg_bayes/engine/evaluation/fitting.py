"""Fits the calibration under which the true labels are most likely."""

from __future__ import annotations

import json
from collections import defaultdict
from math import exp, log
from typing import TYPE_CHECKING

from ..arrays import np
from ..scoring.platt import DEFAULT_LABEL, IDENTITY_SIGMOID
from ..scoring.predictions import compute_sigmoids
from .metrics import Outcomes

if TYPE_CHECKING:
    from ..arrays import Array
    from ..cache.jobs import Job
    from ..scoring.predictions import Predictions

    # Predictions, and each document's true labels.
    LabeledPredictions = tuple[Predictions, list[list[str]]]

MIN_TEMPERATURE, MAX_TEMPERATURE, _BISECTION_COUNT = 1e-3, 1e5, 14
# A fit on this many documents gets half its weight, and the uncalibrated model the other half.
_HALF_WEIGHT_DOCUMENTS = 20
# Log-odds are binned in steps of this fraction of their size.
_BIN_WIDTH = 1 / 32


def _get_fit_weight(document_count: int) -> float:
    return document_count**2 / (document_count**2 + _HALF_WEIGHT_DOCUMENTS**2)


def fit_calibration(
    groups: list[LabeledPredictions], multilabel: bool, for_each_label: bool = True
) -> Job[str]:
    """Return the calibration as it is stored."""
    if multilabel:
        return (yield from _fit_sigmoids(groups, for_each_label))
    return repr((yield from _fit_temperature(groups)))


def _fit_temperature(groups: list[LabeledPredictions]) -> Job[float]:
    """The log loss is convex in the inverse temperature, so the sign of its slope is enough."""
    matrices, true_sum, runner_up_sum = [], 0.0, 0.0
    for predictions, true_labels in groups:
        if len(predictions.labels) < 2:
            continue
        indices = {label: index for index, label in enumerate(predictions.labels)}
        true_ids = np.array([indices.get(labels[0], -1) for labels in true_labels])
        logits = predictions.compute_logits(predictions.find_best()[1], 1.0)
        true_logits, runner_ups = (
            logits[np.arange(len(logits)), true_ids],
            np.partition(logits, -2)[:, -2],
        )
        is_usable = predictions.is_decided & (true_ids >= 0) & np.isfinite(true_logits + runner_ups)
        matrices.append(np.maximum(logits[is_usable], -1e100))
        true_sum += true_logits[is_usable].sum()
        runner_up_sum += runner_ups[is_usable].sum()
    widths = np.array([matrix.shape[1] for matrix in matrices for _ in matrix], np.int64)
    if not len(widths):
        return 1.0
    logits, starts = (
        np.concatenate([matrix.ravel() for matrix in matrices]),
        np.cumsum(widths) - widths,
    )
    # One more error than was observed, or perfect accuracy would drive the temperature to zero.
    label_smoothing = 1 / (len(widths) + 2)
    observed = (1 - label_smoothing) * true_sum + label_smoothing * runner_up_sum
    low, high = log(MIN_TEMPERATURE), log(MAX_TEMPERATURE)
    for _ in range(_BISECTION_COUNT):
        middle = (low + high) / 2
        exponents = logits * exp(-middle)
        odds = np.exp(np.maximum(exponents, -60.0)) * (exponents > -60.0)
        expected = (np.add.reduceat(odds * logits, starts) / np.add.reduceat(odds, starts)).sum()
        low, high = (middle, high) if expected > observed else (low, middle)
        yield None
    return float(f"{exp((low + high) / 2 * _get_fit_weight(len(widths))):.4g}")


def _fit_sigmoids(groups: list[LabeledPredictions], for_each_label: bool) -> Job[str]:
    """One sigmoid fits all labels. Each label's own departs from it as far as its data warrants."""
    columns: dict[str, list[tuple[Array, Array]]] = defaultdict(list)
    for predictions, true_labels in groups:
        is_true = Outcomes(predictions, true_labels, None, True).is_true
        columns[DEFAULT_LABEL].append((predictions.scores.ravel(), is_true.ravel()))
        for index, label in enumerate(predictions.labels if for_each_label else []):
            columns[label].append((predictions.scores[:, index], is_true[:, index]))
        yield None
    weight = _get_fit_weight(sum([len(true_labels) for _, true_labels in groups]))
    common = _fit_sigmoid(columns.pop(DEFAULT_LABEL), IDENTITY_SIGMOID, [0.1, 0.1], weight)
    sigmoids = {DEFAULT_LABEL: common}
    for label, samples in columns.items():
        sigmoids[label] = _fit_sigmoid(samples, common, [4 / common[0] ** 2, 1.0], weight)
        yield None
    return json.dumps(sigmoids, ensure_ascii=False)


def _fit_sigmoid(
    samples: list[tuple[Array, Array]], prior: list[float], l2_penalty: list[float], weight: float
) -> list[float]:
    """Logistic regression that is regularized towards `prior`, by Newton's method."""
    scores, is_true = map(np.concatenate, zip(*samples))
    is_finite = np.isfinite(scores)
    bins = np.rint(np.arcsinh(scores[is_finite]) / _BIN_WIDTH).astype(np.int64)
    first_bin = bins.min(initial=0)
    counts, positives = (
        np.bincount(bins - first_bin),
        np.bincount(bins - first_bin, is_true[is_finite]),
    )
    # One more error of each kind than was observed, so that no probability is 0 or 1.
    negatives = counts - positives
    targets = positives - positives / (positives.sum() + 2) + negatives / (negatives.sum() + 2)
    log_odds = np.sinh((np.arange(len(counts)) + first_bin) * _BIN_WIDTH)
    features, penalty = np.array([log_odds, np.ones(len(counts))]), np.array(l2_penalty)

    def compute_loss(parameters: Array) -> float:
        logits = parameters @ features
        data_loss = counts @ np.logaddexp(0.0, logits) - targets @ logits
        return float(data_loss + penalty @ (parameters - prior) ** 2 / 2)

    # From a flat sigmoid no probability is 0 or 1, where the method would stall.
    parameters = np.zeros(2)
    for _ in range(50):
        expected = compute_sigmoids(parameters[0], parameters[1], log_odds)
        gradient = features @ (counts * expected - targets) + penalty * (parameters - prior)
        hessian = features * (counts * expected * (1 - expected)) @ features.T + np.diag(penalty)
        step, loss = np.linalg.lstsq(hessian, gradient, rcond=None)[0], compute_loss(parameters)
        candidates = (parameters - step / 2**halvings for halvings in range(30))
        improved = next((each for each in candidates if compute_loss(each) < loss - 1e-7), None)
        if improved is None:
            break
        parameters = improved
    # More evidence for a label must never make it less likely.
    if parameters[0] <= 1e-9:
        return prior
    return [float(f"{value:.5g}") for value in weight * parameters + (1 - weight) * np.array(prior)]
