"""All eigenpairs of kept matrices. Only the values depend on the exponent."""

import numpy as np

from fxsvd.errors import FxError, FxOverflowError
from fxsvd.exact.kernel import kernel
from fxsvd.exact.logarithm import NOTHING
from fxsvd.exact.types import Cells, Ints
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.numbers.messages import located, position
from fxsvd.profiles.fx2.values import SAFE_UNITS, check_kept, too_large
from fxsvd.solvers.direct.arithmetic import fits_range, rescale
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
    units, index = np.empty_like(values), -1
    while (index := _round_rows(values, exponents, index + 1, units)) < len(values):
        norm, exponent = int(np.abs(values[index]).max()), int(exponents[index])
        try:
            if not fits_range(norm, exponent + FRACTION_BITS):
                raise too_large("an eigenvalue", norm << exponent + FRACTION_BITS)
            check_norm(norm, exponent, noise)
        except FxError as error:
            raise located(error, position(index, outer)) from None
    return units


@kernel
def _round_rows(values: Cells, exponents: Cells, start: int, units: Cells) -> int:
    """Round the ascending rows from `start` on. It stops at one that overflows or may be lost."""
    count, order = values.shape
    for i in range(start, count):
        norm, shift = max(-values[i, 0], values[i, order - 1]), exponents[i] + FRACTION_BITS
        shift = min(shift, VALUE_BITS)
        if not fits_range(norm, shift):
            return i
        for j in range(order):
            size = rescale(abs(values[i, j]), -shift)
            units[i, j] = -size if values[i, j] < 0 else size
        if norm > 0 and rescale(norm, -shift) < SAFE_UNITS:
            return i
    return int(count)


def check_norm(norm: int, exponent: int, noise: int) -> None:
    """Refuse a norm of which the grid would lose over 1%, unless it may well be only noise."""
    check_kept(norm, norm, exponent, noise, NORM)
