"""The vectors that have been found, and their way onto the grid (specs/fx2.md, section 6)."""

import math

import numpy as np

from fxsvd.exact.buffers import aligned_empty
from fxsvd.exact.kernel import kernel
from fxsvd.exact.panel_interface import PANEL_LANES, Floats, padded
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.operators.grid import MOVE_BITS
from fxsvd.profiles.fx2.orthonormal import UNIT_BITS

# Rough nanoseconds to round one entry to the grid.
ROUND_COST = 0.7
# So many rows are rounded at a time, and stay in cache while their columns are picked.
ROUNDED_ROWS = 32
DROPPED_BITS = UNIT_BITS - FRACTION_BITS


class Locked:
    """Unit vectors of length n, as a basis. Each run's last panel may have lanes of zeros."""

    def __init__(self, n: int) -> None:
        self.n, self.vectors = n, np.empty((0, padded(n), PANEL_LANES))
        self.sigmas: list[int] = []
        """In the contract's unit, in the order that they were locked."""
        self.residuals: list[int] = []
        """Each is its vector's residual in G, over σ."""
        self.places: list[int] = []
        """Each vector's place among all the lanes."""

    def __len__(self) -> int:
        return len(self.sigmas)

    def add(self, vectors: Floats, sigmas: list[int], residuals: list[int]) -> None:
        if done := len(self.vectors):
            self.vectors = with_room(self.vectors, len(vectors))
            self.vectors[done:] = vectors
        else:
            self.vectors = vectors
        self.places += range(done * PANEL_LANES, done * PANEL_LANES + len(sigmas))
        self.sigmas += sigmas
        self.residuals += residuals

    def ranking(self) -> list[int]:
        """Descending, with ties in the order that they were locked."""
        return sorted(range(len(self)), key=lambda j: -self.sigmas[j])


def with_room(basis: Floats, panels: int) -> Floats:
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
