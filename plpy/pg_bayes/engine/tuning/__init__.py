"""Searches for the settings that suit a sample of labelled rows."""
