"""Matrices and blocks that are shared among the workers of a Dask cluster (docs/clusters.md).

A side of a given length is always cut at the same places, and each worker holds one *part* of it:
those rows of a matrix, and those entries of every vector. Tasks never change their inputs, so the
scheduler can repeat whichever it needs when a worker is lost.
"""
