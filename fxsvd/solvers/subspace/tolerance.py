"""When a Ritz vector is good enough. Every size here is an `lg`."""

import math
from dataclasses import dataclass
from itertools import pairwise

from fxsvd.exact.block import width_for
from fxsvd.exact.logarithm import BIT, lg, whole_bits
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.operators.stored import EXACT_FROM
from fxsvd.solvers.subspace.ritz import Ritz

MOST_CANCELLED = 4
# Only an operator that is zero comes near this.
_LEAST_FLOOR = -400_000 * BIT


@dataclass(frozen=True)
class Judgement:
    values: list[int]
    """Every σ, raised to the size below which it does not matter."""
    residuals: list[int]
    """For the k wanted vectors, ‖Mᵀ·u − σ·v‖, or the noise that could hide it."""
    excess: list[int]
    """For the k wanted vectors, the residual over what it may be. Converged is at most 0."""
    full_bits: int
    """The least width at which that can be believed."""
    converged: int
    floor: int


def bits_for_values(top: int) -> int:
    """The width that gives values up to this size to a small part of a unit, or to the contract."""
    return min(whole_bits(top) + FRACTION_BITS + 4, 51)


def judge(ritz: Ritz, k: int, scale: int, accept_ties: bool) -> Judgement:
    sigma, exponent, n = ritz.sigma, ritz.exponent, ritz.vectors.length
    # Rounding a unit vector to the grid moves it by about this many units.
    rounding = lg(8 + math.isqrt(n))
    top = lg(sigma[0], exponent)
    unseen = min(-(FRACTION_BITS + 4) * BIT - rounding, top - 28 * BIT)
    floor = max(top - 49 * BIT, scale - 52 * BIT, unseen, _LEAST_FLOOR)
    values = [max(lg(value, exponent), floor - 6 * BIT) for value in sigma]
    tolerances = []
    for value, size in zip(sigma[:k], values, strict=False):
        tolerance = size + rounding - 34 * BIT
        if k == len(sigma) or value - sigma[k] > value >> 25:
            # σ is off by up to residual² / gap.
            gap = max(lg(value - sigma[-1], exponent), size - 24 * BIT)
            tolerance = min(tolerance, (size + gap) // 2 - 24 * BIT)
        elif not accept_ties:
            # A value just above a wide cluster shows as 1/√n of its lead over the cluster.
            tolerance = min(tolerance, size - 25 * BIT - lg(n) // 2)
        tolerances.append(max(tolerance, floor))
    sizes = zip(ritz.residual_sizes, ritz.noise_sizes, values[:k], strict=False)
    residuals = [max(residual, noise) - size for residual, noise, size in sizes]
    excess = [residual - limit for residual, limit in zip(residuals, tolerances, strict=True)]
    bits = max(whole_bits(max(top, scale) - min(tolerances)) + 3, EXACT_FROM)
    if any(a - b <= a >> 16 for a, b in pairwise(sigma[: k + 1])):
        bits = max(bits, bits_for_values(top))  # rounding mixes close values in the first order
    full_bits = width_for(bits)
    met = [
        e <= 0 and lost <= MOST_CANCELLED for e, lost in zip(excess, ritz.cancelled, strict=False)
    ]
    converged = sum(met) if ritz.vectors.bits >= full_bits else 0
    return Judgement(values, residuals, excess, full_bits, converged, floor)
