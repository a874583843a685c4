"""Compiled kernels on machine integers. Every module here but `backend` imports numba."""
