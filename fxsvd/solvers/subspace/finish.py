"""From right singular vectors at working precision to triples on the grid."""

import math

import numpy as np

from fxsvd.exact.block import Block, width_for
from fxsvd.exact.logarithm import BIT, lg
from fxsvd.exact.types import Ints
from fxsvd.numbers.field import FRACTION_BITS, LIMIT
from fxsvd.numbers.messages import range_error
from fxsvd.operators.base import Operator
from fxsvd.operators.composed import Composed, check_cancellation
from fxsvd.operators.grid import MOVE_BITS, on_grid
from fxsvd.solvers.direct.svd import GridTriples
from fxsvd.solvers.orthonormal import orthonormalized
from fxsvd.solvers.start import StartVectors
from fxsvd.solvers.subspace.iteration import Outcome
from fxsvd.solvers.subspace.tolerance import bits_for_values


def triples(matrix: Operator, outcome: Outcome, k: int, start: StartVectors) -> GridTriples:
    """The leading k triples, in the order of the Ritz values and with no sign rule."""
    ritz, verdict, _ = outcome
    top = lg(ritz.sigma[0], ritz.exponent)
    if isinstance(matrix, Composed):
        check_cancellation(matrix.scale, top)
    bits = width_for(max(verdict.full_bits, ritz.vectors.bits, bits_for_values(top)))
    right = ritz.vectors[:k].rounded(bits)
    if verdict.converged < k:
        right, _ = orthonormalized(right, start)
    left, lengths = orthonormalized(matrix.times(right, right.bits), start)
    sigma = _values(lengths, right)
    (u, u_moved), (v, v_moved) = on_grid(left), on_grid(right)
    # Rounding one vector by δ adds at most σ₁·δ to one residual and σ·δ to the other.
    moves = zip(sigma.tolist(), u_moved, v_moved, verdict.residuals, strict=True)
    largest = int(sigma.max())
    bounds = [
        ((largest * max(a, b) + value * min(a, b)) >> (FRACTION_BITS + MOVE_BITS))
        + _units(size)
        + 1
        for value, a, b, size in moves
    ]
    return GridTriples(u, sigma, v, np.array([min(bound, LIMIT) for bound in bounds]))


def _units(size: int) -> int:
    """A whole number of units that is no less than a size given as its `lg`."""
    whole, fraction = divmod(size + BIT // 64, BIT)
    # 1 + f is at least 2^f, and `BIT + fraction` is 1 + f in units.
    return ((BIT + fraction) << max(whole, 0) >> max(-whole, 0)) + 1


def _values(lengths: Block, right: Block) -> Ints:
    """The length of M·v that is new beside the earlier vectors, over that of v, in units."""
    exponents = (lengths.exponents - right.exponents + FRACTION_BITS + 1).tolist()
    values = []
    for pivot, square, e in zip(
        lengths.ints[:, 0].tolist(), right.squares(), exponents, strict=True
    ):
        twice = math.isqrt((pivot * pivot << max(2 * e, 0) >> max(-2 * e, 0)) // square)
        values.append(twice + 1 >> 1)
    if max(values) > LIMIT:
        excess = (max(values) // (LIMIT + 1)).bit_length()
        raise range_error("the largest singular value", f"multiply the matrix by 2**-{excess}")
    return np.array(values)
