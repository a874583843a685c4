"""The frozen rules of `tru-0.1`: the Rust crate's arithmetic and its SVD (specs/tru-0.1.md)."""
