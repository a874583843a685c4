"""The two innermost loops, as portable LLVM vector code that each target lowers to its own width.

Both take addresses rather than arrays, and add exact sums into an int64 tile.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANES = 16
TILE_ROWS = 6  # 6 × 16 int32 sums fill twelve of AVX2's sixteen registers
# Short rows end unpredictably, so the processor does not fetch later lines by itself.
LOOKAHEAD = 16

I16, I32, I64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)


def _vector(element: Any, count: int = LANES) -> Any:
    return ir.VectorType(element, count)


def _at(builder: Any, address: Any, offset: Any, kind: Any) -> Any:
    """A pointer to a `kind` that lies `offset` bytes past `address`."""
    base = builder.inttoptr(address, ir.IntType(8).as_pointer())
    return builder.bitcast(builder.gep(base, [offset]), kind.as_pointer())


def _load(builder: Any, address: Any, offset: Any, kind: Any) -> Any:
    return builder.load(_at(builder, address, offset, kind), align=2)


def _pick(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, _vector(I32, len(lanes))(lanes))


def _splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_vector(value.type)(None), value, I32(0))
    return _pick(builder, first, [0] * LANES)


def _sum_loop(builder: Any, steps: Any, zeros: list[Any], terms: Callable[[Any], Any]) -> list[Any]:
    """The sums of the vectors `terms(step)` over `steps` ≥ 1 steps, kept in registers."""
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


def _add_into(builder: Any, address: Any, row: int, sums: Any) -> None:
    target = _at(builder, address, I64(8 * LANES * row), _vector(I64))
    builder.store(builder.add(builder.load(target, align=8), sums), target, align=8)


def _prefetch(builder: Any, pointer: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [pointer.type, I32, I32, I32])
    function = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind)
    builder.call(function, [pointer, I32(0), I32(3), I32(1)])  # to read, into every level, as data


def _pair_products(builder: Any, x: Any, y: Any) -> Any:
    """x.low·y.low + x.high·y.high for int32 lanes that each hold two int16: x86's `pmaddwd`."""
    halves, widened = _vector(I16, 2 * LANES), _vector(I32, 2 * LANES)
    products = builder.mul(*(builder.sext(builder.bitcast(v, halves), widened) for v in (x, y)))
    even, odd = (list(range(first, 2 * LANES, 2)) for first in (0, 1))
    return builder.add(_pick(builder, products, even), _pick(builder, products, odd))


@intrinsic  # type: ignore[untyped-decorator]
def add_dense_tile(_: Any, sums: Any, rows: Any, stride: Any, panel: Any, pairs: Any) -> Any:
    """sums[r, c] += Σ rows[r, k]·panel[k, c] over `pairs` pairs of int16, summed in int32."""

    def emit(_: Any, builder: Any, __: Any, values: list[Any]) -> None:
        sums, rows, stride, panel, pairs = values
        starts = [builder.add(rows, builder.mul(stride, I64(r))) for r in range(TILE_ROWS)]

        def terms(step: Any) -> Any:
            line = _load(builder, panel, builder.mul(step, I64(4 * LANES)), _vector(I32))
            for start in starts:
                pair = _load(builder, start, builder.mul(step, I64(4)), I32)
                yield _pair_products(builder, _splat(builder, pair), line)

        totals = _sum_loop(builder, pairs, [_vector(I32)(None)] * TILE_ROWS, terms)
        for row, total in enumerate(totals):
            _add_into(builder, sums, row, builder.sext(total, _vector(I64)))

    return types.void(*[types.int64] * 5), emit


@intrinsic  # type: ignore[untyped-decorator]
def add_sparse_row(_: Any, sums: Any, values: Any, columns: Any, panel: Any, count: Any) -> Any:
    """sums[c] += Σ values[k]·panel[columns[k], c] over `count` ≥ 1 int32, summed in int64.

    `columns` is read up to LOOKAHEAD entries further on.
    """

    def emit(_: Any, builder: Any, __: Any, arguments: list[Any]) -> None:
        sums, values, columns, panel, count = arguments

        def line_of(offset: Any) -> Any:
            column = builder.zext(_load(builder, columns, offset, I32), I64)
            return builder.mul(column, I64(4 * LANES))

        def terms(step: Any) -> Any:
            offset = builder.mul(step, I64(4))
            later = line_of(builder.add(offset, I64(4 * LOOKAHEAD)))
            _prefetch(builder, _at(builder, panel, later, ir.IntType(8)))
            value = builder.sext(_splat(builder, _load(builder, values, offset, I32)), _vector(I64))
            line = _load(builder, panel, line_of(offset), _vector(I32))
            yield builder.mul(value, builder.sext(line, _vector(I64)))

        _add_into(builder, sums, 0, *_sum_loop(builder, count, [_vector(I64)(None)], terms))

    return types.void(*[types.int64] * 5), emit
