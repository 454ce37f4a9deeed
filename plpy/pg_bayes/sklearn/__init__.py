"""A scikit-learn classifier that trains and predicts in PostgreSQL."""

from .classifier import BayesClassifier

__all__ = ["BayesClassifier"]
