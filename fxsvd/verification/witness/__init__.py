"""The checks as a relation over the Goldilocks field (specs/witness.md)."""
