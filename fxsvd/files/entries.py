"""A matrix as a reader found it, and its way onto the grid."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxOverflowError, FxPrecisionError, FxValueError
from fxsvd.exact.types import Ints
from fxsvd.files.limits import check_shape
from fxsvd.files.options import Note
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.convert import fitting_scale, scaled_from
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.operators.build import sparse
from fxsvd.operators.sparse import SparseMatrix


@dataclass(frozen=True)
class Entries:
    """Dense `values`, or sparse ones at `places` (rows, columns). Each means value·2^exponent."""

    shape: tuple[int, ...]
    values: NDArray[Any]
    places: tuple[Ints, Ints] | None = None
    exponent: int = 0

    def __post_init__(self) -> None:
        check_shape(self.shape, self.values.size)

    @staticmethod
    def of(matrix: FxArray | SparseMatrix) -> "Entries":
        if isinstance(matrix, FxArray):
            return Entries(matrix.shape, matrix.scaled, None, -FRACTION_BITS)
        rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        return Entries(matrix.shape, matrix.scaled, (rows, matrix.indices), -FRACTION_BITS)

    def mirrored(self, sign: int) -> "Entries":
        """These sparse entries, and `sign` times each one off the diagonal in its mirror place."""
        assert self.places is not None
        rows, columns = self.places
        off = rows != columns
        places = np.append(rows, columns[off]), np.append(columns, rows[off])
        return Entries(self.shape, np.append(self.values, sign * self.values[off]), places)

    def fitting_scale(self) -> int:
        """The scale that keeps the most bits while every singular value surely fits."""
        return fitting_scale(self.values) - self.exponent

    def on_grid(self, scale: int, note: Note) -> FxArray | SparseMatrix:
        """The matrix times 2^scale, rounded once."""
        values = FxArray.adopt(self._rounded(scale))
        if self.places is None:
            return values
        if repeats := _repeats(*self.places):
            note(f"added up entries that share a row and column ({repeats} repeated)")
        try:
            return sparse(values, *self.places, (self.shape[0], self.shape[1]))
        except FxOverflowError:
            raise self._too_large("a sum of repeated entries", scale) from None

    def _rounded(self, scale: int) -> Ints:
        if not (finite := np.isfinite(self.values)).all():
            raise FxValueError(f"{self._entry(finite.argmin())} is not finite; replace it")
        try:
            return scaled_from(_shifted(self.values, scale + self.exponent), refuse_loss=True)
        except FxOverflowError:
            largest = np.abs(self.values.astype(np.longdouble)).argmax()
            raise self._too_large(self._entry(largest), scale) from None
        except FxPrecisionError:
            raise FxPrecisionError(
                f"the matrix{_times(scale)} is too small for the grid of 2^-32: rounding would "
                f"lose over 1% of its norm; pass --scale={self.fitting_scale()}"
            ) from None

    def _too_large(self, what: str, scale: int) -> FxOverflowError:
        return FxOverflowError(
            f"{what}{_times(scale)} is outside the range of about ±2^31; "
            f"pass --scale={self.fitting_scale()} to multiply the matrix by that power of two"
        )

    def _entry(self, index: np.intp) -> str:
        row, column = (
            np.unravel_index(index, self.shape)
            if self.places is None
            else (axis[index] for axis in self.places)
        )
        value = self.values.flat[index]
        shown = value * 2.0**self.exponent if self.exponent else value
        return f"the entry {shown} in row {row + 1}, column {column + 1}"


def _times(scale: int) -> str:
    return f" times 2^{scale}" if scale else ""


def _shifted(values: NDArray[Any], shift: int) -> NDArray[Any]:
    """values·2^shift exactly: in floats where they hold it, and otherwise in fractions."""
    if shift == 0 or not values.any():
        return values
    # The clip bites only where every entry overflows, or vanishes, either way.
    peak = max(abs(np.longdouble(values.min())), abs(np.longdouble(values.max())))
    bits = int(np.frexp(peak)[1])
    shift = min(max(shift, -bits - 64), 64 - bits)
    if values.dtype.kind != "f" and bits > 53:
        return np.asarray(values.astype(object) * Fraction(2) ** shift)
    return np.asarray(np.ldexp(values.astype(np.promote_types(values.dtype, np.float64)), shift))


def _repeats(rows: Ints, columns: Ints) -> int:
    """How many entries have the place of an earlier one."""
    # `check_shape` keeps both sides below 2^32 for any matrix that fits in memory.
    places = np.sort(rows.astype(np.uint64) << np.uint64(32) | columns.astype(np.uint64))
    return int(np.count_nonzero(places[1:] == places[:-1]))
