"""The smallest eigenpairs of a symmetric operator, by LOBPCG (specs/lobpcg.md)."""
