"""Dense sums of individually rounded products, in register tiles.

With a = aₕ·2^32 + aₗ and b = bₕ·2^32 + bₗ in signed halves, the rounded a·b / 2^32 is

    aₕ·b + aₗ·bₕ + ⌊(aₗ·bₗ + 2^31 − [signs differ]) / 2^32⌋.

Only the last term rounds; it takes five integer vector instructions. The first two are plain
matrix products of integers, which float64 carries exactly over `safe_depth` terms.
`wrapping.dense_product` is the plain twin.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fxsvd.exact.factor import for_kernel
from fxsvd.exact.native.compiler import compile_kernel
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints
from fxsvd.numbers.field import ONE
from fxsvd.profiles.tru.products import DenseRows, peak
from fxsvd.profiles.tru.wrapping import HALF, low_half, stays_small

ROWS, COLUMNS = 8, 4  # eight AVX2 accumulators
MIN_DEPTH, MAX_DEPTH = 16, 256
# Narrower blocks would leave a register tile mostly empty.
MIN_COLUMNS = 2
LOW, HIGH, BIAS = range(3)  # the planes of a packed matrix
# Added to aₗ·bₗ ≥ -2^62, so that a logical shift floors it; AVX2 has no 64-bit arithmetic one.
OFFSET = 1 << 62

I32, I64, F64 = ir.IntType(32), ir.IntType(64), ir.DoubleType()


def _lanes(kind: Any) -> Any:
    return ir.VectorType(kind, ROWS)


def _constant(kind: Any, value: float) -> Any:
    return ir.Constant(_lanes(kind), [value] * ROWS)


def _vector_at(builder: Any, base: Any, index: Any, kind: Any) -> Any:
    return builder.gep(builder.bitcast(base, _lanes(kind).as_pointer()), [index])


def _entry(builder: Any, base: Any, step: Any, column: int, kind: Any) -> Any:
    """Entry [step, column] of a packed block."""
    index = builder.add(builder.mul(step, I64(COLUMNS)), I64(column))
    return builder.load(builder.gep(builder.bitcast(base, kind.as_pointer()), [index]))


def _spread(builder: Any, value: Any, count: int = ROWS) -> Any:
    vector = ir.Constant(ir.VectorType(value.type, count), None)
    first = builder.insert_element(vector, value, I32(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(I32, count), None))


def _rounded_step(builder: Any, operands: list[Any], step: Any, column: int, total: Any) -> Any:
    a_low, a_bias = (builder.load(_vector_at(builder, a, step, I32), align=4) for a in operands[:2])
    b, b_flip = (_entry(builder, b, step, column, I64) for b in operands[2:])
    # Spread as 32-bit lanes and then sign-extended in place, bₗ costs one broadcast load.
    b_low = builder.bitcast(_spread(builder, builder.trunc(b, I32), 2 * ROWS), _lanes(I64))
    b_low = builder.ashr(builder.shl(b_low, _constant(I64, 32)), _constant(I64, 32))
    product = builder.mul(builder.sext(a_low, _lanes(I64)), b_low)
    bias = builder.xor(builder.zext(a_bias, _lanes(I64)), _spread(builder, b_flip))
    return builder.add(total, builder.lshr(builder.add(product, bias), _constant(I64, 32)))


def _whole_step(builder: Any, operands: list[Any], step: Any, column: int, total: Any) -> Any:
    for a, b in zip(operands[:2], operands[2:], strict=True):
        half = builder.sitofp(builder.load(_vector_at(builder, a, step, I32), align=4), _lanes(F64))
        factor = _spread(builder, _entry(builder, b, step, column, F64))
        # Every value is exact, so fusing the two instructions or not gives the same bits.
        product = builder.fmul(half, factor, flags=["contract"])
        total = builder.fadd(total, product, flags=["contract"])
    return total


def _tile(emit_step: Callable[..., Any], kind: Any) -> Any:
    """An intrinsic that sums `emit_step` over steps [start, stop) into a COLUMNS×ROWS tile."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        out, *operands = (
            context.make_array(array_type)(context, builder, array).data
            for array_type, array in zip(signature.args[:5], values[:5], strict=True)
        )
        totals = [cgutils.alloca_once_value(builder, _constant(kind, 0)) for _ in range(COLUMNS)]
        with cgutils.for_range(builder, values[6], start=values[5]) as loop:
            for column, total in enumerate(totals):
                value = emit_step(builder, operands, loop.index, column, builder.load(total))
                builder.store(value, total)
        for column, total in enumerate(totals):
            value, target = builder.load(total), _vector_at(builder, out, I64(column), I64)
            value = value if kind is I64 else builder.fptosi(value, _lanes(I64))
            builder.store(builder.add(builder.load(target, align=8), value), target, align=8)

    def tile(_: Any, out: Any, a: Any, a2: Any, b: Any, b2: Any, start: Any, stop: Any) -> Any:
        return types.void(out, a, a2, b, b2, types.int64, types.int64), emit

    return intrinsic(tile)


_add_rounded, _add_whole = _tile(_rounded_step, I64), _tile(_whole_step, F64)


@compile_kernel
def _pack_matrix(matrix: Cells, panels: Cells) -> None:
    for i in range(matrix.shape[0]):
        for j in range(matrix.shape[1]):
            low = low_half(matrix[i, j])
            panels[i // ROWS, LOW, j, i % ROWS] = low
            panels[i // ROWS, HIGH, j, i % ROWS] = (matrix[i, j] - low) >> 32
            # Unsigned, these are 2^31 - 1 and 2^31: flipping all 32 bits swaps them.
            panels[i // ROWS, BIAS, j, i % ROWS] = HALF - 1 if matrix[i, j] < 0 else -HALF


@compile_kernel
def _pack_block(block: Cells, ints: Cells, floats: Cells) -> None:
    for group in range(len(ints)):
        for j in range(len(block)):
            for c in range(COLUMNS):
                column = group * COLUMNS + c
                value = block[j, column] if column < block.shape[1] else 0
                ints[group, 0, j, c] = value  # the tile reads its low half
                ints[group, 1, j, c] = OFFSET + ((value >> 63) & (ONE - 1))
                floats[group, 0, j, c] = value
                floats[group, 1, j, c] = (value + HALF) >> 32


@compile_kernel
def _multiply(panels: Cells, ints: Cells, floats: Cells, depth: int, out: Cells) -> None:
    length = panels.shape[2]
    tiles = np.zeros((len(panels), len(ints), COLUMNS, ROWS), dtype=np.int64)
    for start in range(0, length, depth):
        stop = min(start + depth, length)
        for p in range(len(panels)):
            low, high, bias = panels[p, LOW], panels[p, HIGH], panels[p, BIAS]
            for g in range(len(ints)):
                _add_rounded(tiles[p, g], low, bias, ints[g, 0], ints[g, 1], start, stop)
                _add_whole(tiles[p, g], high, low, floats[g, 0], floats[g, 1], start, stop)
    offsets = length * (OFFSET >> 32)
    for i in range(out.shape[0]):
        for c in range(out.shape[1]):
            out[i, c] = tiles[i // ROWS, c // COLUMNS, c % COLUMNS, i % ROWS] - offsets


def safe_depth(matrix_peak: int, block_peak: int) -> int:
    """How many terms aₕ·b + aₗ·bₕ a tile sums at once, with every partial sum within 2^53."""
    a_high, b_high = (matrix_peak + HALF) >> 32, (block_peak + HALF) >> 32
    return min(2**53 // max(a_high * block_peak + HALF * b_high, 1), MAX_DEPTH)


def pack(matrix: Ints) -> Cells:
    """A matrix as panels of `ROWS` rows, split into halves."""
    panels = np.zeros((-(-len(matrix) // ROWS), 3, matrix.shape[1], ROWS), dtype=np.int32)
    _pack_matrix(matrix, panels)
    return panels


def multiply(panels: Cells, block: Ints, depth: int, out: Ints) -> None:
    """Set `out` to the packed matrix times `block`, for operands that `stays_small` admits."""
    shape = (-(-block.shape[1] // COLUMNS), 2, len(block), COLUMNS)
    ints, floats = np.empty(shape, dtype=np.int64), np.empty(shape, dtype=np.float64)
    _pack_block(block, ints, floats)

    def multiply_rows(start: int, stop: int) -> None:
        _multiply(panels[start // ROWS : -(-stop // ROWS)], ints, floats, depth, out[start:stop])

    map_ranges(multiply_rows, len(out), cost=0.2 * out.size * len(block), step=ROWS)


class TiledRows(DenseRows):
    """`DenseRows` on the native back end: in tiles wherever the operands are small enough."""

    @cached_property
    def _panels(self) -> Cells:
        return pack(self._matrix)

    def times(self, block: Ints) -> Ints:
        block_peak = peak(block)
        depth = safe_depth(self._peak, block_peak)
        small = stays_small(self._peak, block_peak, len(block))
        if not small or depth < MIN_DEPTH or block.shape[1] < MIN_COLUMNS:
            return super().times(block)
        out = np.empty((len(self._matrix), block.shape[1]), dtype=np.int64)
        multiply(self._panels, for_kernel(block), depth, out)
        return out
