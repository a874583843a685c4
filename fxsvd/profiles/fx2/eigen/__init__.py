"""What `fx2` changes in `eigh` and `lobpcg` (specs/eigh.md and specs/lobpcg.md)."""
