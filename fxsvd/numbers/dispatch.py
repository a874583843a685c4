"""The stand-ins for the numpy functions that take an `Fx` or an `FxArray`."""

import inspect
import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from fxsvd.errors import FxTypeError
from fxsvd.numbers.array import FxArray, asarray, compared, matrix_product, wrapped
from fxsvd.numbers.closeness import is_close
from fxsvd.numbers.convert import scaled_from
from fxsvd.numbers.elementwise import broadcast
from fxsvd.numbers.on_grid import FUNCTIONS, UFUNCS, not_implemented
from fxsvd.numbers.powers import ldexp, power
from fxsvd.numbers.reductions import exact_sum
from fxsvd.numbers.statistics import Axes, Lines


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
_ARITHMETIC: dict[np.ufunc, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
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


def _compare(holds: Callable[[Any, Any], Any], *inputs: Any) -> Any:
    # numpy hands over its own scalars as arrays with no axes.
    return compared(holds, *(x[()] if type(x) is np.ndarray else x for x in inputs))


def _compute(operation: Callable[..., Any], *inputs: Any) -> Any:
    result = asarray(operation(*map(asarray, inputs)))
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


def _dot(a: Any, b: Any) -> Any:
    left, right = asarray(a), asarray(b)
    if right.ndim > 2:
        raise not_implemented("dot", "a stack")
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


def _isclose(
    a: object, b: object, rtol: object = 1e-5, atol: object = 1e-8, equal_nan: bool = False
) -> Any:
    return is_close(scaled_from(a), scaled_from(b), rtol, atol)[()]


def _allclose(
    a: object, b: object, rtol: object = 1e-5, atol: object = 1e-8, equal_nan: bool = False
) -> bool:
    return bool(_isclose(a, b, rtol, atol).all())


def _norm(x: FxArray, *, axis: Axes = None, keepdims: bool = False) -> Any:
    return wrapped(Lines.on_grid(x.scaled, axis, keepdims).norms()[()])


# Each of these takes only the arguments that it names.
_REWRITTEN: dict[Any, Callable[..., Any]] = {
    np.allclose: _allclose,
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
    np.isclose: _isclose,
    np.linalg.norm: _norm,
    np.mean: lambda a, axis=None, *, keepdims=False: a.mean(axis, keepdims=keepdims),
    np.ones_like: lambda a: _full_like(a, 1),
    np.outer: lambda a, b: asarray(a).reshape(-1, 1) * asarray(b).reshape(1, -1),
    np.sum: lambda a, axis=None, *, keepdims=False: a.sum(axis, keepdims=keepdims),
    np.trace: _trace,
    np.var: lambda a, axis=None, *, ddof=0, keepdims=False: a.var(
        axis, ddof=ddof, keepdims=keepdims
    ),
    np.where: _where,
}


def _call_rewritten(function: Any, /, *arguments: Any, **options: Any) -> Any:
    try:
        _signature(_REWRITTEN[function]).bind(*arguments, **options)
    except TypeError:
        raise not_implemented(function.__name__, "these arguments") from None
    return _REWRITTEN[function](*arguments, **options)


def _call_on_each(function: Any, /, *arrays: Any, **options: Any) -> Any:
    return _all_wrapped(function(*map(scaled_from, arrays), **options))


def _call_on_first(function: Any, /, *arguments: Any, **options: Any) -> Any:
    """numpy's own function, on the scaled integers of its first argument."""
    if not arguments:
        raise not_implemented(function.__name__, "its array given by keyword")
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
            raise not_implemented(function.__name__, name)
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


UFUNCS[np.matmul] = matrix_product
UFUNCS[np.ldexp] = lambda a, exponents: wrapped(ldexp(scaled_from(a), _plain(exponents))[()])
UFUNCS[np.power] = lambda a, exponent: wrapped(power(scaled_from(a), exponent)[()])
UFUNCS.update({ufunc: partial(_compare, holds) for ufunc, holds in _COMPARISONS.items()})
UFUNCS.update({ufunc: partial(_compute, operation) for ufunc, operation in _ARITHMETIC.items()})
FUNCTIONS.update({f: partial(_call_rewritten, f) for f in _REWRITTEN})
FUNCTIONS.update({f: partial(_call_on_each, f) for f in _RESHAPING})
FUNCTIONS.update({f: partial(_call_on_first, f) for f in _STRUCTURAL + _JOINING + _DESCRIBING})
