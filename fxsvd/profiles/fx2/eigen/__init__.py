"""`eigsh`, and what `fx2` changes in `eigh` and `lobpcg`. Each has a page in specs/."""
