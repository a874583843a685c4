"""All eigenpairs of kept matrices. Only the values depend on the exponent."""

import numpy as np

from fxsvd.errors import FxOverflowError, FxPrecisionError
from fxsvd.exact.logarithm import NOTHING, lg
from fxsvd.exact.types import Ints
from fxsvd.numbers.field import FRACTION_BITS, LIMIT
from fxsvd.numbers.messages import located, position, range_error
from fxsvd.operators.composed import WORKING_PRECISION
from fxsvd.operators.kept.values import times_power
from fxsvd.profiles.fx2.values import SAFE_UNITS, check_loss
from fxsvd.solvers.direct.symmetric import grid_eigenpairs

NORM = "the largest |eigenvalue|"
# A value has no more bits than this, so a longer shift would leave the same.
VALUE_BITS = 63


def kept_eigenpairs(
    ints: Ints, exponents: Ints, method: str, sign_rule: int, noise: int = NOTHING
) -> tuple[Ints, Ints]:
    """Values and vectors on the grid, for symmetric matrices (…, n, n) times 2^exponents.

    `noise` is that of the operator which they were laid out from.
    """
    outer, order = ints.shape[:-2], ints.shape[-1]
    stack, exponents = ints.reshape(-1, order, order), exponents.reshape(-1)
    try:
        values, vectors = grid_eigenpairs(stack, method, sign_rule)
    except FxOverflowError:
        # Only the largest order, with every entry at about 2^51, has a value of 2^63.
        (values, vectors), exponents = grid_eigenpairs(stack >> 1, method, sign_rule), exponents + 1
    units = _on_grid(values, exponents, outer, noise)
    return units.reshape(*outer, order), vectors.reshape(ints.shape)


def _on_grid(values: Ints, exponents: Ints, outer: tuple[int, ...], noise: int) -> Ints:
    """Each row of values times 2^exponent, in units with ties away from zero."""
    sizes, shifts = np.abs(values), exponents[:, None] + FRACTION_BITS
    up = np.minimum(np.maximum(shifts, 0), VALUE_BITS)
    if (beyond := sizes > LIMIT >> up).any():
        index = int(beyond.any(axis=1).argmax())
        excess = int(sizes[index].max()).bit_length() + int(shifts[index, 0]) - VALUE_BITS
        error = range_error("an eigenvalue", f"multiply the matrix by 2**-{excess}")
        raise located(error, position(index, outer))
    halves = sizes >> np.minimum(np.maximum(-shifts - 1, 0), VALUE_BITS)
    units = np.where(shifts < 0, (halves >> 1) + (halves & 1), sizes << up)
    for index in np.flatnonzero(units.max(axis=1) < SAFE_UNITS).tolist():
        norm, exponent = int(sizes[index].max()), int(exponents[index])
        try:
            check_norm(norm, exponent, noise)
        except FxPrecisionError as loss:
            raise located(loss, position(index, outer)) from None
    return np.where(values < 0, -units, units)


def check_norm(norm: int, exponent: int, noise: int) -> None:
    """Refuse a norm of which the grid would lose over 1%, unless it may well be only noise."""
    if norm and lg(norm, exponent) > noise - WORKING_PRECISION:
        size = times_power(norm, exponent)
        check_loss(size, size, NORM)
