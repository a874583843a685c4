"""The few largest eigenpairs of the projected matrix (specs/projected.md).

Householder reflections make the matrix tridiagonal, in the panels' arithmetic. Bisection places the
leading values roughly, and QR, aimed at each in turn, deflates them. The rest are never found.
"""

from typing import NamedTuple

import numpy as np

from fxsvd.exact.backend import current_backend
from fxsvd.exact.buffers import aligned_zeros
from fxsvd.exact.kernel import kernel
from fxsvd.exact.panel_interface import (
    PANEL_BITS,
    PANEL_LANES,
    REFLECTION_BITS,
    Floats,
    padded,
)
from fxsvd.exact.panel_transforms import rotate, row_sum, subtract_outer
from fxsvd.exact.scalar import round_shift, wide, wide_product
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints
from fxsvd.profiles.fx2.deflation import deflate_leading
from fxsvd.solvers.direct.arithmetic import ANY_SHIFT, WORKING_BITS, load, rescale
from fxsvd.solvers.direct.transforms import make_reflection, new_log

VECTOR_BITS = REFLECTION_BITS - 1
"""The matrix's norm, and an eigenvector's length, is at most 2^this. A reflection has the length
√2, so its products with either stay below 2^REFLECTION_BITS."""
_COARSER = WORKING_BITS - VECTOR_BITS
# One call reduces about this many entries, a tenth of a second's work, so that Ctrl-C is prompt.
_ENTRIES_A_CALL = 5 * 10**8


class Eigenpairs(NamedTuple):
    values: Ints
    """Descending. The eigenvalues are values·2^shift."""
    shift: int
    vectors: Floats
    """A basis whose vectors have the length 2^VECTOR_BITS."""
    noise: int
    """About how long a vector's residual is, in the units of the values."""


def leading_eigenpairs(matrix: Ints, order: int, count: int, vectors: int) -> Eigenpairs:
    """The `count` largest values of the matrix's corner, and the vectors of the first few."""
    algebra, size = current_backend().panel_algebra, padded(order)
    columns = aligned_zeros(size // PANEL_LANES, size, PANEL_LANES)
    reflections, bands = np.zeros((size, size), np.int64), np.zeros((2, order), np.int64)
    shift = _load(matrix, order, reflections, columns)
    steps = max(_ENTRIES_A_CALL // order**2, 1)
    for start in range(0, order, steps):
        reduce = algebra.as_one_call(_tridiagonalize, 0)
        reduce(columns, reflections, bands, start, min(start + steps, order))
    log, rows = new_log(order, sides=1), np.empty(count, np.int64)
    rotations = _as_rotations(log[: deflate_leading(bands, log, rows)], order)
    out = aligned_zeros(padded(vectors) // PANEL_LANES, size, PANEL_LANES)
    lanes = np.arange(vectors)
    out[lanes // PANEL_LANES, order - 1 - rows[:vectors], lanes % PANEL_LANES] = 1 << VECTOR_BITS
    undo = algebra.as_one_call(_undo, 0)
    cost = len(out) * (2 * len(rotations) + order * order / 2)
    map_ranges(lambda a, b: undo(out[a:b], rotations, reflections[:order]), len(out), cost)
    # Each entry is rounded twice in each of `order` steps, and a residual gathers `order` of them.
    return Eigenpairs(bands[0, rows], shift, out, order << _COARSER - 1)


def _tridiagonalize(columns: Floats, reflections: Ints, bands: Ints, start: int, stop: int) -> None:
    """Steps `start` to `stop`. The bands are written backwards, from their last entry.

    A Lanczos basis starts at random, so its first vector holds some of every eigenvector. QR finds
    what it is aimed at soonest from that end, and it deflates at the last row.
    """
    for j in range(start, stop):
        v = reflections[j]
        _reflection_for(columns[j // PANEL_LANES], j, v, bands)
        rest = columns[(j + 1) // PANEL_LANES :]
        # With q the part of A·v that is orthogonal to v, the reflected A is A − v·qᵀ − q·vᵀ.
        q = row_sum(rest, j + 1, v)
        _orthogonal_part(v[len(v) - len(q) :], j + 1 - (len(v) - len(q)), q)
        subtract_outer(rest, j + 1, v, q, True)


def _undo(vectors: Floats, rotations: Ints, reflections: Ints) -> None:
    rotate(vectors, rotations)
    for j in range(len(reflections) - 2, -1, -1):
        along = row_sum(vectors, j + 1, reflections[j])
        subtract_outer(vectors, j + 1, reflections[j], along, False)


@kernel
def _load(matrix: Cells, order: int, work: Cells, columns: Cells) -> int:
    """Put the matrix's corner in `columns`, by way of `work`. Returns the shift of its values."""
    shift = load(matrix[:order, :order], work, ANY_SHIFT)
    for p in range(len(columns)):
        for i in range(order):
            for lane in range(PANEL_LANES):
                columns[p, i, lane] = rescale(work[i, p * PANEL_LANES + lane], _COARSER)
    return shift


@kernel
def _reflection_for(panel: Cells, j: int, v: Cells, bands: Cells) -> None:
    """Make v the reflection that clears column j below its first two entries, and note those."""
    place, lane = bands.shape[1] - 1 - j, j % PANEL_LANES
    for i in range(j, len(v)):
        v[i] = int(panel[i, lane]) << _COARSER
    bands[0, place] = v[j]
    if place > 0:
        bands[1, place - 1] = make_reflection(v, j + 1)
    for i in range(len(v)):
        v[i] = rescale(v[i], WORKING_BITS - REFLECTION_BITS) if place > 0 else 0


@kernel
def _orthogonal_part(v: Cells, first: int, q: Cells) -> None:
    along = wide(0)
    for i in range(first, len(q)):
        along += wide_product(v[i], q[i])
    # v has the square 2, and ten more bits of the quotient keep its rounding out of the result.
    factor = round_shift(along, REFLECTION_BITS + 1 - 10)
    for i in range(len(q)):
        q[i] = (
            q[i] - round_shift(wide_product(v[i], factor), REFLECTION_BITS + 10)
            if i >= first
            else 0
        )


def _as_rotations(log: Ints, order: int) -> Ints:
    """QR's log as what undoes it: last first, with the rows in their own order, at PANEL_BITS."""
    rotations = np.empty_like(log)
    _reverse(log, order, rotations)
    return rotations


@kernel
def _reverse(log: Cells, order: int, out: Cells) -> None:
    for step in range(len(log)):
        source, target = log[len(log) - 1 - step], out[step]
        target[0], target[1] = order - 1 - source[0], order - 1 - source[1]
        target[2] = rescale(source[2], WORKING_BITS - PANEL_BITS)
        target[3] = rescale(source[3], WORKING_BITS - PANEL_BITS)
