"""A grid of runs: expand it, run it here or on Ray, and sum it up over seeds.

`spec` reads a study's file, `cells` expands it, `execution` runs it, and `output` reports on it.
"""
