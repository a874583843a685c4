"""Arrays of any real type, rounded to the grid exactly."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxError, FxTypeError
from fxsvd.exact.backend import current_backend
from fxsvd.exact.types import Ints
from fxsvd.numbers.elementwise import run_kernel
from fxsvd.numbers.field import FRACTION_BITS, LIMIT, ONE, P, from_residues
from fxsvd.numbers.fx import Fx
from fxsvd.numbers.gather import gathered, map_entries
from fxsvd.numbers.loss import check_loss, finely_scaled, fitting_scale, safe_peak
from fxsvd.numbers.messages import located, overflow, position, shown
from fxsvd.numbers.on_grid import OnGrid
from fxsvd.numbers.reals import rounded

__all__ = ["fitting_scale", "from_raw", "from_scaled", "scaled_from"]

# Up to this many floats, numpy's few passes cost less than loading a compiled kernel repays.
FEW_FLOATS = 1 << 13
_LARGEST = np.float64(LIMIT / ONE)  # 2^31 − 1/2, exactly


def scaled_from(x: object, *, refuse_loss: bool = False) -> Ints:
    """The scaled integers nearest `x`, in a new C-ordered array unless `x` is an `FxArray`.

    With `refuse_loss`, input that would lose over 1% of its norm is refused. In a stack of
    matrices the rule holds for each one.
    """
    if isinstance(x, OnGrid):
        return np.asarray(x.scaled, np.int64)
    if isinstance(x, list | tuple) and are_like_rows(x):
        return np.array([row.scaled for row in x], np.int64)
    values = gathered(x)
    if values.size == 0:
        return np.zeros(values.shape, np.int64)
    if values.dtype.kind in "biu":
        return _from_whole_numbers(values)
    scaled, peak = _from_floats(values) if values.dtype.kind == "f" else _from_objects(values)
    if refuse_loss and (values.ndim > 2 or peak < safe_peak(values.size)):
        _check_each_loss(values, scaled)
    return scaled


def from_raw(residues: object) -> Ints:
    """The scaled integers that a caller's residues stand for."""
    return from_residues(_integers(residues, 0, P - 1, Fx.from_raw).astype(np.uint64, order="C"))


def from_scaled(scaled: object) -> Ints:
    """A checked copy of a caller's scaled integers."""
    return _integers(scaled, -LIMIT, LIMIT, Fx.from_scaled).astype(np.int64, order="C")


def are_like_rows(rows: Sequence[Any]) -> bool:
    """Whether `rows` are already on the grid, in one shape, and need only be stacked."""
    on_grid = all(isinstance(row, OnGrid) for row in rows)
    return on_grid and len({getattr(row, "shape", ()) for row in rows}) == 1


def _integers(x: object, low: int, high: int, check: Callable[[Any], Fx]) -> NDArray[Any]:
    values = gathered(x)
    if values.dtype.kind == "O":
        map_entries(check, values)
    elif values.size and values.dtype.kind not in "iu":
        raise FxTypeError(
            f"expected integers, not {values.dtype} such as {values.flat[0]}; "
            "use fxsvd.asarray for values, and keep residues in uint64 or Python ints"
        )
    elif values.size and (int(values.min()) < low or int(values.max()) > high):
        first = np.argmax((values < low) | (values > high))
        try:
            check(values.flat[first])
        except FxError as error:
            raise located(error, position(first, values.shape)) from None
    return values


def _from_whole_numbers(values: NDArray[Any]) -> Ints:
    if max(-int(values.min()), int(values.max())) > LIMIT >> FRACTION_BITS:
        raise _refusal(values, unfit(values))
    scaled = values.astype(np.int64, order="C")
    scaled <<= FRACTION_BITS
    return scaled


def _from_objects(values: NDArray[Any]) -> tuple[Ints, int]:
    entries = map_entries(rounded, values)
    peak = max(map(abs, entries))
    if peak > LIMIT:
        raise _refusal(values, np.array([abs(entry) > LIMIT for entry in entries]))
    return np.array(entries, np.int64).reshape(values.shape), peak


def _from_floats(values: NDArray[Any]) -> tuple[Ints, int]:
    """The scaled integers, and a magnitude that at least one of them reaches."""
    suits_kernel = values.size > FEW_FLOATS and values.itemsize <= 8
    if suits_kernel and (kernels := current_backend().elementwise):
        scaled, peaks = run_kernel(kernels.round_floats, 1.0, np.float64, values)
        if max(peaks) > LIMIT:
            raise _refusal(values, unfit(values))
        return scaled, max(peaks)
    return _from_floats_in_numpy(values)


def _from_floats_in_numpy(values: NDArray[Any]) -> tuple[Ints, int]:
    # Every step is exact: scaling by a power of two, truncation, and a float less its whole part.
    peak = np.abs(values).max()
    if not peak <= _LARGEST and (outside := unfit(values)).any():
        raise _refusal(values, outside)
    kind = np.longdouble if values.itemsize > 8 else np.float64
    units = np.multiply(values.reshape(-1), ONE, dtype=kind)
    scaled = units.astype(np.int64)
    units -= scaled
    units += units
    scaled += units.astype(np.int64)
    return scaled.reshape(values.shape), int(kind(peak) * ONE)


def unfit(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Which whole numbers or floats do not round into the range."""
    if values.dtype.kind != "f":
        return np.asarray((values > _LARGEST) | (values < -_LARGEST))
    # The difference is exact wherever it is small. A float wider than 64 bits can be a little
    # above the largest value and still round down to it.
    return ~np.asarray(np.abs(values) - _LARGEST < 0.5 / ONE)


def _refusal(values: NDArray[Any], outside: NDArray[np.bool_]) -> FxError:
    """The error for the first entry that is not finite or, failing that, the first unfit one."""
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        outside = ~np.isfinite(values)
    first = np.argmax(outside)
    return refusal_of(
        position(first, values.shape), values.flat[first], partial(fitting_scale, values)
    )


def refusal_of(index: Sequence[int], value: object, scale: Callable[[], int]) -> FxError:
    """The error for an entry that is not finite, or that would fit after scaling by 2^scale()."""
    try:
        rounded(value)
    except FxError as error:
        return located(error, index)
    return located(overflow(shown(value), scale()), index)


def _check_each_loss(values: NDArray[Any], scaled: Ints) -> None:
    stack = values.shape[:-2]
    matrices = scaled.reshape(math.prod(stack), -1)
    safe = safe_peak(matrices.shape[1])
    # A matrix's first few entries nearly always settle it, which saves a pass over the stack.
    for number in np.flatnonzero(np.abs(matrices[:, :8]).max(axis=1) < safe):
        if np.abs(matrices[number]).max() < safe:
            index = position(number, stack)
            matrix = np.asarray(values[index], values.dtype)
            try:
                fine = finely_scaled(matrix).ravel()
                check_loss(matrices[number], fine, partial(fitting_scale, matrix))
            except FxError as error:
                raise located(error, index) from None
