"""The compiled forms of the helpers in `exact/scalar.py`, on a 128-bit integer type."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from fxsvd.exact import scalar
from fxsvd.exact.native.callees import define_callee
from fxsvd.exact.scalar import bit_length, narrow, wide, wide_product, wide_quotient

I64, I128 = ir.IntType(64), ir.IntType(128)


class WideType(types.Type):  # type: ignore[misc]
    """numba's name for a wide value. It never mixes with machine integers by accident."""


class WideModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, I128)


register_model(WideType)(WideModel)
WIDE, INT = WideType("wide"), types.int64


def define(function: Any, result: Any, operands: tuple[Any, ...], emit: Callable[..., Any]) -> None:
    """Teach numba `function` on `operands`; `emit(builder, *values)` writes its instructions."""

    def signature(*given: Any) -> Any:
        kinds = tuple(INT if isinstance(kind, types.Integer) else kind for kind in given)
        return result(*operands) if kinds == operands else None

    # numba reads the typer's parameters, so they cannot be starred.
    typers = {1: lambda a: signature(a), 2: lambda a, b: signature(a, b)}
    type_callable(function)(lambda _: typers[len(operands)])
    lower_builtin(function, *operands)(lambda _, builder, __, values: emit(builder, *values))


def _bit_length(builder: Any, value: Any) -> Any:
    leading = builder.ctlz(value, ir.IntType(1)(0))
    return builder.trunc(builder.sub(value.type(value.type.width), leading), I64)


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, x, y: builder.icmp_signed(symbol, x, y)


define(wide, WIDE, (INT,), lambda b, x: b.sext(x, I128))
define(wide_product, WIDE, (INT, INT), lambda b, x, y: b.mul(b.sext(x, I128), b.sext(y, I128)))
define(narrow, INT, (WIDE,), lambda b, x: b.trunc(x, I64))
define(bit_length, INT, (INT,), _bit_length)
define(bit_length, INT, (WIDE,), _bit_length)
define(operator.neg, WIDE, (WIDE,), lambda b, x: b.neg(x))
for _function in (operator.add, operator.iadd):
    define(_function, WIDE, (WIDE, WIDE), lambda b, x, y: b.add(x, y))
for _function in (operator.sub, operator.isub):
    define(_function, WIDE, (WIDE, WIDE), lambda b, x, y: b.sub(x, y))
for _function in (operator.lshift, operator.ilshift):
    define(_function, WIDE, (WIDE, INT), lambda b, x, y: b.shl(x, b.zext(y, I128)))
for _function in (operator.rshift, operator.irshift):
    define(_function, WIDE, (WIDE, INT), lambda b, x, y: b.ashr(x, b.zext(y, I128)))
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
for _name, _symbol in _COMPARISONS.items():
    define(getattr(operator, _name), types.boolean, (WIDE, WIDE), _comparison(_symbol))


def _divide(dividend: int, divisor: int) -> int:
    """One machine division, for dividend ≥ 0 and divisor > 0."""
    return dividend // divisor


define(_divide, INT, (INT, INT), lambda b, x, y: b.udiv(x, y))


def _wide_quotient(dividend: int, divisor: int) -> int:
    # LLVM's 128-bit division calls a library that not every platform has. Instead, each round
    # divides the leading bits by a divisor rounded up to 31 bits, which never overshoots and
    # settles 29 bits or more of the quotient.
    dropped = max(bit_length(divisor) - 31, 0)
    leading = ((divisor - 1) >> dropped) + 1
    quotient = 0
    while dividend >= wide(divisor):
        excess = max(bit_length(dividend) - dropped - 63, 0)
        part = max(_divide(narrow(dividend >> (dropped + excess)), leading), 1) << excess
        quotient += part
        dividend -= wide_product(part, divisor)
    return quotient


def _wide_root(value: int) -> int:
    # Each round doubles the bits of an estimate that stays within 1 of the root of value's
    # leading bits; this is the iteration that CPython's `math.isqrt` proves correct.
    if value == wide(0):
        return 0
    half = (bit_length(value) - 1) >> 1
    root, known = 1, 0
    for step in range(bit_length(half) - 1, -1, -1):
        before, known = known, half >> step
        leading = value >> (2 * half - before - known + 1)
        small = known < 40
        part = _divide(narrow(leading), root) if small else wide_quotient(leading, root)
        root = (root << (known - before - 1)) + part
    # The estimate can be 2^63, which has wrapped; one less is then the root.
    return root - 1 if root < 0 or wide_product(root, root) > value else root


def _scratch(shape: Any) -> Any:
    return np.zeros(shape, dtype=np.int64)


define_callee(scalar.wide_quotient, _wide_quotient)
define_callee(scalar.wide_root, _wide_root)
define_callee(scalar.scratch, _scratch)

COMPILED_FORMS = {wide, wide_product, narrow, bit_length, wide_quotient, scalar.wide_root}
COMPILED_FORMS |= {scalar.scratch}
