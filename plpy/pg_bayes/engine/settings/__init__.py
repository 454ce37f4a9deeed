"""A model's settings: their definitions, validation, and parsed form."""
