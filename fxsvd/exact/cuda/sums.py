"""The two kinds of long sum that the products and the algebra both launch."""

import math

import numpy as np

from fxsvd.exact.cuda import kernels
from fxsvd.exact.cuda.kernels import SQUARE_DIGIT_BITS, SQUARE_DIGITS, TILE_ROWS, Walk
from fxsvd.exact.cuda.runtime import Runtime
from fxsvd.exact.panel_interface import PANEL_LANES, Floats, Scaling, Squares
from fxsvd.exact.reference_panels import in_digits

_DIGIT_VALUES = np.array([[1 << SQUARE_DIGIT_BITS * d] for d in range(SQUARE_DIGITS)], object)


def factors_of(scaling: Scaling) -> tuple[float, float]:
    """The half that makes a panel's integer odd, and the scale at which a term is rounded."""
    return math.ldexp(1, -scaling.lift - 1), math.ldexp(1, -scaling.shift)


def shared_out(runtime: Runtime, walk: Walk) -> tuple[int, Walk]:
    """The count of tasks, and the walk with as many slices as suit the device."""
    sums = walk.panels * walk.tiles * PANEL_LANES
    slices = runtime.slices(sums, walk.depth)
    return sums * slices, walk._replace(slices=slices)


def dense_sums(
    runtime: Runtime, walk: Walk, entries: object, x: object, scaling: Scaling
) -> Floats:
    """[panel, row, lane], for factors that are on the device."""
    out = runtime.zeros(walk.panels, walk.tiles * TILE_ROWS, PANEL_LANES)
    if walk.depth:
        tasks, walk = shared_out(runtime, walk)
        runtime.launch(kernels.dense, tasks, walk, entries, x, *factors_of(scaling), out)
    return out


def squares_of(runtime: Runtime, panels: Floats) -> Squares:
    """[panel, digit, lane], for managed panels. The processor does the carries."""
    count, rows, _ = panels.shape
    digits = runtime.zeros(count, SQUARE_DIGITS, PANEL_LANES).view(np.int64)
    slices = runtime.slices(count * PANEL_LANES, rows)
    if rows:
        runtime.launch(kernels.squares, count * slices * PANEL_LANES, rows, slices, panels, digits)
    return np.array([in_digits((own * _DIGIT_VALUES).sum(axis=0)) for own in digits])
