"""The interface of an algorithm: its capabilities, formula, tuning grid and JavaScript.

Formulas are elementwise. With `ScalarMath` they take floats and serve the row path. With `numpy`
they take arrays, and serve the batch path and leave-one-out. So they use no `if` on a value.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typing import Any, ClassVar

    from ..storage.vocabulary_stats import VocabularyStats

    # A float, or a NumPy array of them.
    Value = Any


class ScalarMath:
    """The NumPy functions that formulas may use, for floats."""

    log, log1p, sqrt, maximum = math.log, math.log1p, math.sqrt, max

    @staticmethod
    def where(condition: bool, if_true: float, if_false: float) -> float:
        return if_true if condition else if_false


class ModelTotals:
    """Sums over all labels. `vocabulary_size` is 0 unless the algorithm needs it."""

    def __init__(
        self,
        label_count: int,
        vocabulary_size: Value,
        token_count_sum: Value,
        document_length_sum: Value,
    ) -> None:
        self.label_count = label_count
        self.vocabulary_size = vocabulary_size
        self.token_count_sum = token_count_sum
        self.document_length_sum = document_length_sum


class LabelTotals:
    """One label's sums. The last two describe a token's field, for algorithms with FieldStats."""

    def __init__(
        self,
        documents: Value,
        token_count_sum: Value,
        field_documents: Value = 0.0,
        field_value_count: Value = 0,
    ) -> None:
        self.documents = documents
        self.token_count_sum = token_count_sum
        self.field_documents = field_documents
        self.field_value_count = field_value_count


class Algorithm:
    """A label's score is its base score plus a term for each known token of the document.

    A token's term has three parts: the label term, which depends only on the label; the shared
    term, which depends only on the token; and the cell term, which depends on the token's count
    under the label. `math` is ScalarMath or numpy.
    """

    default_alpha = 1.0
    uses_prior = True
    # The factor on the log prior.
    prior_weight = 1.0
    # Whether each occurrence of a token counts. TF-IDF applies only then.
    counts_repeats = True
    # The exact vocabulary size costs page reads while deltas are pending.
    needs_vocabulary_size = True
    # Whether the model must have fields. Only such an algorithm may go unsmoothed.
    needs_fields = False
    # Whether the cell term is 0 for a count of 0, so that only stored counts need evaluating.
    is_sparse = True
    # Whether `compute_absent_term` applies to every token of the vocabulary.
    scores_absent_tokens = False
    # The sums over the vocabulary that each scope's header keeps, if any.
    stats_class: ClassVar[type[VocabularyStats] | None] = None
    # The settings that `tune` starts from, where they are valid for the model.
    tuning_grid: ClassVar[list[dict[str, Any]]] = [{"alpha": 1.0}, {"alpha": 0.1}]

    # For `explain_formula`: the body of `likelihood(model, token, c)`, a token's term for column
    # c; the members of `model` that it reads; the functions that it calls besides `sum`; and the
    # expression for the inverse temperature, given `known`.
    javascript_term = ""
    javascript_totals: tuple[str, ...] = ("mass", "vocabulary")
    javascript_functions: tuple[str, ...] = ()
    javascript_inverse_temperature = "1"

    def __init__(self, math: Any, alpha: Value, totals: ModelTotals) -> None:
        self.math = math
        self.alpha = alpha
        self.totals = totals

    @classmethod
    def get_one_vs_rest_class(cls) -> type[Algorithm]:
        """Return the class that scores a multi-label model that was trained with this one."""
        return cls

    @staticmethod
    def compute_token_increment(token_count: int, scaled_weight: int) -> int:
        """Return what training adds to the scaled count of each of a document's tokens."""
        return scaled_weight

    def compute_label_term(self, label: LabelTotals) -> Value:
        return 0.0

    def get_label_parameters(self, label: LabelTotals) -> tuple[Value, ...]:
        """Return the arguments that `compute_cell_values` takes after the count."""
        return ()

    def compute_cell_values(self, count: Value, *parameters: Value) -> tuple[Value, ...]:
        """Return the value for `compute_cell_term`, then the summands for `summarize_token`.

        Each summand is 0 for a count of 0.
        """
        raise NotImplementedError

    def summarize_token(self, *sums: Value) -> Value:
        """Return the token's summary, from each summand's sum over the labels."""
        return 0.0

    def compute_shared_term(self, summary: Value) -> Value:
        return 0.0

    def compute_cell_term(self, value: Value, summary: Value) -> Value:
        return value

    def compute_log_odds_term(
        self, count: Value, rest_count: Value, label: tuple[Value, ...], rest: tuple[Value, ...]
    ) -> Value:
        """Return the cell term of a multi-label model: that of a label less that of its rest.

        `label` and `rest` are results of `get_label_parameters`.
        """
        positive = self.compute_cell_values(count, *label)[0]
        return positive - self.compute_cell_values(rest_count, *rest)[0]

    def compute_absent_term(self, count: Value, documents: Value) -> Value:
        """Return what a token of the vocabulary adds to the base score of a label."""
        return 0.0

    def get_length_normalizer(self, known_count: Value) -> Value:
        """Return the factor on the sum of the terms of `known_count` known tokens."""
        return 1.0

    def get_inverse_temperature(self, known_count: Value) -> Value:
        """Return the factor on the scores before the softmax."""
        return 1.0
