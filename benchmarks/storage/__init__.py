"""Benchmarks of compaction under single-row writes."""
