"""The byte formats of pages and deltas, and exact arithmetic on counts."""
