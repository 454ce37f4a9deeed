"""Finds the best label from approximate evidence, which is faster to sum than the exact kind.

Rounding moves a score by at most two steps for each token. If the margin is no larger than that
error bound, the result is None and the exact scorer decides, so the label is always the same.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .evidence import Evidence

if TYPE_CHECKING:
    from collections.abc import Callable

    from .formula import TokenTerms
    from .scorer import Scorer

STEPS_PER_UNIT = 8192.0
# One digit of a Python integer.
FIELD_BITS = 30
FIELD_MASK = (1 << FIELD_BITS) - 1
# The search doubles a field, which must stay below its top bit.
MAX_STEPS = 1 << (FIELD_BITS - 3)


def _get_evidence(scorer: Scorer, pack: Callable[[TokenTerms], int]) -> Callable[[object], int]:
    if __name__ not in scorer.derived:
        scorer.derived[__name__] = Evidence(scorer.formula, pack, scorer.add_memory_usage)
    evidence: Evidence = scorer.derived[__name__]
    return evidence.__getitem__


def build_binary_argmax(scorer: Scorer) -> Callable[[list[bytes]], str | None]:
    """With two labels, a token's evidence is the margin of the first."""
    formula, get_keys, (first, second) = scorer.formula, scorer.get_keys, scorer.labels

    def pack_terms(terms: TokenTerms) -> int:
        totals = formula.expand_terms(terms)
        return round((totals[0] - totals[1]) * STEPS_PER_UNIT)

    get_evidence = _get_evidence(scorer, pack_terms)
    base = round((formula.base_scores[0] - formula.base_scores[1]) * STEPS_PER_UNIT)

    def find_best_label(tokens: list[bytes]) -> str | None:
        margin = sum(map(get_evidence, get_keys(tokens) if get_keys else tokens), base)
        if margin == base or abs(margin) <= len(tokens):
            return None
        return first if margin > 0 else second

    return find_best_label


def build_multiclass_argmax(scorer: Scorer) -> Callable[[list[bytes]], str | None]:
    """A bit field for each label holds its score deficit, and a last field bounds them all."""
    formula, get_keys, labels = scorer.formula, scorer.get_keys, scorer.labels
    width = FIELD_BITS * len(labels)
    ones = ((1 << width) - 1) // FIELD_MASK
    top_bits, all_fields, limit = ones << (FIELD_BITS - 1), ones + (1 << width), MAX_STEPS << width

    def pack_deficits(scores: list[float]) -> int:
        best = max(scores)
        deficits = [round((best - score) * STEPS_PER_UNIT) for score in scores]
        return sum([value << FIELD_BITS * i for i, value in enumerate([*deficits, max(deficits)])])

    base, label_deficits = pack_deficits(formula.base_scores), pack_deficits(formula.label_terms)

    def pack_terms(terms: TokenTerms) -> int:
        weight, _, indices, cell_terms = terms
        if not (formula.is_sparse and cell_terms) or (label_deficits and weight != 1):
            return pack_deficits(formula.expand_terms(terms))
        steps = [round(term * STEPS_PER_UNIT) for term in cell_terms]
        deficits = label_deficits + max(0, *steps) * all_fields
        if formula.layer:
            # A negative term raises the bound on the deficits.
            deficits -= min(0, *steps) << width
        for index, step in zip(indices, steps):
            deficits -= step << FIELD_BITS * index
        return deficits

    get_evidence = _get_evidence(scorer, pack_terms)

    def find_best_label(tokens: list[bytes]) -> str | None:
        keys = get_keys(tokens) if get_keys else tokens
        total = sum(map(get_evidence, keys), base)
        if base < total < limit:
            # Bisect for a threshold that only one field is below. One addition tests all fields.
            complement, error_bound = top_bits - total + limit, 2 * len(keys) + 2
            low, high = 0, 2 * (total & FIELD_MASK) + 2 * error_bound
            while high - low > error_bound:
                threshold = (low + high) >> 1
                below = (complement + ones * threshold) & top_bits
                if not below:
                    low = threshold
                elif (
                    below & (below - 1)
                    or (complement + ones * (threshold + error_bound)) & top_bits != below
                ):
                    high = threshold
                else:
                    return labels[below.bit_length() // FIELD_BITS - 1]
        return None

    return find_best_label
