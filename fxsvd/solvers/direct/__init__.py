"""Direct factorizations of small dense matrices, in 60-bit fixed point (specs/direct.md)."""
