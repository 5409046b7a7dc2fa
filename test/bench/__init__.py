"""Benchmarks; docs/performance.md has the method."""
