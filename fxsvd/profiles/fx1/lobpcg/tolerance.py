"""The residual that each Ritz pair must reach. Every size here is an `lg`."""

import math

from fxsvd.exact.logarithm import BIT, lg
from fxsvd.numbers.field import FRACTION_BITS


def tolerances(
    values: list[int], exponent: int, last_residual: int, norm: int, n: int, tol: int | None
) -> list[int]:
    rounding = lg(8 + math.isqrt(n))
    allowed = max(-(FRACTION_BITS + 3) * BIT, norm - 48 * BIT)  # the error in a value
    loosest = norm + rounding - 34 * BIT
    if tol is not None:
        # Far below the rounding of the result, going on would change nothing.
        return [max(lg(tol, -FRACTION_BITS - 1), loosest - 3 * BIT)] * len(values)
    floor = max(min(allowed + BIT - rounding, loosest), norm - 52 * BIT)
    limits = []
    for value in values:
        # A value is off by up to residual² / gap, and the last one may yet fall by its residual.
        gap = lg(values[-1] - value, exponent)
        for_value = (gap + allowed) // 2 + BIT - rounding if gap > last_residual + BIT else floor
        limits.append(max(min(loosest, for_value), floor))
    return limits
