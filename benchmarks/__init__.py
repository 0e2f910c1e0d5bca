"""Benchmarks. Run ``python -m benchmarks --help``."""
