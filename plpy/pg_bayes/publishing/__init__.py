"""Serves models from a database that has no engine: `publish`, `unpublish` and `sync`."""
