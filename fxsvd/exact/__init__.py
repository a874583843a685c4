"""Exact integer primitives, on two back ends that give the same integers."""
