"""Matrices as the solvers see them: a shape and block products."""
