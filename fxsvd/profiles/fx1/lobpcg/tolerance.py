"""The residual that each Ritz pair must reach (specs/lobpcg.md). Every size here is an `lg`."""

from fxsvd.exact.logarithm import BIT, lg
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.profiles.fx1.contract import (
    EIGHTH,
    PRODUCT_PRECISION,
    RESIDUAL_SHARE,
    grain_of,
)
from fxsvd.profiles.fx1.lobpcg.rules import LobpcgRules


def tolerances(
    rules: LobpcgRules,
    values: list[int],
    exponent: int,
    last_residual: int,
    top: int,
    n: int,
    tol: int | None,
) -> list[int]:
    """One for each of the Ritz values, which ascend and are in multiples of 2^exponent.

    `top` is the size of the norm. `tol`, in units, takes the place of the contract.
    """
    grain, allowed = grain_of(n), rules.allowed(top)
    loosest = top + grain + RESIDUAL_SHARE
    if tol is not None:
        # Half of `tol` is left for rounding. Far below that rounding, going on changes nothing.
        return [max(lg(tol, -FRACTION_BITS - 1), loosest + EIGHTH)] * len(values)
    # With no gap to rely on, a value is only as right as its residual is small.
    floor = max(min(allowed + BIT - grain, loosest), top + PRODUCT_PRECISION)
    limits = []
    for value in values:
        # A value is off by up to residual² / gap, and the last one may yet fall by its residual.
        gap = lg(values[-1] - value, exponent)
        for_value = (gap + allowed) // 2 + BIT - grain if gap > last_residual + BIT else floor
        limits.append(max(min(loosest, for_value), floor))
    return limits
