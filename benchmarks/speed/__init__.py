"""Ops and models beside their peer: `python -m benchmarks.speed --help`."""
