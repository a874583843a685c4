"""When a Ritz vector is good enough (specs/fx1.md, section 3). This alone makes a result right.

Every size here is an `lg`, so sizes multiply by adding, and halving one takes its square root.
"""

from dataclasses import dataclass
from itertools import pairwise

from fxsvd.exact.logarithm import BIT, lg, whole_bits
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.profiles.fx1.contract import (
    EIGHTH,
    PRODUCT_PRECISION,
    QUARTER,
    RESIDUAL_SHARE,
    SIXTEENTH,
    UNIT,
    WORKING_PRECISION,
    allowed_in_value,
    grain_of,
)
from fxsvd.profiles.fx1.subspace.ritz import Ritz
from fxsvd.profiles.fx1.widths import FOUR_LIMBS, LEAST_FINAL_WIDTH, width_for

# However small the matrix, its residuals fall to this part of σ₁, so its vectors mean something.
LEAST_RESOLUTION = -28 * BIT
# Only an operator that is zero comes near this floor.
LEAST_FLOOR = -400_000 * BIT
# Values below this part of the floor count as that large, since residuals are divided by them.
LEAST_VALUE = -6 * BIT
# A value is off by up to residual² / gap. A residual within this part of √(σ·gap) keeps that to a
# quarter of the contract's 2^-46·σ.
QUADRATIC_SHARE = (WORKING_PRECISION + QUARTER) // 2
# The contract allows more for a value within 2^-24 of the first one left out. Values count as tied
# one bit inside that.
TIE_BITS = 25
# Between values within 2^-16 of each other, rounding mixes the vectors in the first order.
CLOSE_BITS = 16
# The block's own roundings must lie this many bits below the least tolerance.
SPARE_BITS = 3
# Values are found to this many bits below a unit, before they are rounded to it.
SUBUNIT_BITS = 4
# A vector that lost more bits than this as it was formed is rougher than the block's width says.
MOST_LOST_BITS = 4


@dataclass(frozen=True)
class Judgement:
    """What the residuals say of one Rayleigh-Ritz step."""

    values: list[int]
    """Every σ, raised to the size below which it does not matter."""
    floor: int
    """No tolerance is below this."""
    residuals: list[int]
    """For the k wanted vectors, ‖Mᵀ·u − σ·v‖, or the rounding that could hide it."""
    excess: list[int]
    """Each of those over its tolerance."""
    trusted: list[bool]
    """Whether each vector's residual is more than the solver's and the operator's own roundings."""
    full_bits: int
    """The least width at which the excess can be believed."""
    guards_sound: bool
    """False if rounding could hide a value above σₖ among the guards."""
    guards_apart: bool
    """Whether the values would be right at these tolerances if the guards were left out."""
    converged: int
    """How many of the wanted vectors are met."""
    stuck_from: int | None
    """Where the tail cluster begins, if only its own width keeps the run from converging."""


def judge(ritz: Ritz, k: int, noise: int, probed: bool) -> Judgement:
    """Hold the k leading Ritz vectors to the contract.

    A vector is *met* when its residual is within its tolerance and that residual can be believed:
    the block is wide enough, the vector lost few bits, and no guard could hide a larger value.

    `noise` is the operator's. `probed` says that the tail cluster has been probed in this solve.
    """
    grain, top = grain_of(ritz.vectors.length), lg(ritz.sigma[0], ritz.exponent)
    floor = _floor(top, noise, grain)
    values = [max(lg(value, ritz.exponent), floor + LEAST_VALUE) for value in ritz.sigma]
    # The step gives the size of G·v − σ²·v, which is σ times that of Mᵀ·u − σ·v.
    residuals = [max(ritz.residual_sizes[j], ritz.rounding_sizes[j]) - values[j] for j in range(k)]

    # A vector has two tolerances: a loose one for its own error, and a tight one for its value's.
    tail = _tail_cluster(ritz.sigma, k)
    loose = [max(values[j] + grain + RESIDUAL_SHARE, floor) for j in range(k)]
    tight = [_tight_with_gap(ritz, values, j) for j in range(tail)]
    tight += [loose[j] if probed else _tight_in_cluster(ritz, values, j) for j in range(tail, k)]
    tolerances = [max(min(loose[j], tight[j]), floor) for j in range(k)]
    excess = [residuals[j] - tolerances[j] for j in range(k)]

    full_bits = _full_bits(ritz.sigma[: k + 1], top, noise, min(tolerances))
    sound = _guards_sound(ritz, values, tolerances)
    believed = sound and ritz.vectors.bits >= full_bits
    met = [believed and excess[j] <= 0 and ritz.lost[j] <= MOST_LOST_BITS for j in range(k)]
    only_tail_is_left = all(met[:tail]) and all(residuals[j] <= loose[j] for j in range(tail, k))
    return Judgement(
        values=values,
        floor=floor,
        residuals=residuals,
        excess=excess,
        trusted=_trusted(ritz, values, floor, noise),
        full_bits=full_bits,
        guards_sound=sound,
        guards_apart=_guards_apart(ritz, tolerances, top),
        converged=sum(met),
        stuck_from=tail if believed and only_tail_is_left and max(excess) > 0 else None,
    )


def bits_for_values(top: int) -> int:
    """The width that gives values up to this size to a small part of a unit, or to the contract."""
    return min(whole_bits(top) + FRACTION_BITS + SUBUNIT_BITS, FOUR_LIMBS)


def _floor(top: int, noise: int, grain: int) -> int:
    """The residual below which going on gains nothing."""
    within_contract = top + WORKING_PRECISION + EIGHTH
    beyond_products = noise + PRODUCT_PRECISION
    # The contract's bound on a vector has a term of e/16, which the grid could never show.
    unseen = min(UNIT + SIXTEENTH - grain, top + LEAST_RESOLUTION)
    return max(within_contract, beyond_products, unseen, LEAST_FLOOR)


def _tail_cluster(sigma: list[int], k: int) -> int:
    """The first wanted value that is tied with the block's last, or else k.

    From there on the block shows no gap, so the quadratic bound on a value does not hold.
    """
    return next((j for j in range(k) if sigma[j] - sigma[-1] <= sigma[j] >> TIE_BITS), k)


def _tight_with_gap(ritz: Ritz, values: list[int], j: int) -> int:
    """The residual that makes σⱼ right, given its gap to the block's last value."""
    gap = lg(ritz.sigma[j] - ritz.sigma[-1], ritz.exponent)
    return (values[j] + gap) // 2 + QUADRATIC_SHARE


def _tight_in_cluster(ritz: Ritz, values: list[int], j: int) -> int:
    """The residual that shows that no value stands clear above the tail cluster.

    A vector of a large cluster holds only about 1/√n of such a value's vector, and its residual
    only that part of the value's lead.
    """
    return values[j] - TIE_BITS * BIT - lg(ritz.vectors.length) // 2


def _full_bits(sigma: list[int], top: int, noise: int, least_tolerance: int) -> int:
    """The width whose roundings are too small to matter. `sigma` ends with the first guard's."""
    bits = max(whole_bits(max(top, noise) - least_tolerance) + SPARE_BITS, LEAST_FINAL_WIDTH)
    if any(larger - smaller <= larger >> CLOSE_BITS for larger, smaller in pairwise(sigma)):
        bits = max(bits, bits_for_values(top))
    return width_for(bits)


def _guards_sound(ritz: Ritz, values: list[int], tolerances: list[int]) -> bool:
    """Whether each guard's rounding is too small to bridge its gap to the last wanted value."""
    last = len(tolerances) - 1
    for j in range(last + 1, len(ritz.vectors)):
        gap = lg(ritz.sigma[last] - ritz.sigma[j], ritz.exponent)
        if ritz.rounding_sizes[j] - values[last] > max(gap + QUARTER, tolerances[last]):
            return False
    return True


def _guards_apart(ritz: Ritz, tolerances: list[int], top: int) -> bool:
    """Whether residual² / gap is allowed in each value, with the gap only to the first guard."""
    k = len(tolerances)
    return k < len(ritz.sigma) and all(
        2 * tolerances[j] - lg(ritz.sigma[j] - ritz.sigma[k], ritz.exponent)
        <= allowed_in_value(top)
        for j in range(k)
    )


def _trusted(ritz: Ritz, values: list[int], floor: int, noise: int) -> list[bool]:
    """Whether each residual is over twice the solver's rounding, and over the operator's."""
    sizes = zip(ritz.residual_sizes, ritz.rounding_sizes, values, strict=False)
    return [
        residual > max(rounding + BIT, noise + PRODUCT_PRECISION + min(value, floor))
        for residual, rounding, value in sizes
    ]
