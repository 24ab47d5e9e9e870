"""Benchmarks. Each is a module, run from the root of a checkout with `python -m`."""
