"""Benchmarks; docs/reference/performance.md has the method."""
