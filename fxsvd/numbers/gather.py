"""Turning what a caller passes into one numpy array, with no value changed on the way.

`np.array` alone would take a list that mixes types, or that holds an `FxArray`, through floats or
text, and would drop the mask of a row.
"""

import math
import sys
from collections import deque
from collections.abc import Callable
from itertools import chain
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxError, FxTypeError, FxValueError
from fxsvd.numbers.fx import Fx
from fxsvd.numbers.memmaps import mapping_of
from fxsvd.numbers.messages import located, position
from fxsvd.numbers.on_grid import OnGrid
from fxsvd.numbers.reals import REAL_TYPES
from fxsvd.numbers.tensors import is_tensor, tensor_values

Result = TypeVar("Result")

MAX_DEPTH = 32
MAX_LIST_ENTRIES = 2**27

_SEQUENCES = (list, tuple, range, deque)
_SCALARS = (*REAL_TYPES, Fx, str, complex, np.generic)


def gathered(x: object) -> NDArray[Any]:
    """`x` as a plain array of booleans, integers, floats, or objects that are yet to be checked."""
    if isinstance(x, _SEQUENCES):
        return _from_lists(x)
    if isinstance(x, OnGrid):
        scaled = np.asarray(x.scaled)
        return _objects(map_entries(Fx.from_scaled, scaled)).reshape(scaled.shape)
    if is_tensor(x):
        x = tensor_values(x)
    if type(x) is not np.ndarray:
        _refuse_special_arrays(x)
    array = np.asarray(x)
    if mapping := mapping_of(array):
        mapping.check_whole()
    if array.dtype.kind in "biufO":
        return array
    if array.dtype.kind in "UT":
        return array.astype(object)
    if array.dtype.kind == "c" and array.size:
        first = np.argmax(array.imag != 0)
        error = FxTypeError(f"{array.flat[first]} is complex; pass the real part or the magnitude")
        raise located(error, position(first, array.shape))
    raise FxTypeError(f"dtype {array.dtype} is not real; pass integers, floats or decimal strings")


def map_entries(function: Callable[..., Result], *arrays: NDArray[Any]) -> list[Result]:
    """`function` of matching entries, in row-major order. An error gains the entry's index."""
    results: list[Result] = []
    try:
        for entries in zip(*(array.ravel().tolist() for array in arrays), strict=True):
            results.append(function(*entries))
    except FxError as error:
        raise located(error, position(len(results), arrays[0].shape)) from None
    return results


def _refuse_special_arrays(x: object) -> None:
    # Neither module is imported here: if it has not been, `x` cannot be one of its arrays.
    if "numpy.ma" in sys.modules and isinstance(x, np.ma.MaskedArray):
        mask = np.ma.getmaskarray(x)
        error = FxTypeError("masked input has no value there; fill it first, with .filled(0)")
        raise located(error, position(mask.argmax(), mask.shape) if mask.any() else ())
    if isinstance(x, getattr(sys.modules.get("galois"), "FieldArray", ())):
        raise FxTypeError("a galois array holds residues, not values; use FxArray.from_field")


def _from_lists(x: Any) -> NDArray[Any]:
    shape = _claimed_shape(x)
    level = [x]
    for depth, length in enumerate(shape):
        if _are_like_arrays(level, shape[depth:]):
            return gathered(np.array(level)).reshape(shape)
        level = [item if type(item) is list else _opened(item) for item in level]
        for index, item in enumerate(level):
            if not isinstance(item, _SEQUENCES) or len(item) != length:
                raise _ragged(item, range(length), position(index, shape[:depth]))
        level = list(chain.from_iterable(level))
    return _from_entries(level, shape).reshape(shape)


def _claimed_shape(item: Any) -> tuple[int, ...]:
    """The shape that the first entries promise, so that the limits apply before any work."""
    shape: tuple[int, ...] = ()
    while isinstance(item, _SEQUENCES) and len(shape) <= MAX_DEPTH:
        shape += (len(item),)
        item = item[0] if item else 0
    if not isinstance(item, _SEQUENCES + _SCALARS):
        shape += np.shape(item)
    if len(shape) > MAX_DEPTH:
        raise FxValueError(f"the lists are nested more than {MAX_DEPTH} deep; flatten them")
    if math.prod(max(length, 1) for length in shape) > MAX_LIST_ENTRIES:
        raise FxValueError(
            f"lists of shape {shape} hold more than {MAX_LIST_ENTRIES} entries; pass an array"
        )
    return shape


def _are_like_arrays(items: list[Any], shape: tuple[int, ...]) -> bool:
    return all(
        type(item) is np.ndarray and item.shape == shape and item.dtype == items[0].dtype
        for item in items
    )


def _opened(item: Any) -> Any:
    """An array as lists of its exact entries; anything else as it is."""
    return item if isinstance(item, _SEQUENCES + _SCALARS) else gathered(item).tolist()


def _from_entries(entries: list[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    kinds = set(map(type, entries))
    if kinds and kinds <= {float, np.float64}:
        return np.array(entries, np.float64)
    if kinds <= {int, bool, float, np.float64}:
        array = np.array(entries, None if entries else np.int64)
        # Among floats, an integer of 2^53 or more may have been rounded.
        if array.dtype.kind != "f" or np.abs(array).max() < 2.0**53:
            return array
    if len(kinds) == 1 and isinstance(entries[0], np.number):
        return gathered(np.array(entries))
    if not all(issubclass(kind, _SCALARS) for kind in kinds):
        entries = [_opened(entry) for entry in entries]
        for index, entry in enumerate(entries):
            if isinstance(entry, _SEQUENCES):
                raise _ragged(entry, 0, position(index, shape))
    return _objects(entries)


def _objects(entries: list[Any]) -> NDArray[np.object_]:
    return np.fromiter(entries, object, len(entries))


def _ragged(item: object, first: object, index: tuple[int, ...]) -> FxError:
    found, expected = (
        f"a row of {len(x)}" if isinstance(x, _SEQUENCES) else "a number" for x in (item, first)
    )
    message = f"the input is ragged: this is {found} and the first is {expected}; pad the rows"
    return located(FxValueError(message), index)
