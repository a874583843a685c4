"""When a Ritz vector is good enough. Every size here is an `lg`."""

import math
from dataclasses import dataclass
from itertools import pairwise

from fxsvd.exact.logarithm import BIT, lg, whole_bits
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.profiles.fx1.subspace.ritz import Ritz
from fxsvd.profiles.fx1.widths import LEAST_FINAL_WIDTH, width_for

MOST_CANCELLED = 4
TIE_BITS = 25
# Only an operator that is zero comes near this.
_LEAST_FLOOR = -400_000 * BIT


@dataclass(frozen=True)
class Judgement:
    values: list[int]
    """Every σ, raised to the size below which it does not matter."""
    floor: int
    """No tolerance is below this."""
    residuals: list[int]
    """For the k wanted vectors, ‖Mᵀ·u − σ·v‖, or the noise that could hide it."""
    excess: list[int]
    """Each of those over its tolerance."""
    trusted: list[bool]
    """Whether each vector's residual is more than the solver's and the operator's own noise."""
    full_bits: int
    """The least width at which the excess can be believed."""
    guards_sound: bool
    """False if noise could hide a value above σₖ among the guards."""
    guards_apart: bool
    """Whether the values would be right at these tolerances if the guards were left out."""
    converged: int
    crowd: int | None
    """The first vector of a cluster that fills the block, if only that cluster's own width is
    keeping it from converging."""


def bits_for_values(top: int) -> int:
    """The width that gives values up to this size to a small part of a unit, or to the contract."""
    return min(whole_bits(top) + FRACTION_BITS + 4, 51)


def judge(ritz: Ritz, k: int, scale: int, crowd_probed: bool) -> Judgement:
    sigma, exponent, n = ritz.sigma, ritz.exponent, ritz.vectors.length
    # Rounding a unit vector to the grid moves it by about this many units.
    rounding, top = lg(8 + math.isqrt(n)), lg(sigma[0], exponent)
    unseen = min(-(FRACTION_BITS + 4) * BIT - rounding, top - 28 * BIT)
    floor = max(top - 49 * BIT, scale - 52 * BIT, unseen, _LEAST_FLOOR)
    values = [max(lg(value, exponent), floor - 6 * BIT) for value in sigma]
    sizes = zip(ritz.residual_sizes, ritz.noise_sizes, values[:k], strict=False)
    residuals = [max(residual, noise) - value for residual, noise, value in sizes]
    trusted = [
        residual > max(noise + BIT, scale - 52 * BIT + min(value, floor))
        for residual, noise, value in zip(
            ritz.residual_sizes, ritz.noise_sizes, values, strict=False
        )
    ]

    loose = [max(value + rounding - 34 * BIT, floor) for value in values[:k]]
    crowd = next((j for j in range(k) if sigma[j] - sigma[-1] <= sigma[j] >> TIE_BITS), k)
    # σ is off by up to residual² / gap. A value just above a crowd shows as 1/√n of its lead.
    tight = [(values[j] + lg(sigma[j] - sigma[-1], exponent)) // 2 - 24 * BIT for j in range(crowd)]
    tight += (
        loose[crowd:]
        if crowd_probed
        else [v - TIE_BITS * BIT - lg(n) // 2 for v in values[crowd:k]]
    )
    tolerances = [max(min(pair), floor) for pair in zip(loose, tight, strict=True)]
    excess = [residual - limit for residual, limit in zip(residuals, tolerances, strict=True)]

    bits = max(whole_bits(max(top, scale) - min(tolerances)) + 3, LEAST_FINAL_WIDTH)
    if any(a - b <= a >> 16 for a, b in pairwise(sigma[: k + 1])):
        bits = max(bits, bits_for_values(top))  # rounding mixes close values in the first order
    full_bits = width_for(bits)
    guards_sound = all(
        noise <= values[k - 1] + max(lg(sigma[k - 1] - value, exponent) - 2 * BIT, tolerances[-1])
        for value, noise in zip(sigma[k:], ritz.noise_sizes[k:], strict=False)
    )
    allowed = max(-(FRACTION_BITS + 3) * BIT, top - 48 * BIT)  # the error in a value
    guards_apart = k < len(sigma) and all(
        2 * limit <= lg(value - sigma[k], exponent) + allowed
        for value, limit in zip(sigma, tolerances, strict=False)
    )
    believed = guards_sound and ritz.vectors.bits >= full_bits
    met = [
        believed and e <= 0 and c <= MOST_CANCELLED
        for e, c in zip(excess, ritz.cancelled, strict=False)
    ]
    stuck = believed and all(met[:crowd]) and max(excess) > 0
    stuck = stuck and all(residuals[j] <= loose[j] for j in range(crowd, k))
    return Judgement(
        values,
        floor,
        residuals,
        excess,
        trusted,
        full_bits,
        guards_sound,
        guards_apart,
        sum(met),
        crowd if stuck else None,
    )
