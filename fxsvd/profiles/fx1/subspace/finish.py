"""From right singular vectors at working precision to triples on the grid."""

import math

import numpy as np

from fxsvd.exact.block import Block
from fxsvd.exact.logarithm import BIT
from fxsvd.exact.types import Ints
from fxsvd.exact.weights import scaled
from fxsvd.numbers.field import FRACTION_BITS, LIMIT
from fxsvd.numbers.messages import range_error
from fxsvd.operators.base import Operator
from fxsvd.operators.grid import MOVE_BITS, on_grid
from fxsvd.profiles.fx1.orthonormal import normalized, orthonormalized
from fxsvd.profiles.fx1.subspace.tolerance import Judgement, bits_for_values
from fxsvd.profiles.fx1.widths import FOUR_LIMBS, width_for
from fxsvd.solvers.direct.svd import GridTriples
from fxsvd.solvers.start import StartVectors

# Nearer the floor than this, a vector's tolerance is too loose to keep its image orthogonal.
CLEAR_OF_FLOOR = 20 * BIT


def triples(matrix: Operator, right: Block, verdict: Judgement, start: StartVectors) -> GridTriples:
    """The triples in the order of the Ritz values, with no sign rule."""
    top, last = verdict.values[0], verdict.values[len(right) - 1]
    matrix.check_cancellation(top)
    bits = width_for(max(verdict.full_bits, right.bits, bits_for_values(top)))
    if not (converged := verdict.converged == len(right)):
        right, _ = orthonormalized(right.rounded(bits), start)
    # Converged images are orthogonal already, unless a wide spread magnifies the roundings of v or
    # of the operator's own steps.
    spread = max(top, matrix.noise) - last
    spare = (min(right.bits, FOUR_LIMBS) - FRACTION_BITS) * BIT
    clean = spread < spare and last > verdict.floor + CLEAR_OF_FLOOR
    left = matrix.applied(right, bits)
    left, lengths = normalized(left) if converged and clean else orthonormalized(left, start)
    sigma = _values(lengths, right)
    (u, u_moved), (v, v_moved) = on_grid(left), on_grid(right)
    # Rounding one vector by δ adds at most σ₁·δ to one residual and σ·δ to the other.
    largest, bounds = int(sigma.max()), []
    for value, a, b, size in zip(sigma.tolist(), u_moved, v_moved, verdict.residuals, strict=True):
        rounding = largest * max(a, b) + value * min(a, b) >> FRACTION_BITS + MOVE_BITS
        bounds.append(min(rounding + _units(size) + 2, LIMIT))
    return GridTriples(u, sigma, v, np.array(bounds))


def _units(size: int) -> int:
    """A size given as its `lg`, in whole units. It is never a whole unit too small."""
    whole, fraction = divmod(size + BIT // 64, BIT)
    # 1 + f is at least 2^f, and `BIT + fraction` is 1 + f in units.
    return scaled(BIT + fraction, whole)


def _values(lengths: Block, right: Block) -> Ints:
    """The length of M·v that is new beside the earlier vectors, over that of v, in units."""
    exponents = (lengths.exponents - right.exponents + FRACTION_BITS + 1).tolist()
    rows = zip(lengths.ints[:, 0].tolist(), right.squares(), exponents, strict=True)
    values = [math.isqrt(scaled(a * a, 2 * e) // square) + 1 >> 1 for a, square, e in rows]
    if max(values) > LIMIT:
        excess = (max(values) // (LIMIT + 1)).bit_length()
        raise range_error("the largest singular value", f"multiply the matrix by 2**-{excess}")
    return np.array(values)
