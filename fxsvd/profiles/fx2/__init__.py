"""The `fx2` SVD: block Lanczos with locking, on the matrix as given (specs/fx2.md)."""
