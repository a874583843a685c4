"""Compiled kernels on machine integers. Importing any module here imports numba."""
