"""The Goldilocks field, and the two forms of a number in it.

A value x is the *scaled* integer x·2^32, which is at most LIMIT in magnitude. Its *residue* is that
integer mod P. Arithmetic runs on scaled integers; residues are for interchange.
"""

import numpy as np
from numpy.typing import NDArray

from fxsvd.exact.types import Ints

P = 2**64 - 2**32 + 1
LIMIT = (P - 1) // 2
FRACTION_BITS = 32
ONE = 1 << FRACTION_BITS

# 2^64 − P: what an int64 read as a uint64 exceeds a negative number's residue by.
_GAP = 2**64 - P


def to_residues(scaled: Ints) -> NDArray[np.uint64]:
    """The residues of scaled integers that are in range."""
    return np.asarray(scaled - ((scaled >> 63) & _GAP)).view(np.uint64)


def from_residues(residues: NDArray[np.uint64]) -> Ints:
    """The scaled integers of residues that are known to be below P."""
    gaps = (residues > LIMIT) * np.uint64(_GAP)
    return np.asarray(residues + gaps).view(np.int64)


def out_of_range(scaled: Ints) -> NDArray[np.bool_]:
    """Which entries are not scaled integers."""
    return (scaled > LIMIT) | (scaled < -LIMIT)
