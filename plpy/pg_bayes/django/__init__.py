"""Django support: migration operations, query expressions, and fields for stored predictions."""

from .expressions import Classify, Probability
from .fields import (
    PredictedForeignKey,
    PredictedLabelField,
    PredictedProbabilityField,
    PredictionFieldMixin,
)
from .operations import Attach, CreateModel, Install, get_bayes

__all__ = [
    "Attach",
    "Classify",
    "CreateModel",
    "Install",
    "PredictedForeignKey",
    "PredictedLabelField",
    "PredictedProbabilityField",
    "PredictionFieldMixin",
    "Probability",
    "get_bayes",
]
