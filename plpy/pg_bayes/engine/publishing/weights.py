"""The read operations behind `publish`. They compute every weight, so that SQL has only to add."""

from __future__ import annotations

from binascii import b2a_base64
from functools import lru_cache
from itertools import chain, repeat
from math import e, isclose, log
from struct import Struct, pack
from typing import TYPE_CHECKING

from ..algorithms.base import ScalarMath
from ..errors import validate_condition
from ..maintenance.page_ranges import read_page_range
from ..scoring.formula import compute_term_frequency
from ..scoring.platt import parse_sigmoids
from ..storage.digests import compute_digest
from ..storage.pages import SHARED_SCOPE
from ..storage.token_format import FIELD_PRESENCE_SUFFIX, get_token_prefix
from . import lookup_tables, reading

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..cache.cached_model import CachedModel
    from ..scoring.formula import TokenTerms

    Row = dict[str, Any]

_INT2_TYPE, _FLOAT8_TYPE = 21, 701
_WEIGHT_COLUMN_COUNT = 8
# SQL adds a term for every label faster than it adds this fraction of them by index.
_MIN_DENSE_FRACTION = 0.65


def describe_published_model(model: CachedModel) -> Row:
    """Return the model's row of `bayes._published_models`, and the lookup `tables` that it uses."""
    settings = model.settings
    reading.validate_publishable(settings)
    repeat_factors = [0.0, 1.0, 0.0] if settings.algorithm.counts_repeats else None
    if settings.tfidf:
        once = compute_term_frequency(ScalarMath, 1)
        repeat_factors = [once, 0.0, compute_term_frequency(ScalarMath, e) - once]
    return {
        **reading.describe_reading(settings),
        "multilabel": settings.multilabel,
        "repeat_factors": repeat_factors,
        # Any refit of the model changes these, which shows that it needs publishing again.
        "shared_scope": list_published_scopes(model, [SHARED_SCOPE], 0),
    }


def list_lookup_rows(_model: CachedModel, model_id: int, **table: Any) -> list[Row]:
    return lookup_tables.list_table_rows(**table)


def _fit_power_law(get_factor: Callable[[int], float]) -> list[float]:
    """Return the factor for no known token, and the coefficient and exponent for their number."""
    coefficient = get_factor(1)
    exponent = log(get_factor(4) / coefficient) / log(4)
    validate_condition(
        isclose(get_factor(1000), coefficient * 1000**exponent),
        "the model cannot be published: its scores are no power of the number of known tokens",
        "Rebuild it with another algorithm.",
    )
    return [get_factor(0), coefficient, exponent]


def list_published_scopes(model: CachedModel, scopes: list[str], model_id: int) -> list[Row]:
    """Return the rows of `bayes._published_scopes`."""
    model.require_scopes(scopes)
    rows = []
    for scope in scopes:
        scorer = model.get_scope_scorer(scope)
        formula, sigmoids = scorer.formula, None
        if model.settings.multilabel:
            sigmoids = [parse_sigmoids(model.settings.calibration)[c] for c in formula.labels]
        rows.append(
            {
                "model_id": model_id,
                "name": scope,
                "id": compute_digest(scope, []),
                "labels": formula.labels,
                "base_scores": formula.base_scores,
                "empty_scores": formula.empty_scores,
                "label_terms": formula.label_terms,
                "log_priors": formula.log_priors,
                "normalizer": _fit_power_law(scorer.algorithm.get_length_normalizer),
                "inverse_temperature": _fit_power_law(scorer.get_inverse_temperature),
                "sigmoids": sigmoids,
            }
        )
    return rows


@lru_cache(maxsize=200)
def _build_terms_packer(size: int) -> Callable[[TokenTerms], bytes]:
    """Return a function that formats the last four columns of a token with `size` cell terms."""
    pack_columns = Struct(f">idid6i{'ih' * size}6i{'id' * size}").pack
    labels_header = 20 + 6 * size, 1, 0, _INT2_TYPE, size, 1
    terms_header = 20 + 12 * size, 1, 0, _FLOAT8_TYPE, size, 1

    def pack_terms(terms: TokenTerms) -> bytes:
        weight, shared, labels, cell_terms = terms
        return pack_columns(
            *(8, weight, 8, shared, *labels_header),
            *chain.from_iterable(zip(repeat(2), [label + 1 for label in labels])),
            *terms_header,
            *chain.from_iterable(zip(repeat(8), cell_terms)),
        )

    return pack_terms


def list_published_weights(model: CachedModel, scope: str, range_index: int, model_id: int) -> str:
    """Return a page range's rows of `bayes._published_weights`, as binary COPY data in base64."""
    formula, is_punctuation = (
        model.get_scope_scorer(scope).formula,
        model.settings.reader.is_punctuation,
    )
    counts_by_token = read_page_range(formula.counts, range_index)
    model.require_tokens(formula.counts, counts_by_token, 0)
    key_prefixes = {
        prefix: chr(index).encode()
        for index, prefix in enumerate(
            reading.list_prefixes(model.settings), reading.FIRST_KEY_PREFIX
        )
    }
    first_columns = pack(">hiiiq", _WEIGHT_COLUMN_COUNT, 4, model_id, 8, compute_digest(scope, []))
    pack_flag_and_length, parts = Struct(">i?i").pack, []
    for token, counts in counts_by_token.items():
        if not token.endswith(FIELD_PRESENCE_SUFFIX):
            prefix, terms = get_token_prefix(token), formula.compute_terms(token, counts, 1)
            if len(terms[2]) > _MIN_DENSE_FRACTION * len(formula.labels):
                terms = 0.0, 0.0, list(range(len(formula.labels))), formula.expand_terms(terms)
            key = key_prefixes[prefix] + token[len(prefix) :]
            flag = pack_flag_and_length(1, is_punctuation and is_punctuation(token), len(key))
            parts += [first_columns, flag, key, _build_terms_packer(len(terms[2]))(terms)]
    return b2a_base64(b"".join(parts), newline=False).decode()
