"""The numpy functions that take an `FxArray`. Any other is refused, never run in floats."""

import inspect
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from fxsvd.errors import FxTypeError
from fxsvd.numbers.array import FxArray, asarray, compared, wrapped
from fxsvd.numbers.convert import scaled_from
from fxsvd.numbers.elementwise import broadcast
from fxsvd.numbers.reductions import exact_sum


def _choosing(choose: np.ufunc) -> Callable[[FxArray, FxArray], FxArray]:
    return lambda a, b: FxArray.adopt(np.asarray(choose(*broadcast(a.scaled, b.scaled))))


_COMPARISONS: dict[np.ufunc, Callable[[Any, Any], Any]] = {
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}
_UFUNCS: dict[np.ufunc, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.matmul: operator.matmul,
    np.negative: operator.neg,
    np.positive: operator.pos,
    np.absolute: operator.abs,
    np.sqrt: FxArray.sqrt,
    np.exp: FxArray.exp,
    np.log: FxArray.ln,
    np.square: lambda a: a * a,
    np.sign: lambda a: asarray(np.sign(a.scaled)),
    np.minimum: _choosing(np.minimum),
    np.maximum: _choosing(np.maximum),
}


def call_ufunc(
    ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    if method != "__call__":
        raise _refusal(f"{ufunc.__name__}.{method}")
    if options or (ufunc not in _UFUNCS and ufunc not in _COMPARISONS):
        raise _refusal(ufunc.__name__, *options)
    if ufunc in _COMPARISONS:
        # numpy hands over its own scalars as arrays with no axes.
        sides = (x[()] if type(x) is np.ndarray else x for x in inputs)
        return compared(_COMPARISONS[ufunc], *sides)
    result = asarray(_UFUNCS[ufunc](*map(asarray, inputs)))
    return result if result.ndim else result.item()


def _named(names: str) -> list[Any]:
    return [getattr(np, name) for name in names.split()]


# These only move, pick or order the entries of their first argument.
_STRUCTURAL = _named(
    "amax amin array_split broadcast_to copy delete diag diagflat diagonal dsplit expand_dims flip "
    "fliplr flipud hsplit matrix_transpose max min moveaxis ravel repeat reshape roll rot90 sort "
    "split squeeze swapaxes take take_along_axis tile transpose tril triu vsplit zeros_like"
)
# Their first argument is a sequence of arrays.
_JOINING = _named("column_stack concatenate dstack hstack stack vstack")
# All their arguments are arrays.
_RESHAPING = _named("atleast_1d atleast_2d atleast_3d broadcast_arrays")
# Their answers are indices, counts or truth values.
_DESCRIBING = _named(
    "all any argmax argmin argsort argwhere count_nonzero flatnonzero ndim nonzero shape size"
)
# Options that would be read as scaled integers, or would let something else be taken for them.
_UNSAFE_OPTIONS = ("dtype", "out", "initial")


def _dot(a: object, b: object) -> Any:
    left, right = asarray(a), asarray(b)
    if right.ndim > 2:
        raise _refusal("dot", "a stack")
    return left * right if 0 in (left.ndim, right.ndim) else left @ right


def _trace(a: FxArray, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return a.diagonal(offset, axis1, axis2).sum(-1)


def _clip(a: object, a_min: object = None, a_max: object = None) -> Any:
    low, high = (None if bound is None else scaled_from(bound) for bound in (a_min, a_max))
    return wrapped(np.clip(scaled_from(a), low, high))


def _full_like(a: FxArray, fill_value: object) -> FxArray:
    return FxArray.adopt(np.full(a.shape, scaled_from(fill_value)))


def _blocks(arrays: object) -> Any:
    return [*map(_blocks, arrays)] if isinstance(arrays, list) else scaled_from(arrays)


def _where(condition: object, x: object, y: object) -> FxArray:
    chosen = condition.scaled if isinstance(condition, FxArray) else np.asarray(condition)
    return FxArray.adopt(np.where(chosen, scaled_from(x), scaled_from(y)))


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.append: lambda arr, values, axis=None: wrapped(
        np.append(scaled_from(arr), scaled_from(values), axis)
    ),
    np.array_equal: lambda a1, a2: np.array_equal(scaled_from(a1), scaled_from(a2)),
    np.block: lambda arrays: wrapped(np.block(_blocks(arrays))),
    np.clip: _clip,
    np.cumsum: lambda a, axis=None: a.cumsum(axis),
    np.diff: lambda a, *, axis=-1: wrapped(exact_sum(a.scaled, lambda x: np.diff(x, axis=axis))),
    np.dot: _dot,
    np.empty_like: lambda prototype: _full_like(prototype, 0),
    np.full_like: _full_like,
    np.insert: lambda arr, obj, values, axis=None: wrapped(
        np.insert(scaled_from(arr), _plain(obj), scaled_from(values), axis)
    ),
    np.ones_like: lambda a: _full_like(a, 1),
    np.outer: lambda a, b: asarray(a).reshape(-1, 1) * asarray(b).reshape(1, -1),
    np.sum: lambda a, axis=None, *, keepdims=False: a.sum(axis, keepdims=keepdims),
    np.trace: _trace,
    np.where: _where,
}


def call_function(function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if function in _FUNCTIONS:
        try:
            _signature(_FUNCTIONS[function]).bind(*arguments, **options)
        except TypeError:
            raise _refusal(function.__name__, "these arguments") from None
        return _FUNCTIONS[function](*arguments, **options)
    if function in _RESHAPING:
        return _all_wrapped(function(*map(scaled_from, arguments), **options))
    if function not in _STRUCTURAL + _JOINING + _DESCRIBING:
        raise _refusal(f"{function.__module__}.{function.__name__}".removeprefix("numpy."))
    if not arguments:
        raise _refusal(function.__name__, "its array given by keyword")
    first, *rest = arguments
    _check_options(function, rest, options)
    if function in _JOINING:
        return wrapped(function([*map(scaled_from, first)], *rest, **options))
    # The array itself, not its read-only view, so that a view of it can be assigned to.
    result = function(asarray(first)._scaled, *rest, **options)
    return result if function in _DESCRIBING else _all_wrapped(result)


def _check_options(function: Any, rest: list[Any], options: dict[str, Any]) -> None:
    # numpy 2.0 gives no signature for `concatenate`, whose second argument is the axis.
    names = ["axis", "out"] if function in _JOINING else [*_signature(function).parameters][1:]
    for name, value in (dict(zip(names, rest, strict=False)) | options).items():
        if name in _UNSAFE_OPTIONS and value is not None:
            raise _refusal(function.__name__, name)
        _plain(value)


def _plain(option: Any) -> Any:
    if isinstance(option, FxArray):
        raise FxTypeError("an FxArray cannot be an index, an axis or a count; pass integers")
    return option


def _all_wrapped(result: Any) -> Any:
    if isinstance(result, list | tuple):
        return type(result)(map(wrapped, result))
    return wrapped(result)


@cache
def _signature(function: Any) -> inspect.Signature:
    return inspect.signature(function)


def _refusal(name: str, *options: str) -> FxTypeError:
    how = f" with {', '.join(options)}" if options else ""
    return FxTypeError(
        f"numpy.{name}{how} is not implemented for FxArray; "
        "call .to_float() first if a result in floating point will do"
    )
