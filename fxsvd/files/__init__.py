"""Matrices and results in files: readers of common formats, and the exact stored form."""
