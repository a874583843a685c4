"""Inner products and combinations of panels. `PanelAlgebra` says what each function gives.

Each kernel goes through its rows a chunk at a time, so that the few panels on one side stay in
cache while the many on the other side stream past.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from fxsvd.exact.buffers import aligned_empty
from fxsvd.exact.interface import Result
from fxsvd.exact.native import panel_transforms  # noqa: F401  It registers compiled forms.
from fxsvd.exact.native.compiler import compile_kernel, compiled_form
from fxsvd.exact.native.floats import (
    ROW_BYTES,
    TILE_ROWS,
    fma,
    load_row,
    load_tile,
    row_of,
    store,
    subtract_bits,
    tile_of,
)
from fxsvd.exact.native.lines import as_int
from fxsvd.exact.native.rounding_mode import map_rounding_to_nearest, rounding_to_nearest
from fxsvd.exact.native.terms import (
    DIGIT_ROWS,
    SQUARED_ROWS,
    add_squares,
    add_terms,
    keep_alive,
    nearest,
    total_of,
)
from fxsvd.exact.panel_interface import (
    FLOAT_BYTES,
    ORIGIN,
    PANEL_BITS,
    PANEL_LANES,
    ROW_COST,
    Floats,
    Squares,
    pass_cost,
)
from fxsvd.exact.threads import is_worth_sharing
from fxsvd.exact.types import Ints

CHUNK_ROWS = 64
# Each kernel asks for a panel's next chunk as it reads this one.
LEAD = CHUNK_ROWS * ROW_BYTES
# A combination reads this many panels side by side, which is as many as stay in the first cache.
STREAMS = 4
UNIT = 2.0**PANEL_BITS
# A weight below this leaves every term at zero, and a far smaller one would be subnormal.
LEAST_WEIGHT_EXPONENT = -200


def _powers_of_two(places: Ints) -> Floats:
    """One for each lane. With no places they are all 1."""
    powers = np.empty(PANEL_LANES)
    for lane in range(PANEL_LANES):
        place = places[lane] if lane < len(places) else 0
        size = float(1 << abs(place))
        powers[lane] = size if place >= 0 else 1 / size
    return powers


def inner_of_rows(basis: Floats, panels: Floats, places: Ints, start: int, stop: int) -> Ints:
    left, right = as_int(basis.ctypes.data), as_int(panels.ctypes.data)
    across, down, weights = as_int(FLOAT_BYTES), as_int(ROW_BYTES), _powers_of_two(places)
    # The sums are floats at first, and integers in the same memory at the end.
    out = np.empty((len(panels), len(basis) * PANEL_LANES, PANEL_LANES), np.int64)
    sums, origin = as_int(out.ctypes.data), row_of(ORIGIN * UNIT)
    for place in range(sums, sums + out.size * FLOAT_BYTES, ROW_BYTES):
        store(place, origin)
    for first in range(start, stop, CHUNK_ROWS):
        count, offset = min(CHUNK_ROWS, stop - first), first * ROW_BYTES
        for t in range(count if len(places) else 0):
            place = right + offset + t * ROW_BYTES
            store(place, nearest(load_row(place), load_row(weights.ctypes.data)))
        for p in range(len(basis)):
            for q in range(len(panels)):
                x, own = right + q * panels.strides[0] + offset, sums + q * out.strides[0]
                for lane in range(0, PANEL_LANES, TILE_ROWS):
                    entries = left + p * basis.strides[0] + offset + lane * FLOAT_BYTES
                    place = own + (p * PANEL_LANES + lane) * ROW_BYTES
                    total, ahead = load_tile(place), entries + LEAD
                    total = add_terms(total, entries, across, down, count, x, row_of(0.5), ahead)
                    store(place, total)
    for place in range(sums, sums + out.size * FLOAT_BYTES, ROW_BYTES):
        store(place, subtract_bits(load_row(place), origin))
    keep_alive(weights)
    return out


def combine_rows(
    basis: Floats,
    coefficients: Ints,
    places: Ints,
    onto: Floats,
    out: Floats,
    start: int,
    stop: int,
) -> Squares:
    """The sums of a chunk are finished before any is stored, so `out` may be part of `basis`."""
    digits, scales = np.zeros((len(out), DIGIT_ROWS, PANEL_LANES), np.int64), _powers_of_two(places)
    work = np.empty(len(out) * LEAD // FLOAT_BYTES + coefficients.size)
    for i in range(coefficients.size):
        work[i] = coefficients.flat[i]
    weights = as_int(work.ctypes.data)
    sums, source = weights + coefficients.size * FLOAT_BYTES, as_int(basis.ctypes.data)
    across, down, depth = as_int(FLOAT_BYTES), as_int(ROW_BYTES), as_int(PANEL_LANES)
    origin = tile_of(row_of(ORIGIN * UNIT))
    for first in range(start, stop, CHUNK_ROWS):
        count = min(CHUNK_ROWS, stop - first)
        for group in range(0, len(basis), STREAMS):
            for q in range(len(out)):
                for row in range(0, count, TILE_ROWS):
                    place, offset = sums + q * LEAD + row * ROW_BYTES, (first + row) * ROW_BYTES
                    if group:
                        total = load_tile(place)
                    elif len(onto):
                        before = load_tile(onto.ctypes.data + q * onto.strides[0] + offset)
                        total = fma(before, tile_of(row_of(UNIT)), origin)
                    else:
                        total = origin
                    for p in range(group, min(group + STREAMS, len(basis))):
                        entries = source + p * basis.strides[0] + offset
                        x = weights + q * coefficients.strides[0] + p * PANEL_LANES * ROW_BYTES
                        ahead = entries + LEAD
                        total = add_terms(
                            total, entries, down, across, depth, x, row_of(0.5), ahead
                        )
                    store(place, total)
        scale = load_row(scales.ctypes.data) * row_of(1 / UNIT)
        for q in range(len(out)):
            place = as_int(out.ctypes.data) + q * out.strides[0] + first * ROW_BYTES
            for offset in range(0, count * ROW_BYTES, ROW_BYTES):
                finished = load_row(sums + q * LEAD + offset) - row_of(ORIGIN * UNIT)
                store(place + offset, finished * scale)
            add_squares(place, count, digits[q])
    keep_alive(work)
    keep_alive(scales)
    return digits


@compiled_form("fxsvd.exact.panel.inner")
def _whole_inner(basis: Floats, panels: Floats, places: Ints) -> Ints:
    return inner_of_rows(basis, panels, places, as_int(0), panels.shape[1])


@compiled_form("fxsvd.exact.panel.combine")
def _whole_combine(
    basis: Floats, coefficients: Ints, places: Ints, onto: Floats, out: Floats
) -> Squares:
    return combine_rows(basis, coefficients, places, onto, out, as_int(0), out.shape[1])


_inner_of_rows = compile_kernel(inner_of_rows)


@compile_kernel
def _combine_rows(
    basis: Floats,
    coefficients: Ints,
    places: Ints,
    onto: Floats,
    out: Floats,
    start: int,
    stop: int,
) -> Squares:
    """Every solve also has `combine_rows` as a callee, and this way it is translated only once."""
    return combine_rows(basis, coefficients, places, onto, out, start, stop)


def inner(basis: Floats, panels: Floats, places: Ints) -> Ints:
    task, cost = partial(_inner_of_rows, basis, panels, places), pass_cost(basis, len(panels))
    return total_of(map_rounding_to_nearest(task, panels.shape[1], cost, PANEL_LANES))


def combine(basis: Floats, coefficients: Ints, places: Ints, onto: Floats, out: Floats) -> Squares:
    task = partial(_combine_rows, basis, coefficients, places, onto, out)
    cost = pass_cost(basis, len(out))
    return total_of(map_rounding_to_nearest(task, out.shape[1], cost, PANEL_LANES))


def as_one_call(function: Callable[..., Result], cost: float) -> Callable[..., Result]:
    """If no primitive would be shared among threads, compiling them together saves their calls."""
    if is_worth_sharing(cost):
        return function
    return partial(rounding_to_nearest, _compiled(function))


_compiled = cache(compile_kernel)


@compile_kernel
def _weighted_sum(
    x: Floats, y: Floats, z: Floats, weights: Floats, out: Floats, start: int, stop: int
) -> Squares:
    digits = np.zeros((DIGIT_ROWS, PANEL_LANES), np.int64)
    a, b, c = row_of(weights[0]), row_of(weights[1]), row_of(weights[2])
    for first in range(start, stop, SQUARED_ROWS):
        count = min(SQUARED_ROWS, stop - first)
        for offset in range(first * ROW_BYTES, (first + count) * ROW_BYTES, ROW_BYTES):
            total = nearest(load_row(x.ctypes.data + offset), a)
            total = total + nearest(load_row(y.ctypes.data + offset), b)
            store(out.ctypes.data + offset, total + nearest(load_row(z.ctypes.data + offset), c))
        add_squares(as_int(out.ctypes.data) + first * ROW_BYTES, count, digits)
    return digits


def weighted_sum(terms: Sequence[tuple[Floats, int, int]]) -> tuple[Floats, Squares]:
    # The kernel always takes three terms. Those that are not wanted have the weight zero.
    (x, *_), (y, *_), (z, *_) = terms[0], terms[len(terms) // 2], terms[-1]
    weights, out = np.zeros(3), aligned_empty(*x.shape)
    for index, (_, mantissa, exponent) in enumerate(terms):
        weights[index] = math.ldexp(mantissa, max(exponent, LEAST_WEIGHT_EXPONENT))

    task = partial(_weighted_sum, x, y, z, weights, out)
    return out, total_of(map_rounding_to_nearest(task, len(x), 3 * ROW_COST * len(x), PANEL_LANES))


@compile_kernel
def _squares(x: Floats, start: int, stop: int) -> Squares:
    digits = np.zeros((DIGIT_ROWS, PANEL_LANES), np.int64)
    for first in range(start, stop, SQUARED_ROWS):
        count = min(SQUARED_ROWS, stop - first)
        add_squares(as_int(x.ctypes.data) + first * ROW_BYTES, count, digits)
    return digits


def squares(x: Floats) -> Squares:
    task = partial(_squares, x)
    return total_of(map_rounding_to_nearest(task, len(x), ROW_COST * len(x), PANEL_LANES))
