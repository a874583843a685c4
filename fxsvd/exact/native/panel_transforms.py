"""The compiled forms of `exact/panel_transforms.py`.

Each sum stays within ±2^51 units of its origin, since the rows and their reflections are shorter
than that. `terms.py` says why each term is then exact.
"""

import numpy as np

from fxsvd.exact.native.compiler import compiled_form
from fxsvd.exact.native.floats import (
    ROW_BYTES,
    TILE_ROWS,
    fma,
    load_entries,
    load_row,
    load_tile,
    row_of,
    store,
    tile_of,
)
from fxsvd.exact.native.lines import as_int
from fxsvd.exact.native.terms import keep_alive
from fxsvd.exact.panel_interface import (
    FLOAT_BYTES,
    ORIGIN,
    PANEL_BITS,
    PANEL_LANES,
    REFLECTION_BITS,
    Floats,
)
from fxsvd.exact.types import Ints

UNIT, ROTATION_UNIT = 2.0**REFLECTION_BITS, 2.0**PANEL_BITS


def _as_floats(ints: Ints, offset: float, scale: float) -> Floats:
    """(ints + offset)·scale."""
    floats = np.empty(len(ints))
    for i in range(len(ints)):
        floats[i] = (ints[i] + offset) * scale
    return floats


@compiled_form("fxsvd.exact.panel_transforms.row_sum")
def row_sum(basis: Floats, first: int, v: Ints) -> Ints:
    length, start = len(v), first // TILE_ROWS * TILE_ROWS
    odd, sums = _as_floats(v, 0.5, 1.0), np.empty(len(basis) * PANEL_LANES, np.int64)
    tile = np.empty((TILE_ROWS, PANEL_LANES))
    origin = tile_of(row_of(ORIGIN * UNIT))
    spare = as_int(tile.ctypes.data)
    for p in range(len(basis)):
        total, rows = origin, as_int(basis.ctypes.data) + p * basis.strides[0]
        for i in range(start, length, TILE_ROWS):
            weights = load_entries(odd.ctypes.data + i * FLOAT_BYTES, FLOAT_BYTES)
            total = fma(load_tile(rows + i * ROW_BYTES), weights, total)
        store(spare, total - origin)
        row = load_row(spare)
        for r in range(1, TILE_ROWS):
            row = row + load_row(spare + r * ROW_BYTES)
        store(spare, row * row_of(1 / UNIT))
        for lane in range(PANEL_LANES):
            sums[p * PANEL_LANES + lane] = tile[0, lane]
    keep_alive(odd)
    return sums


@compiled_form("fxsvd.exact.panel_transforms.subtract_outer")
def subtract_outer(basis: Floats, first: int, v: Ints, q: Ints, symmetric: bool) -> None:
    length, start = len(v), first // TILE_ROWS * TILE_ROWS
    # Scaling by the unit is exact, so the sums can stay in the basis's own units.
    odd, negated = _as_floats(v, 0.5, 1 / UNIT), _as_floats(q, 0.0, -1.0)
    origin, skipped = tile_of(row_of(ORIGIN)), length - len(q)
    for p in range(len(basis)):
        rows = as_int(basis.ctypes.data) + p * basis.strides[0]
        across = tile_of(load_row(negated.ctypes.data + p * ROW_BYTES))
        if symmetric:
            mirror = tile_of(load_row(odd.ctypes.data + skipped * FLOAT_BYTES + p * ROW_BYTES))
            for i in range(max(start, skipped), length, TILE_ROWS):
                down = load_entries(odd.ctypes.data + i * FLOAT_BYTES, FLOAT_BYTES)
                other = load_entries(negated.ctypes.data + (i - skipped) * FLOAT_BYTES, FLOAT_BYTES)
                total = fma(across, down, load_tile(rows + i * ROW_BYTES) + origin)
                store(rows + i * ROW_BYTES, fma(other, mirror, total) - origin)
        else:
            for i in range(start, length, TILE_ROWS):
                down = load_entries(odd.ctypes.data + i * FLOAT_BYTES, FLOAT_BYTES)
                total = fma(across, down, load_tile(rows + i * ROW_BYTES) + origin)
                store(rows + i * ROW_BYTES, total - origin)
    keep_alive(odd)
    keep_alive(negated)


@compiled_form("fxsvd.exact.panel_transforms.rotate")
def rotate(basis: Floats, rotations: Ints) -> None:
    origin = row_of(ORIGIN)
    for step in range(len(rotations)):
        upper = as_int(basis.ctypes.data) + rotations[step, 0] * ROW_BYTES
        lower = as_int(basis.ctypes.data) + rotations[step, 1] * ROW_BYTES
        cosine = row_of((rotations[step, 2] + 0.5) / ROTATION_UNIT)
        sine = row_of((rotations[step, 3] + 0.5) / ROTATION_UNIT)
        minus_sine = row_of(0.0) - sine
        for offset in range(0, len(basis) * basis.strides[0], basis.strides[0]):
            x, y = load_row(upper + offset), load_row(lower + offset)
            store(upper + offset, fma(y, minus_sine, fma(x, cosine, origin)) - origin)
            store(lower + offset, fma(y, cosine, fma(x, sine, origin)) - origin)
