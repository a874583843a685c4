"""The triples that have been found, and their way onto the grid (specs/fx2.md, section 6)."""

import math

import numpy as np

from fxsvd.exact.buffers import aligned_empty
from fxsvd.exact.kernel import kernel
from fxsvd.exact.panel import Panel, exact_squares
from fxsvd.exact.panel_interface import PANEL_LANES, Floats, padded
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints
from fxsvd.exact.weights import scaled
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.operators.grid import MOVE_BITS
from fxsvd.profiles.fx2.lanczos import unit_panel
from fxsvd.profiles.fx2.orthonormal import UNIT_BITS, Orthonormalizer, Projection
from fxsvd.profiles.fx2.products import PanelOperator
from fxsvd.solvers.start import StartVectors

# Rough nanoseconds to round one entry to the grid.
ROUND_COST = 0.7
# So many rows are rounded at a time, and stay in cache while their columns are picked.
ROUNDED_ROWS = 32
DROPPED_BITS = UNIT_BITS - FRACTION_BITS


class Locked:
    """Unit vectors on both sides, as bases. Each run's last panel may have lanes of zeros."""

    def __init__(self, shape: tuple[int, int], exponent: int) -> None:
        self._shape, self._exponent = shape, exponent
        self.left, self.right = (np.empty((0, padded(side), PANEL_LANES)) for side in shape)
        self.sigmas: list[int] = []
        """In multiples of 2^exponent, in the order that they were locked."""
        self.residuals: list[int] = []
        self.places: list[int] = []
        """Each triple's place among all the lanes."""

    def __len__(self) -> int:
        return len(self.sigmas)

    def add(
        self,
        right: Floats,
        squares: list[int],
        residuals: list[int],
        matrix: PanelOperator,
        start: StartVectors,
    ) -> None:
        """Lock a run's right vectors. Their images give the left vectors and the values."""
        done, count = len(self.left), len(residuals)
        self.right = _appended(self.right, len(right)) if done else right
        if done:
            self.right[done:] = right
        self.left = _appended(self.left, len(right))
        for index, first in enumerate(range(0, count, PANEL_LANES), done):
            lanes = min(PANEL_LANES, count - first)
            image = matrix.times(unit_panel(self.right[index]), fine=True)
            new_squares = self._add_left(image, lanes, index, start)
            self.sigmas += [
                math.isqrt(scaled(new, 2 * UNIT_BITS) // square)
                for new, square in zip(new_squares, squares[first:], strict=False)
            ]
            self.places += range(index * PANEL_LANES, index * PANEL_LANES + lanes)
        self.residuals += residuals

    def _add_left(self, image: Panel, lanes: int, index: int, start: StartVectors) -> list[int]:
        """Orthonormalize an image. Returns the square of what was new in each lane, in units."""
        whole, basis = exact_squares(image.squares), self.left[: index + 1]
        found = Orthonormalizer(basis[:0], basis, lanes, self._shape[0], start)
        projection = found.run(image)
        triangle, to_units = found.triangle.T.tolist(), 2 * (found.exponent - self._exponent)
        squares = []
        for lane, old in enumerate(
            _overlap_squares(projection, image.exponent - self._exponent)[:lanes]
        ):
            total = scaled(whole[lane], 2 * (image.exponent - self._exponent))
            old += scaled(sum(entry * entry for entry in triangle[lane][:lane]), to_units)
            # The exact square is better than the triangle's diagonal, unless most of it goes.
            mostly_new = 4 * old <= total
            squares.append(
                total - old if mostly_new else scaled(triangle[lane][lane] ** 2, to_units)
            )
        return squares


def _overlap_squares(projection: Projection, exponent: int) -> list[int]:
    """Each lane's sum of squared overlaps, for integers that stood for 2^exponent."""
    return [
        scaled(sum(overlap * overlap for overlap in lane), 2 * (exponent + 1 - place))
        for lane, place in zip(
            projection.overlaps.T.tolist(), projection.places.tolist(), strict=True
        )
    ]


def _appended(basis: Floats, panels: int) -> Floats:
    """The basis with room for more panels."""
    longer = aligned_empty(len(basis) + panels, *basis.shape[1:])
    longer[: len(basis)] = basis
    return longer


def on_grid(basis: Floats, length: int, places: list[int]) -> tuple[Ints, list[int]]:
    """The vectors at these places as columns, in units of the grid, with ties away from zero.

    With them comes a bound on how far each vector moved, in 2^-MOVE_BITS units.
    """
    out, chosen = np.empty((length, len(places)), np.int64), np.array(places)

    def task(start: int, stop: int) -> Ints:
        squares = np.zeros(len(basis) * PANEL_LANES, np.int64)
        _round(
            basis,
            chosen,
            start,
            stop,
            out,
            np.empty((ROUNDED_ROWS, len(squares)), np.int64),
            squares,
        )
        return squares

    parts = map_ranges(task, length, ROUND_COST * out.size)
    return out, [math.isqrt(square) + 1 for square in sum(parts[1:], parts[0])[chosen].tolist()]


@kernel
def _round(
    basis: Cells, places: Cells, start: int, stop: int, out: Cells, rows: Cells, squares: Cells
) -> None:
    """`rows` holds a few whole rows of the rounded basis, from which the columns are picked."""
    for first in range(start, stop, ROUNDED_ROWS):
        count = min(ROUNDED_ROWS, stop - first)
        for p in range(len(basis)):
            moves = squares[p * PANEL_LANES : (p + 1) * PANEL_LANES]
            for i in range(count):
                source, target = basis[p, first + i], rows[i, p * PANEL_LANES :]
                for lane in range(PANEL_LANES):
                    entry = int(source[lane])
                    whole = entry + (1 << DROPPED_BITS - 1) + (entry >> 63) >> DROPPED_BITS
                    move = -abs(entry - (whole << DROPPED_BITS)) >> DROPPED_BITS - MOVE_BITS
                    target[lane] = whole
                    moves[lane] += move * move
        for i in range(count):
            row, picked = rows[i], out[first + i]
            for j in range(len(places)):
                picked[j] = row[max(places[j], 0)]
