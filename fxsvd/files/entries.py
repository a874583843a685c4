"""A matrix as a reader found it, and the forms that the profiles take of it."""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxOverflowError, FxPrecisionError, FxValueError
from fxsvd.exact.panel_interface import PANEL_BITS
from fxsvd.exact.types import Ints
from fxsvd.files.labels import Labels
from fxsvd.files.limits import check_shape
from fxsvd.files.options import Note
from fxsvd.numbers.convert import fitting_scale, scaled_from
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.numbers.gather import map_entries
from fxsvd.numbers.reals import exact_ratio, scale_for
from fxsvd.numbers.sparse_operand import sort_by_place
from fxsvd.operators.base import Operator
from fxsvd.operators.build import as_kept, as_operator
from fxsvd.operators.constructors import sparse
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.given import GivenDense, GivenMatrix, Pattern, keep_dense
from fxsvd.operators.kept.matrix import KeptMatrix
from fxsvd.operators.sparse import SparseMatrix
from fxsvd.operators.streamed import StreamedMatrix


@dataclass(frozen=True)
class Entries:
    """Dense `values`, or sparse ones at `places` (rows, columns). Each means value·2^exponent."""

    shape: tuple[int, ...]
    values: NDArray[Any]
    places: tuple[Ints, Ints] | None = None
    exponent: int = 0
    labels: Labels = field(default_factory=Labels)
    is_saved: bool = False
    """Whether `save` stored them, so that they come back as they were given."""

    def __post_init__(self) -> None:
        check_shape(self.shape, self.values.size)

    @staticmethod
    def of(matrix: DenseMatrix | SparseMatrix) -> "Entries":
        if isinstance(matrix, DenseMatrix):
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

    @cached_property
    def repeats(self) -> int:
        """How many entries have the place of an earlier one."""
        if self.places is None:
            return 0
        rows, columns = self.places
        places = np.sort(rows * self.shape[1] + columns)  # `check_shape` bounds both sides
        return int(np.count_nonzero(places[1:] == places[:-1]))

    def fitting_scale(self) -> int:
        """The scale that keeps the most bits while every singular value surely fits."""
        # Summing g entries multiplies the norm by at most √g.
        return fitting_scale(self.values) - self.exponent - (self.repeats.bit_length() + 1) // 2

    def scaled(self, scale: int, note: Note) -> "FileMatrix":
        """The matrix times 2^scale, with no value rounded."""
        if not (finite := np.isfinite(self.values)).all():
            raise not_finite(self._entry(finite.argmin()))
        if self.repeats:
            note(f"added up entries that share a row and column ({self.repeats} repeated)")
        return FileMatrix(self, scale)

    def kept(self, scale: int, hashed: bool) -> KeptMatrix:
        """The matrix times 2^scale, which changes nothing but the exponent."""
        if self.places is None:
            return keep_dense(self.values, scale + self.exponent, hashed)
        (rows, columns), (m, n) = self.places, self.shape
        places, values = sort_by_place(rows * n + columns, self.values)
        return Pattern.of((m, n), places).keep(values, scale + self.exponent)

    def on_grid(self, scale: int) -> DenseMatrix | SparseMatrix:
        """The matrix times 2^scale. Entries that share a place are summed, then rounded."""
        values = times_power_of_two(self.values, scale + self.exponent, summed=self.repeats > 0)
        try:
            if self.places is None:
                return DenseMatrix(scaled_from(values, refuse_loss=True))
            matrix = as_operator(sparse(values, *self.places, (self.shape[0], self.shape[1])))
            assert isinstance(matrix, SparseMatrix)
            return matrix
        except FxOverflowError:
            largest = self._entry(magnitudes(self.values).argmax())
            what = f"{largest}, or a sum of repeated entries," if self.repeats else largest
            raise too_large(what, scale, self.fitting_scale()) from None
        except FxPrecisionError:
            raise too_small(scale, self.fitting_scale()) from None

    def _entry(self, index: np.intp) -> str:
        row, column = (
            np.unravel_index(index, self.shape)
            if self.places is None
            else (axis[index] for axis in self.places)
        )
        return described((int(row), int(column)), self.values.flat[index], self.exponent)


class FileMatrix(GivenMatrix):
    """A file's matrix times 2^scale. What the grid cannot hold is refused in the file's terms."""

    def __init__(self, found: Entries, scale: int) -> None:
        self._found, self._scale, self.shape = found, scale, (found.shape[0], found.shape[1])
        self.is_saved = found.is_saved

    def plain(self) -> Operator:
        """The same matrix as its values alone would give it, unless they are to be scaled."""
        found = self._found
        if self._scale or found.exponent:
            return self
        if found.places is None:
            return GivenDense(found.values)
        return sparse(found.values, *found.places, self.shape)

    @property
    def all_sparse(self) -> bool:
        return self._found.places is not None

    def keep(self, hashed: bool = False) -> KeptMatrix:
        return self._found.kept(self._scale, hashed)

    def round(self) -> DenseMatrix | SparseMatrix:
        return self._found.on_grid(self._scale)


def fitting_scale_of(matrix: Operator) -> int:
    """`Entries.fitting_scale` for a matrix that has been read, in whichever form."""
    if isinstance(matrix, StreamedMatrix):
        return scale_for(matrix.mask.bit_length() - FRACTION_BITS, matrix.stored_entries)
    if isinstance(matrix, DenseMatrix | SparseMatrix):
        return Entries.of(matrix).fitting_scale()
    kept = as_kept(matrix)
    assert isinstance(kept, KeptMatrix)
    return scale_for(kept.exponent + PANEL_BITS, kept.nonzeros)


def magnitudes(values: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.abs(values.astype(np.float64)))


def described(place: tuple[int, int], value: Any, exponent: int) -> str:
    shown = value * 2.0**exponent if exponent else value
    return f"the entry {shown} in row {place[0] + 1}, column {place[1] + 1}"


def not_finite(entry: str) -> FxValueError:
    return FxValueError(f"{entry} is not finite; replace it")


def too_large(what: str, scale: int, fitting: int) -> FxOverflowError:
    return FxOverflowError(
        f"{what}{_times(scale)} is outside the range of about ±2^31; "
        f"pass --scale={fitting} to multiply the matrix by that power of two"
    )


def too_small(scale: int, fitting: int) -> FxPrecisionError:
    return FxPrecisionError(
        f"the matrix{_times(scale)} is too small for the grid of 2^-32: rounding would "
        f"lose over 1% of its norm; pass --scale={fitting}"
    )


def _times(scale: int) -> str:
    return f" times 2^{scale}" if scale else ""


def times_power_of_two(values: NDArray[Any], shift: int, *, summed: bool) -> NDArray[Any]:
    """values·2^shift, in floats where they round as the exact values would, else in fractions.

    An entry that is `summed` matters at any size: huge ones can cancel, and tiny ones break ties.
    """
    if shift == 0 or not values.any():
        return values
    floats = values.astype(np.float64)
    sizes = np.abs(floats[floats != 0]) if summed else np.array([-floats.min(), floats.max()])
    high = int(np.frexp(sizes.max())[1])
    low = int(np.frexp(sizes.min())[1]) if summed else high
    # The clip bites only where the matrix overflows, or vanishes, either way.
    shift = min(max(shift, -high - 96), 192 - low)
    held = values.dtype.kind == "f" or high <= 53
    limits = np.finfo(floats.dtype)
    if held and limits.minexp < low + shift and high + shift < limits.maxexp:
        return np.asarray(np.ldexp(floats, shift, out=floats))
    factor = Fraction(2) ** shift
    exact = map_entries(lambda value: Fraction(*exact_ratio(value)) * factor, values)
    return np.array(exact, object).reshape(values.shape)
