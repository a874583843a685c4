"""Matrices times panels, with each term rounded. `PanelProducts` says what each function gives."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from itertools import cycle

import numpy as np

from fxsvd.exact.buffers import aligned_empty, aligned_zeros
from fxsvd.exact.native import narrow
from fxsvd.exact.native.compiler import compile_kernel
from fxsvd.exact.native.floats import (
    ROW_BYTES,
    TILE_ROWS,
    add_bits,
    fma,
    load_entries,
    load_row,
    load_tile,
    repeat_bits,
    row_of,
    store,
    subtract_bits,
    tile_of,
)
from fxsvd.exact.native.lines import as_int, prefetch
from fxsvd.exact.native.rounding_mode import map_rounding_to_nearest
from fxsvd.exact.native.terms import (
    DIGIT_ROWS,
    FINE_UNIT,
    SQUARED_ROWS,
    add_squares,
    add_terms,
    fine_term,
    total_of,
)
from fxsvd.exact.panel_interface import (
    FLOAT_BYTES,
    ORIGIN,
    PANEL_LANES,
    Floats,
    Result,
    Scaling,
    SparseEntries,
    Squares,
)
from fxsvd.exact.types import Cells, Ints

# Rough nanoseconds for one entry of a matrix, against all the lanes.
DENSE_COST, SPARSE_COST, FINE_FACTOR, NARROW_FACTOR = 0.17, 1.2, 2.5, 0.65
# A transposed product walks along this many rows at once, and a Gram product keeps them in cache.
BAND_ROWS = 16
# It asks for entries this many cache lines before it needs them.
TILES_AHEAD = 8
# A matrix of up to this many entries stays in cache, and is not asked for ahead.
CACHED_ENTRIES = 1 << 21
# The rows that are packed at a time while a Gram matrix is formed.
PACKED_ROWS = 128
# Where the registers hold two tiles of sums, each entry that is read there serves two panels.
PANELS_AT_ONCE = 2 if TILE_ROWS == PANEL_LANES else 1
# A sparse product asks for the panel's row this many entries before it needs it.
LOOKAHEAD = 24
# A sparse row costs as much as this many entries, since the end of its loop is hard to predict.
ROW_WEIGHT = 3
# Gram products go down and up the rows by turns, so each starts with those that are still in cache.
_directions = cycle((False, True))


def _add_band(
    out: int,
    rows: int,
    entries: int,
    row_step: int,
    step: int,
    depth: int,
    x: int,
    half: float,
    unit: float,
    lead: int,
) -> None:
    """Add `depth` rounded terms to each of `rows` rows at the address `out`.

    The entries that are needed next lie `lead` bytes further on.
    """
    origin, size = tile_of(row_of(ORIGIN * unit)), tile_of(row_of(unit))
    for first in range(0, rows, TILE_ROWS):
        place, own = out + first * ROW_BYTES, entries + first * row_step
        total = fma(load_tile(place), size, origin)
        total = add_terms(total, own, row_step, step, depth, x, row_of(half), own + lead)
        store(place, fma(total, tile_of(row_of(1 / unit)), tile_of(row_of(-ORIGIN))))


def _walk(entries: Floats, transposed: bool, length: int) -> tuple[int, int, int, int]:
    """The steps to the next row and the next term, the terms in a band, and the lead."""
    stride, is_far = entries.strides[0], entries.size > CACHED_ENTRIES
    if transposed:
        return FLOAT_BYTES, stride, BAND_ROWS, TILES_AHEAD * ROW_BYTES * is_far
    return stride, FLOAT_BYTES, length, TILE_ROWS * stride * is_far


@compile_kernel
def _dense(
    entries: Floats,
    transposed: bool,
    x: Floats,
    half: float,
    unit: float,
    start: int,
    stop: int,
    out: Floats,
) -> None:
    row_step, step, band, lead = _walk(entries, transposed, len(x))
    source, target = as_int(entries.ctypes.data), as_int(out.ctypes.data) + start * ROW_BYTES
    for first in range(0, len(x), band):
        own, depth = source + start * row_step + first * step, min(band, len(x) - first)
        vectors = as_int(x.ctypes.data) + first * ROW_BYTES
        _add_band(target, stop - start, own, row_step, step, depth, vectors, half, unit, lead)


@compile_kernel
def _dense_fine(
    entries: Floats, transposed: bool, x: Floats, unit: float, out: Ints, start: int, stop: int
) -> None:
    row_step, step, band, lead = _walk(entries, transposed, len(x))
    origin, fine_origin = tile_of(row_of(ORIGIN * unit)), tile_of(row_of(ORIGIN * unit * FINE_UNIT))
    both_origins, ahead_step = origin + fine_origin, max(step, ROW_BYTES)
    for first in range(0, len(x), band):
        depth = min(band, len(x) - first)
        for row in range(start, stop, TILE_ROWS):
            place = as_int(out.ctypes.data) + row * ROW_BYTES
            own = as_int(entries.ctypes.data) + row * row_step + first * step
            wholes, rests = load_tile(place), load_tile(place + out.strides[0])
            for t in range(depth):
                if lead:
                    prefetch(own + lead + t * ahead_step)
                entry = load_entries(own + t * step, row_step)
                vectors = tile_of(load_row(x.ctypes.data + (first + t) * ROW_BYTES))
                whole, rest = fine_term(entry, vectors, origin, both_origins)
                wholes, rests = add_bits(wholes, whole), add_bits(rests, rest)
            store(place, subtract_bits(wholes, repeat_bits(depth, origin)))
            store(place + out.strides[0], subtract_bits(rests, repeat_bits(depth, fine_origin)))


def dense(entries: Floats, transposed: bool, x: Floats, scaling: Scaling) -> Floats:
    out = aligned_zeros(entries.shape[transposed], PANEL_LANES)
    half, unit = _as_floats(scaling)

    def task(start: int, stop: int) -> None:
        _dense(entries, transposed, x, half, unit, start, stop, out)

    map_rounding_to_nearest(task, len(out), DENSE_COST * entries.size, PANEL_LANES)
    return out


def dense_fine(entries: Floats, transposed: bool, x: Floats, shift: int) -> Ints:
    out = aligned_zeros(2, entries.shape[transposed], PANEL_LANES).view(np.int64)
    unit, cost = math.ldexp(1, shift), FINE_FACTOR * DENSE_COST * entries.size
    if not transposed and narrow.serves(entries, x):
        narrow.fine(entries, x, unit, cost, out)
    else:
        task = partial(_dense_fine, entries, transposed, x, unit, out)
        map_rounding_to_nearest(task, out.shape[1], cost, PANEL_LANES)
    return out


@compile_kernel
def _dense_gram(
    entries: Floats, x: Floats, scalings: tuple[float, ...], upward: bool, start: int, stop: int
) -> Floats:
    half, unit, later_half, later_unit = scalings
    stride, across, length = entries.strides[0], as_int(FLOAT_BYTES), len(x)
    # It has the rows of the result, then those of one band's image.
    work = np.zeros((length + BAND_ROWS) * PANEL_LANES)
    out, vectors = as_int(work.ctypes.data), as_int(x.ctypes.data)
    image = out + length * ROW_BYTES
    # The second product asks for the next band, so the first finds it near.
    lead = (-BAND_ROWS if upward else BAND_ROWS) * stride * (entries.size > CACHED_ENTRIES)
    bands = (stop - start + BAND_ROWS - 1) // BAND_ROWS
    for index in range(bands):
        first = start + (bands - 1 - index if upward else index) * BAND_ROWS
        band, rows = as_int(entries.ctypes.data) + first * stride, min(BAND_ROWS, stop - first)
        for row in range(BAND_ROWS):
            store(image + row * ROW_BYTES, row_of(0.0))
        _add_band(image, rows, band, stride, across, length, vectors, half, unit, as_int(0))
        _add_band(out, length, band, across, stride, rows, image, later_half, later_unit, lead)
    return work[: length * PANEL_LANES]


def dense_gram(entries: Floats, x: Floats, first: Scaling, second: Scaling) -> Floats:
    scalings, cost = (*_as_floats(first), *_as_floats(second)), 2 * DENSE_COST * entries.size
    task: Callable[[int, int], Floats]
    if narrow.serves(entries, x):
        task, cost = partial(narrow.gram, entries, x, scalings), NARROW_FACTOR * cost
    else:
        task = partial(_dense_gram, entries, x, scalings, next(_directions))
    parts = map_rounding_to_nearest(task, len(entries), cost, PANEL_LANES)
    return _total([part.reshape(x.shape) for part in parts])


def _add_to_both(
    out: int, other: int, columns: int, x: int, y: int, depth: int, unit: float
) -> None:
    """Add a tile of packed columns times the panel x to `out`, and times y to `other`."""
    origin, size = tile_of(row_of(ORIGIN * unit)), tile_of(row_of(unit))
    first, second = fma(load_tile(out), size, origin), fma(load_tile(other), size, origin)
    for offset in range(0, depth * ROW_BYTES, ROW_BYTES):
        entries = load_entries(columns + offset, FLOAT_BYTES)
        first = fma(entries, tile_of(load_row(x + offset) + row_of(0.5)), first)
        if PANELS_AT_ONCE > 1:
            second = fma(entries, tile_of(load_row(y + offset) + row_of(0.5)), second)
    down, back = tile_of(row_of(1 / unit)), tile_of(row_of(-ORIGIN))
    if PANELS_AT_ONCE > 1:
        store(other, fma(second, down, back))
    store(out, fma(first, down, back))


@compile_kernel
def _form_gram(
    entries: Floats, unit: float, start: int, stop: int, packed: Floats, out: Floats
) -> None:
    """`packed` holds a band's columns as panels, so that both factors are read in order."""
    panels = len(packed)
    source, target = as_int(entries.ctypes.data), as_int(packed.ctypes.data)
    for first in range(start, stop, PACKED_ROWS):
        rows = min(PACKED_ROWS, stop - first)
        for t in range(rows):
            for p in range(panels):
                row = load_row(source + (first + t) * entries.strides[0] + p * ROW_BYTES)
                store(target + p * packed.strides[0] + t * ROW_BYTES, row)
        for q in range(0, panels, PANELS_AT_ONCE):
            # A last panel that has no partner is its own, and its sums are stored twice.
            apart = min(PANELS_AT_ONCE, panels - q) - 1
            x = target + q * packed.strides[0]
            for row in range(q * PANEL_LANES, panels * PANEL_LANES, TILE_ROWS):
                place = as_int(out.ctypes.data) + q * out.strides[0] + row * ROW_BYTES
                columns = target + row // PANEL_LANES * packed.strides[0]
                columns += row % PANEL_LANES * FLOAT_BYTES
                other, y = place + apart * out.strides[0], x + apart * packed.strides[0]
                _add_to_both(place, other, columns, x, y, rows, unit)


def lower_gram(entries: Floats, shift: int) -> Floats:
    order = entries.shape[1]

    def task(start: int, stop: int) -> Floats:
        out = aligned_zeros(order // PANEL_LANES, order, PANEL_LANES)
        packed = aligned_empty(order // PANEL_LANES, PACKED_ROWS, PANEL_LANES)
        _form_gram(entries, math.ldexp(1, shift), start, stop, packed, out)
        return out

    cost = DENSE_COST * entries.size * order / (2 * PANEL_LANES)
    panels = _total(map_rounding_to_nearest(task, len(entries), cost, PACKED_ROWS))
    return np.tril(panels.transpose(1, 0, 2).reshape(order, order))


@compile_kernel
def _sparse(
    starts: Ints,
    columns: Cells,
    values: Floats,
    x: Floats,
    half: float,
    unit: float,
    out: Floats,
    start: int,
    stop: int,
) -> Squares:
    digits = np.zeros((DIGIT_ROWS, PANEL_LANES), np.int64)
    vectors, target = as_int(x.ctypes.data), as_int(out.ctypes.data)
    last = np.uint64(max(len(columns) - 1, 0))
    for first in range(start, stop, SQUARED_ROWS):
        count = min(SQUARED_ROWS, stop - first)
        for row in range(np.uint64(first), np.uint64(first + count)):
            total = row_of(ORIGIN * unit)
            for at in range(np.uint64(starts[row]), np.uint64(starts[row + np.uint64(1)])):
                prefetch(vectors + columns[min(at + np.uint64(LOOKAHEAD), last)] * ROW_BYTES)
                odd = load_row(vectors + columns[at] * ROW_BYTES) + row_of(half)
                total = fma(row_of(values[at]), odd, total)
            store(target + as_int(row) * ROW_BYTES, fma(total, row_of(1 / unit), row_of(-ORIGIN)))
        add_squares(target + first * ROW_BYTES, count, digits)
    return digits


@compile_kernel
def _sparse_fine(
    starts: Ints,
    columns: Cells,
    values: Floats,
    x: Floats,
    unit: float,
    out: Ints,
    start: int,
    stop: int,
) -> None:
    vectors, target = as_int(x.ctypes.data), as_int(out.ctypes.data)
    origin, fine_origin = row_of(ORIGIN * unit), row_of(ORIGIN * unit * FINE_UNIT)
    last = np.uint64(max(len(columns) - 1, 0))
    for row in range(start, stop):
        wholes = rests = row_of(0.0)
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            prefetch(vectors + columns[min(at + np.uint64(LOOKAHEAD), last)] * ROW_BYTES)
            entry, lanes = row_of(values[at]), load_row(vectors + columns[at] * ROW_BYTES)
            whole, rest = fine_term(entry, lanes, origin, origin + fine_origin)
            wholes, rests = add_bits(wholes, whole), add_bits(rests, rest)
        place, count = target + row * ROW_BYTES, starts[row + 1] - starts[row]
        store(place, subtract_bits(wholes, repeat_bits(count, origin)))
        store(place + out.strides[0], subtract_bits(rests, repeat_bits(count, fine_origin)))


def sparse(matrix: SparseEntries, x: Floats, scaling: Scaling) -> tuple[Floats, Squares]:
    out = aligned_empty(len(matrix.starts) - 1, PANEL_LANES)
    return out, total_of(
        _by_entries(matrix, partial(_sparse, *matrix, x, *_as_floats(scaling), out))
    )


def sparse_fine(matrix: SparseEntries, x: Floats, shift: int) -> Ints:
    out = aligned_empty(2, len(matrix.starts) - 1, PANEL_LANES).view(np.int64)
    _by_entries(matrix, partial(_sparse_fine, *matrix, x, math.ldexp(1, shift), out))
    return out


def _by_entries(matrix: SparseEntries, task: Callable[[int, int], Result]) -> list[Result]:
    """`task` over runs of rows of about equal cost. In a graph, a few rows hold most entries."""
    starts, rows = matrix.starts, len(matrix.starts) - 1
    weight = len(matrix.values) + ROW_WEIGHT * rows

    def row_at(done: int) -> int:
        if done in (0, weight):
            return rows if done else 0
        return bisect_left(range(rows), done, key=lambda row: starts.item(row) + ROW_WEIGHT * row)

    return map_rounding_to_nearest(
        lambda a, b: task(row_at(a), row_at(b)), weight, SPARSE_COST * weight, 1
    )


def _as_floats(scaling: Scaling) -> tuple[float, float]:
    """What is added to each integer of the panel, and the unit that each term is rounded to."""
    return math.ldexp(1, -scaling.lift - 1), math.ldexp(1, scaling.shift)


def _total(parts: list[Floats]) -> Floats:
    """Exact, since any of a product's partial sums is an integer below 2^51."""
    for part in parts[1:]:
        parts[0] += part
    return parts[0]
