"""Eigenspaces, weight equations, track templates and match decisions, using only NumPy and SciPy."""
