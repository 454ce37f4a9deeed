"""Turns labelled documents into deltas."""
