"""Measurements over HTTP against a real `kith serve`. docs/benchmarks.md has the methods and the results."""
