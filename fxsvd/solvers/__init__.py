"""The algorithms, each written once above the back ends and the ways to store a matrix."""
