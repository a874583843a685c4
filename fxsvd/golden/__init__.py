"""The golden vectors: reading, replaying and regenerating them (specs/vectors.md)."""
