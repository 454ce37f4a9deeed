"""The table of settings, and the parsed settings of one model."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..algorithms import ALGORITHMS, get_algorithm
from ..features.documents import DEFAULT_MAX_LENGTH, DocumentReader
from ..features.texts import TextReader
from ..features.tokenizers.chain import parse_chain

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..features.fields import ValueCache


class Setting:
    """One key of the column `bayes._models.settings`.

    `parse` converts the stored value, given as text, to the attribute of Settings. `validator`
    names the function in validation.py that checks a given value and returns the one to store.
    `is_inherited` takes the old and the new settings of a rebuild, and returns whether the old
    value still applies. A rebuild that is given the setting `reset_by` restores the default.
    """

    def __init__(
        self,
        default: object,
        parse: Callable[[str], object],
        validator: str,
        is_inherited: Callable[[dict[str, Any], dict[str, Any]], bool] = lambda _old, _new: True,
        reset_by: str = "",
    ) -> None:
        self.default = default
        self.parse = parse
        self.validator = validator
        self.is_inherited = is_inherited
        self.reset_by = reset_by


def _parse_boolean(text: str) -> bool:
    return text == "true"


# In order of validation: a setting may depend on those before it.
SETTINGS = {
    "algorithm": Setting(ALGORITHMS[0], get_algorithm, "validate_algorithm"),
    "multilabel": Setting(False, _parse_boolean, "validate_boolean"),
    "prior": Setting(
        "learned",
        str,
        "validate_prior",
        lambda _old, new: get_algorithm(new["algorithm"]).uses_prior,
    ),
    "fields": Setting(None, str, "validate_fields"),
    "tfidf": Setting(
        False,
        _parse_boolean,
        "validate_tfidf",
        lambda _old, new: get_algorithm(new["algorithm"]).counts_repeats,
    ),
    "alpha": Setting(
        None,
        float,
        "validate_alpha",
        lambda old, new: all(old[name] == new[name] for name in ("algorithm", "multilabel")),
    ),
    "tokenizer": Setting("words", str, "validate_tokenizer"),
    "format": Setting("text", str, "validate_format"),
    "max_length": Setting(DEFAULT_MAX_LENGTH, int, "validate_max_length"),
    # True for a model from 0.1: see FieldReader.
    "exact_fields": Setting(False, _parse_boolean, "validate_boolean", reset_by="fields"),
    # False after drop_label, until a rebuild: the model has no document frequencies for TF-IDF.
    "has_frequencies": Setting(True, _parse_boolean, "validate_boolean", lambda _old, _new: False),
    # Set by `refine` alone, as the counts then have a margin layer: see StoredLayer.
    "refinement": Setting(None, str, "validate_refinement", lambda _old, _new: False),
}


class Settings:
    """Parsed from `stored`: each setting, the weight scales and `calibration`, as text, by name."""

    algorithm: Any
    multilabel: bool
    prior: str
    fields: str | None
    tfidf: bool
    alpha: float
    tokenizer: str
    format: str
    max_length: int
    exact_fields: bool
    has_frequencies: bool
    refinement: str | None

    def __init__(self, stored: dict[str, str | None], value_cache: ValueCache) -> None:
        self.stored = stored
        self.value_cache = value_cache
        for name, setting in SETTINGS.items():
            text = stored.get(name)
            setattr(self, name, setting.default if text is None else setting.parse(text))
        # `algorithm` decides what training counts, and `scoring_algorithm` how that is scored.
        self.scoring_algorithm = (
            self.algorithm.get_one_vs_rest_class() if self.multilabel else self.algorithm
        )
        self.has_learned_prior = self.prior == "learned" and self.algorithm.uses_prior
        self.weight_scale = int(stored["weight_scale"] or 0)
        self.base_weight_scale = int(stored.get("base_weight_scale") or self.weight_scale)
        # A temperature, or for a multi-label model the JSON that platt.py parses.
        self.calibration = stored.get("calibration")
        self.temperature = 1.0 if self.multilabel else float(self.calibration or 1)
        self.chain = parse_chain(self.tokenizer)
        self.shares: list[float] = [spec.get("share", 1.0) for spec in self.chain]
        reader, fields = TextReader(self.chain, self.format, self.max_length), None
        # An algorithm that models each field's value would count a number's ranges as three values.
        self.has_number_ranges = not (self.exact_fields or self.algorithm.needs_fields)
        if self.fields:
            from ..features.fields import FieldReader

            fields = FieldReader(
                self.fields, reader, self.exact_fields, self.has_number_ranges, value_cache
            )
        self.reader = DocumentReader(reader, fields)
        self.scope_kind = fields.scope_kind if fields else ""
