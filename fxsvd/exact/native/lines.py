"""A compiled type for sixteen int64 at once, which each target lowers to its own vectors.

A line supports `+ * & | ^ << >>` with a line or an int. Memory is reached by address, so a kernel
that uses these must keep its addresses in bounds, and name an array for as long as it needs it:
numba frees one after its last use.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import models, register_model
from numpy.typing import NDArray

from fxsvd.exact.native.scalar import INT, define

LANES = 16
LINE_BYTES, SHORT_LINE_BYTES = 8 * LANES, 4 * LANES

Line = Any
# numba compiles a callee again for a literal or an unsigned argument, unless it is cast.
as_int: Callable[[int], int] = np.int64  # type: ignore[assignment]

I32, I64 = ir.IntType(32), ir.IntType(64)
LONGS, SHORTS = ir.VectorType(I64, LANES), ir.VectorType(I32, LANES)


class LineType(types.Type):  # type: ignore[misc]
    pass


class LineModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, LONGS)


register_model(LineType)(LineModel)
LINE = LineType("line")
INSTRUCTIONS: set[Callable[..., Any]] = set()


def picked(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(I32, len(lanes))(lanes))


def splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, I32(0))
    return picked(builder, first, [0] * LANES)


def pointer_to(builder: Any, address: Any, kind: Any) -> Any:
    """An integer address as a pointer.

    numba inlines a helper after LLVM has readied it for code generation, which can turn a + b into
    "b past the pointer a" with the offset as a. If that offset then proves to be zero, LLVM sees an
    access through a null pointer and deletes it, unless the function says that null is valid.
    """
    # llvmlite's own `add` refuses any attribute that is not on its list, as this one is not.
    set.add(builder.function.attributes, "null_pointer_is_valid")
    return builder.inttoptr(address, kind.as_pointer())


def read(builder: Any, address: Any, kind: Any) -> Any:
    return builder.load(pointer_to(builder, address, kind), align=2)


def write(builder: Any, address: Any, value: Any) -> Any:
    builder.store(value, pointer_to(builder, address, value.type), align=2)
    return ir.IntType(8).as_pointer()(None)  # numba's None


def _instruction(result: Any, *operands: Any) -> Callable[[Any], Callable[..., Any]]:
    """Turn `emit(builder, *values)` into a function for kernels to call."""

    def make(emit: Any) -> Any:
        def compiled_only() -> None:
            raise NotImplementedError(emit.__name__)

        INSTRUCTIONS.add(compiled_only)
        define(compiled_only, result, operands, emit)
        return compiled_only

    return make


@_instruction(LINE, INT)
def line_of(builder: Any, value: Any) -> Any:
    return splat(builder, value)


@_instruction(LINE, INT)
def load(builder: Any, address: Any) -> Any:
    return read(builder, address, LONGS)


@_instruction(LINE, INT)
def load_short(builder: Any, address: Any) -> Any:
    """From sixteen int32. The product of two such lines compiles to 32-bit multiplies."""
    return builder.sext(read(builder, address, SHORTS), LONGS)


@_instruction(LINE, INT)
def repeat_short(builder: Any, address: Any) -> Any:
    """One int32 in every lane."""
    return builder.sext(splat(builder, read(builder, address, I32)), LONGS)


@_instruction(INT, INT)
def load_index(builder: Any, address: Any) -> Any:
    return builder.zext(read(builder, address, I32), I64)


@_instruction(types.none, INT, LINE)
def store(builder: Any, address: Any, line: Any) -> Any:
    return write(builder, address, line)


@_instruction(types.none, INT, LINE)
def store_short(builder: Any, address: Any, line: Any) -> Any:
    return write(builder, address, builder.trunc(line, SHORTS))


@_instruction(INT, INT)
def prefetch(builder: Any, address: Any) -> Any:
    pointer = builder.inttoptr(address, ir.IntType(8).as_pointer())
    kind = ir.FunctionType(ir.VoidType(), [pointer.type, I32, I32, I32])
    function = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind)
    builder.call(function, [pointer, I32(0), I32(3), I32(1)])  # to read, into every level, as data
    return address


def _define_operator(name: str, instruction: str) -> None:
    def on_lines(builder: Any, x: Any, y: Any) -> Any:
        return getattr(builder, instruction)(x, y if y.type == LONGS else splat(builder, y))

    for function in (getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")):
        for right in (LINE, INT):
            define(function, LINE, (LINE, right), on_lines)


_OPERATORS = {"and": "and_", "or": "or_", "lshift": "shl", "rshift": "ashr"}
for _name in ("add", "mul", "xor", *_OPERATORS):
    _define_operator(_name, _OPERATORS.get(_name, _name))


def short_lines(*shape: int) -> NDArray[np.int32]:
    """An empty array of this shape in short lines, each of which is one cache line."""
    size = math.prod(shape) * LANES
    memory = np.empty(size + LANES, np.int32)
    skip = -memory.ctypes.data % SHORT_LINE_BYTES // 4
    return memory[skip : skip + size].reshape(*shape, LANES)
