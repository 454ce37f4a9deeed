"""Measures a model with each document's own training left out, and calibrates it."""
