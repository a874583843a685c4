"""Checks of a claimed decomposition, in exact integers. Nothing here imports a solver."""
