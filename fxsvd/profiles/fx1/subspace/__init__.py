"""The `fx1` SVD: Chebyshev-filtered subspace iteration on G = MᵀM (specs/fx1.md)."""
