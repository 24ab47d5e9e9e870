"""Curves and heat maps: the only place that knows the plotting library."""
