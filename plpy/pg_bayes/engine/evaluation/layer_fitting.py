"""Fits the margin layer, by dual coordinate descent on the squared hinge loss."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..arrays import count_runs, expand_ranges, np
from ..scoring.array_formula import group_tokens
from ..scoring.array_layer import QualityFormula
from ..scoring.margin_layer import COUNTS_WEIGHT
from ..storage.count_arrays import CountArrays
from ..storage.pages import LAYER_SCALE

if TYPE_CHECKING:
    from ..arrays import Array
    from ..cache.jobs import Job
    from ..features.batch_reader import TokenBatch
    from ..scoring.array_formula import ArrayFormula

    # A document's dual coefficients, by label index.
    Coefficients = dict[int, float]

REGULARIZATION = 0.1
# The squared value of the intercept's feature, for one label and for several.
INTERCEPT_SCALE, MULTILABEL_INTERCEPT_SCALE = 0.1, 0.01
MAX_COMPETITORS, EPOCH_COUNT = 3, 5
# The most weights that the fit holds densely. The rarest tokens are left out beyond that.
_MAX_DENSE_WEIGHTS = 1 << 25


def _solve_single_label(scores: Array, labels: list[int], squared_norm: float) -> Coefficients:
    """`scores` are the layer's without this document, and are overwritten."""
    label, ratio = labels[0], 1 + REGULARIZATION / squared_norm
    offset, scores[label] = 1 - scores.item(label), -np.inf
    violations: Coefficients = {}
    threshold = total = 0.0
    while len(violations) < MAX_COMPETITORS:
        competitor = int(scores.argmax())
        violation = scores.item(competitor) + offset
        if violation <= threshold:
            break
        violations[competitor], scores[competitor] = violation, -np.inf
        total += violation
        threshold = total * ratio / (1 + len(violations) * ratio)
    coefficients = {c: (threshold - value) / squared_norm for c, value in violations.items()}
    if coefficients:
        coefficients[label] = -sum(coefficients.values())
    return coefficients


def _solve_multilabel(scores: Array, labels: list[int], squared_norm: float) -> Coefficients:
    coefficients, denominator = {}, squared_norm + REGULARIZATION
    for label in labels:
        if scores.item(label) < 1:
            coefficients[label] = (1 - scores.item(label)) / denominator
        scores[label] = 0.0
    for _ in range(MAX_COMPETITORS):
        competitor = int(scores.argmax())
        if scores.item(competitor) <= 0:
            break
        coefficients[competitor], scores[competitor] = -scores.item(competitor) / denominator, 0.0
    return coefficients


def fit_layer(
    formula: ArrayFormula, batch: TokenBatch, label_sets: list[list[int]]
) -> Job[tuple[CountArrays, Array]]:
    """Return the weights and the intercepts. `label_sets` has each document's label indices."""
    arrays, label_count, multilabel = (
        formula.arrays,
        formula.label_count,
        formula.settings.multilabel,
    )
    rows, token_ids, _ = group_tokens(*formula.find_known_tokens(batch))
    distinct_ids, tokens = np.unique(token_ids, return_inverse=True)
    scales = 1 / np.sqrt(np.maximum(np.bincount(rows, minlength=batch.size), 1))
    # The model's own counts would leak the labels of the validation rows into the fit.
    memberships = [dict.fromkeys(labels, 1.0) for labels in label_sets]
    keys, counts = yield from _sum_coefficients(memberships, rows, tokens, scales, label_count)
    qualities = QualityFormula(formula).compute_qualities(
        keys // label_count, keys % label_count, counts, len(distinct_ids)
    )
    qualities *= formula.shares[arrays.prefix_ids[distinct_ids]]
    features = qualities[tokens] * scales[rows]
    # The intercept is the weight of a token that every document has. A single-label score is
    # normalized as a whole, intercept included.
    intercept_scales = np.ones(batch.size) if multilabel else scales
    intercept_features = intercept_scales * (
        MULTILABEL_INTERCEPT_SCALE if multilabel else INTERCEPT_SCALE
    )
    intercept_norms = intercept_features * intercept_scales
    norms = np.bincount(rows, features, batch.size) * scales + intercept_norms
    yield None

    # A token of one document affects no other, so only shared tokens need working memory.
    frequencies = np.bincount(tokens, minlength=len(distinct_ids))
    shared = np.flatnonzero(frequencies > 1)
    shared = shared[
        np.argsort(-frequencies[shared], kind="stable")[: _MAX_DENSE_WEIGHTS // label_count]
    ]
    dense_rows = np.full(len(distinct_ids), -1)
    dense_rows[shared] = np.arange(len(shared))
    is_shared = dense_rows[tokens] >= 0
    shared_norms = np.bincount(rows, features * is_shared, batch.size) * scales + intercept_norms
    ends = np.cumsum(np.bincount(rows[is_shared], minlength=batch.size))[:-1]
    documents = list(
        zip(
            np.split(dense_rows[tokens[is_shared]], ends),
            np.split(features[is_shared].astype(np.float32), ends),
            scales.tolist(),
            norms.tolist(),
            shared_norms.tolist(),
            intercept_scales.tolist(),
            intercept_features.tolist(),
        )
    )
    weights, intercepts = np.zeros((len(shared), label_count), np.float32), np.zeros(label_count)
    weight_columns, solve = (
        list(weights.T),
        _solve_multilabel if multilabel else _solve_single_label,
    )
    coefficients: list[Coefficients] = [{} for _ in documents]
    has_token = np.bincount(rows, minlength=batch.size) > 0
    usable = np.flatnonzero(multilabel | has_token & np.array(list(map(bool, label_sets)), bool))
    rng = np.random.RandomState(0)
    for step, row in enumerate(
        np.concatenate([rng.permutation(usable) for _ in range(EPOCH_COUNT)]).tolist()
    ):
        dense, values, scale, norm, shared_norm, intercept_scale, intercept_feature = documents[row]
        previous = coefficients[row]
        scores = values.dot(weights.take(dense, 0)) + intercept_scale * intercepts
        for label, coefficient in previous.items():
            scores[label] -= shared_norm * coefficient
        current = coefficients[row] = solve(scores, label_sets[row], norm)
        for label in previous.keys() | current.keys():
            change = current.get(label, 0.0) - previous.get(label, 0.0)
            weight_columns[label][dense] += change * scale
            intercepts[label] += change * intercept_feature
        if step % 256 == 0:
            yield None
    del weights, weight_columns, documents
    cells = yield from _sum_coefficients(coefficients, rows, tokens, scales, label_count)
    # In the units of the counts' base scores.
    intercepts /= 1 if multilabel else COUNTS_WEIGHT
    return _build_weights(formula, distinct_ids, qualities, *cells), intercepts


def _sum_coefficients(
    coefficients: list[Coefficients], rows: Array, tokens: Array, scales: Array, label_count: int
) -> Job[tuple[Array, Array]]:
    """Return the sorted keys `token * label_count + label` of the weights, and their values."""
    owners = np.repeat(np.arange(len(coefficients)), list(map(len, coefficients)))
    labels = np.array([label for each in coefficients for label in each], np.int64)
    values = np.array([value for each in coefficients for value in each.values()]) * scales[owners]
    lengths = np.bincount(rows, minlength=len(coefficients))
    starts, keys, sums = np.cumsum(lengths) - lengths, [], []
    # One label at a time, which bounds the memory.
    for label in range(label_count):
        selected = np.flatnonzero(labels == label)
        documents = owners[selected]
        pairs = expand_ranges(starts[documents], lengths[documents])
        label_tokens, inverse = np.unique(tokens[pairs], return_inverse=True)
        keys.append(label_tokens * label_count + label)
        sums.append(np.bincount(inverse, np.repeat(values[selected], lengths[documents])))
        yield None
    order = np.argsort(np.concatenate(keys))
    return np.concatenate(keys)[order], np.concatenate(sums)[order]


def _build_weights(
    formula: ArrayFormula, token_ids: Array, qualities: Array, keys: Array, values: Array
) -> CountArrays:
    """Retain as many weights as the model has counts: those with the largest effect."""
    arrays, label_count = formula.arrays, formula.label_count
    values = np.rint(values * LAYER_SCALE)
    effects = abs(values) * qualities[keys // label_count]
    retained = np.sort(np.argsort(-effects, kind="stable")[: len(arrays.counts)])
    retained = retained[effects[retained] > 0]
    tokens, columns = np.divmod(keys[retained], label_count)
    starts, sizes = count_runs(tokens)
    hashes, cells = arrays.hashes[token_ids[tokens[starts]]], (sizes, columns, values[retained])
    return CountArrays(arrays.labels, np.zeros((3, label_count)), hashes, cells, [b""], sizes * 0)
