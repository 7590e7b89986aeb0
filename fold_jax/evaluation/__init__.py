"""Benchmark protocols, and the filters and splits that keep them honest."""
