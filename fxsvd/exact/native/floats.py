"""Compiled types for a panel's row of eight floats, and for a tile of several rows.

Each target lowers them to its own vectors. They support `+ - *` among themselves, with no fast-math
flag, so LLVM may neither fuse nor reorder anything. Memory is reached by address, so a kernel that
uses these must keep its addresses in bounds, and must be given its arrays by its caller: numba
frees an array of its own after its last mention.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

from fxsvd.exact.native.lines import picked, read, write
from fxsvd.exact.native.scalar import INT, define
from fxsvd.exact.panel_interface import FLOAT_BYTES, PANEL_LANES

ROW_BYTES = PANEL_LANES * FLOAT_BYTES
# Eight running sums keep both multipliers of a core busy. AVX-512 holds a row in one register, and
# other targets need two or more, so they reach that many sums with fewer rows.
_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2]
TILE_ROWS = 8 if "+avx512f" in _FEATURES else 4

Row: TypeAlias = Any
Tile: TypeAlias = Any
DOUBLE, I32, I64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)


class FloatsType(types.Type):  # type: ignore[misc]
    """numba's name for `count` floats in vector registers."""

    def __init__(self, count: int) -> None:
        super().__init__(f"floats{count}")
        self.count = count


class FloatsModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: FloatsType) -> None:
        super().__init__(manager, numba_type, ir.VectorType(DOUBLE, numba_type.count))


register_model(FloatsType)(FloatsModel)
ROW, TILE = FloatsType(PANEL_LANES), FloatsType(TILE_ROWS * PANEL_LANES)


def _instruction(result: Any, *operands: Any) -> Callable[[Any], Callable[..., Any]]:
    """Turn `emit(builder, *values)` into a function for kernels. A type of None is that of the
    last argument, so one instruction serves rows and tiles."""

    def make(emit: Any) -> Any:
        def typed(*given: Any) -> Any:
            kinds = [given[-1] if kind is None else kind for kind in (result, *operands)]
            return kinds[0](*kinds[1:]), lambda _, builder, __, values: emit(builder, *values)

        # numba reads the typer's parameters, so they cannot be starred.
        typers = {
            1: lambda _, a: typed(a),
            2: lambda _, a, b: typed(a, b),
            3: lambda _, a, b, c: typed(a, b, c),
        }
        typer: Any = typers[len(operands)]
        typer.__name__ = typer.__qualname__ = emit.__name__
        return intrinsic(typer)

    return make


def _in_rows(builder: Any, values: list[Any]) -> Any:
    """A row for each value, with that value in every lane."""
    vector = ir.VectorType(DOUBLE, len(values))(None)
    for index, value in enumerate(values):
        vector = builder.insert_element(vector, value, I32(index))
    return picked(
        builder, vector, [index // PANEL_LANES for index in range(len(values) * PANEL_LANES)]
    )


@_instruction(ROW, types.float64)
def row_of(builder: Any, value: Any) -> Any:
    """One value in every lane."""
    return _in_rows(builder, [value])


@_instruction(TILE, ROW)
def tile_of(builder: Any, row: Any) -> Any:
    """One row in every row."""
    return picked(builder, row, list(range(PANEL_LANES)) * TILE_ROWS)


@_instruction(ROW, INT)
def load_row(builder: Any, address: Any) -> Any:
    return read(builder, address, ir.VectorType(DOUBLE, PANEL_LANES))


@_instruction(TILE, INT)
def load_tile(builder: Any, address: Any) -> Any:
    return read(builder, address, ir.VectorType(DOUBLE, TILE.count))


def _repeated(builder: Any, address: Any, stride: Any, count: int) -> Any:
    """A tile whose row r repeats the `count` floats at address + r·stride."""
    places = [builder.add(address, builder.mul(stride, I64(r))) for r in range(TILE_ROWS)]
    pattern, kind = list(range(count)) * (PANEL_LANES // count), ir.VectorType(DOUBLE, count)
    rows = [picked(builder, read(builder, place, kind), pattern) for place in places]
    # Joining whole rows, pair by pair, lets LLVM see that each is one broadcast from memory.
    while len(rows) > 1:
        lanes = ir.VectorType(I32, 2 * rows[0].type.count)(list(range(2 * rows[0].type.count)))
        rows = [
            builder.shuffle_vector(a, b, lanes) for a, b in zip(rows[::2], rows[1::2], strict=True)
        ]
    return rows[0]


@_instruction(TILE, INT, INT)
def load_entries(builder: Any, address: Any, stride: Any) -> Any:
    """Row r has, in every lane, the float at address + r·stride."""
    return _repeated(builder, address, stride, 1)


@_instruction(TILE, INT, INT)
def load_pairs(builder: Any, address: Any, stride: Any) -> Any:
    """Row r has, in every two lanes, the two floats at address + r·stride."""
    return _repeated(builder, address, stride, 2)


@_instruction(types.none, INT, None)
def store(builder: Any, address: Any, value: Any) -> Any:
    return write(builder, address, value)


@_instruction(None, None, None, None)
def fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c with one rounding. A target without the instruction calls the C library's `fma`."""
    kind = ir.FunctionType(a.type, [a.type] * 3)
    name = f"llvm.fma.v{a.type.count}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [a, b, c])


def _on_bits(instruction: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        words = ir.VectorType(I64, a.type.count)
        result = getattr(builder, instruction)(builder.bitcast(a, words), builder.bitcast(b, words))
        return builder.bitcast(result, a.type)

    emit.__name__ = f"{instruction}_bits"
    return _instruction(None, None, None)(emit)


# These treat each lane's 64 bits as an integer that wraps. Zero has no bit set in either reading.
add_bits, subtract_bits = _on_bits("add"), _on_bits("sub")


@_instruction(None, INT, None)
def repeat_bits(builder: Any, count: Any, value: Any) -> Any:
    """What `add_bits` makes of `count` such values."""
    words = ir.VectorType(I64, value.type.count)
    counts = picked(builder, builder.insert_element(words(None), count, I32(0)), [0] * words.count)
    return builder.bitcast(builder.mul(builder.bitcast(value, words), counts), value.type)


def _define_operator(function: Any, instruction: str) -> None:
    for kind in (ROW, TILE):
        define(function, kind, (kind, kind), lambda b, x, y: getattr(b, instruction)(x, y))


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")


@_instruction(types.none, INT)
def set_rounding(builder: Any, mode: Any) -> Any:
    """Set this thread's rounding mode, numbered as by C's FLT_ROUNDS."""
    kind = ir.FunctionType(ir.VoidType(), [I32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.set.rounding")
    builder.call(function, [builder.trunc(mode, I32)])
    return ir.IntType(8).as_pointer()(None)  # numba's None
