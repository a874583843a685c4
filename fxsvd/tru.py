"""The arithmetic of the Rust crate `tru` 0.1.0, so that code ported from it keeps its bits.

Unlike `Fx`, these functions wrap mod p without a word, as the crate does. Each takes whatever
`fxsvd.asarray` takes, and gives an `Fx` for a single number and an `FxArray` otherwise.
"""

from fxsvd.profiles.tru.functions import (
    add,
    div,
    dot,
    exp,
    ln,
    matvec,
    mul,
    neg,
    orthonormalize,
    sqrt,
    sub,
)

__all__ = [
    "add",
    "div",
    "dot",
    "exp",
    "ln",
    "matvec",
    "mul",
    "neg",
    "orthonormalize",
    "sqrt",
    "sub",
]
