"""Naive Bayes inside PostgreSQL."""

from .client import AsyncBayes, AsyncModel, Bayes, Model
from .errors import (
    AlreadyExists,
    BadArgument,
    NeverTrained,
    NotAllowed,
    NotFound,
    PastLimit,
    WrongState,
)

__all__ = [
    "AlreadyExists",
    "AsyncBayes",
    "AsyncModel",
    "BadArgument",
    "Bayes",
    "Model",
    "NeverTrained",
    "NotAllowed",
    "NotFound",
    "PastLimit",
    "WrongState",
]
