"""Describes a model as tables, from which plain SQL can tokenize and score documents."""
