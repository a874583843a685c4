"""Matrices as given: each entry kept to 2^-51 of the largest (specs/panels.md), for `fx2`."""
