"""The innermost dense loop, as portable LLVM vector code that keeps a whole tile in registers."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fxsvd.exact.native.lines import (
    I32,
    I64,
    LANES,
    LINE_BYTES,
    LONGS,
    SHORTS,
    picked,
    pointer_to,
    read,
    splat,
    write,
)

TILE_ROWS = 6  # 6 × 16 int32 sums fill twelve of AVX2's sixteen registers


def _sum_loop(builder: Any, steps: Any, zeros: list[Any], terms: Callable[[Any], Any]) -> list[Any]:
    """The sums of the vectors `terms(step)` over `steps` ≥ 1 steps."""
    entry, body = builder.block, builder.append_basic_block("step")
    done = builder.append_basic_block("done")
    builder.branch(body)
    builder.position_at_end(body)
    starts = [I64(0), *zeros]
    carried = [builder.phi(start.type) for start in starts]
    added = zip(carried[1:], terms(carried[0]), strict=True)
    ends = [*(builder.add(total, term) for total, term in added)]
    ends.insert(0, builder.add(carried[0], I64(1)))
    for phi, start, end in zip(carried, starts, ends, strict=True):
        phi.add_incoming(start, entry)
        phi.add_incoming(end, body)
    builder.cbranch(builder.icmp_signed("<", ends[0], steps), body, done)
    builder.position_at_end(done)
    return ends[1:]


def _pair_products(builder: Any, x: Any, y: Any) -> Any:
    """x.low·y.low + x.high·y.high for int32 lanes that each hold two int16: x86's `pmaddwd`."""
    halves, widened = ir.VectorType(ir.IntType(16), 2 * LANES), ir.VectorType(I32, 2 * LANES)
    products = builder.mul(*(builder.sext(builder.bitcast(v, halves), widened) for v in (x, y)))
    even, odd = (list(range(first, 2 * LANES, 2)) for first in (0, 1))
    return builder.add(picked(builder, products, even), picked(builder, products, odd))


@intrinsic  # type: ignore[untyped-decorator]
def add_dense_tile(_: Any, sums: Any, rows: Any, stride: Any, panel: Any, pairs: Any) -> Any:
    """sums[r, c] += Σ rows[r, k]·panel[k, c] over `pairs` pairs of int16, summed in int32.

    The arrays are given by address, and `sums` is int64.
    """

    def emit(_: Any, builder: Any, __: Any, values: list[Any]) -> None:
        sums, rows, stride, panel, pairs = values
        starts = [builder.add(rows, builder.mul(stride, I64(r))) for r in range(TILE_ROWS)]

        def element(address: Any, index: Any, kind: Any) -> Any:
            pointer = builder.gep(pointer_to(builder, address, kind), [index])
            return builder.load(pointer, align=2)

        def terms(step: Any) -> Any:
            line = element(panel, step, SHORTS)
            for start in starts:
                yield _pair_products(builder, splat(builder, element(start, step, I32)), line)

        for row, total in enumerate(_sum_loop(builder, pairs, [SHORTS(None)] * TILE_ROWS, terms)):
            target = builder.add(sums, I64(LINE_BYTES * row))
            before = read(builder, target, LONGS)
            write(builder, target, builder.add(before, builder.sext(total, LONGS)))

    return types.void(*[types.int64] * 5), emit
