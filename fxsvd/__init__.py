"""Bit-identical truncated SVD and symmetric eigensolvers in Goldilocks fixed point."""
