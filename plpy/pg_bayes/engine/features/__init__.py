"""Turns a document into its scope and tokens."""
