"""All eigenpairs of symmetric matrices, at working precision or on the grid (specs/eigh.md)."""

from functools import partial

import numpy as np

from fxsvd.errors import FxOverflowError, FxValueError
from fxsvd.exact.kernel import kernel
from fxsvd.exact.scalar import scratch
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints
from fxsvd.solvers.direct import jacobi, symmetric_qr
from fxsvd.solvers.direct.arithmetic import (
    ANY_SHIFT,
    fits_range,
    rank_ascending,
    rescale,
    round_to_grid,
)
from fxsvd.solvers.direct.norm_bound import tight_shift
from fxsvd.solvers.signs import fix_signs

METHODS = {"qr": symmetric_qr, "jacobi": jacobi, "jacobi-pivot": jacobi}
# In nanoseconds: a lone matrix is worth sharing among threads, and any matrix is too long a wait
# for Ctrl-C, from these costs on.
_WORTH_SHARING, _TOO_LONG = 1e6, 3e8


def check_order(order: int, method: str) -> None:
    """Refuse an order past the method's limit."""
    if order > (limit := METHODS[method].MAX_ORDER):
        raise FxValueError(
            f"a matrix of order {order} is past the limit of {limit} for finding all eigenpairs "
            f"by {method!r}; use lobpcg or svd for a few of them"
        )


def mirrored(lower: Ints) -> Ints:
    """The symmetric matrix with this lower triangle. `lower` is zero above its diagonal."""
    whole: Ints = lower + np.tril(lower, -1).T
    return whole


def eigenpairs(a: Ints) -> tuple[Ints, Ints, int]:
    """(values, vectors, shift) of a symmetric matrix, by QR at working precision.

    The eigenvalues are values·2^shift in a's units, ascending, with |values| < 2^61. The vectors
    are columns, scaled by WORKING_ONE = 2^60, with no sign rule.
    """
    values, vectors, shifts = _solve(a[None], "qr", None)
    return values[0], vectors[0], int(shifts[0])


def grid_eigenpairs(stack: Ints, method: str, sign_rule: int) -> tuple[Ints, Ints]:
    """Ascending values and their vectors, on the grid, for a symmetric (batch, n, n) stack.

    Raises `FxOverflowError` if an eigenvalue does not fit the range.
    """
    return _solve(stack, method, sign_rule)[:2]


def _solve(stack: Ints, method: str, sign_rule: int | None) -> tuple[Ints, Ints, Ints]:
    batch, order, _ = stack.shape
    check_order(order, method)
    values, vectors = np.empty((batch, order), np.int64), np.empty(stack.shape, np.int64)
    shifts = np.full(batch, ANY_SHIFT, np.int64)
    cost = METHODS[method].cost(order)
    one_by_one = cost > (_WORTH_SHARING if batch == 1 else _TOO_LONG)
    solve = symmetric_qr.solve_large if one_by_one else symmetric_qr.solve_each
    if method != "qr":
        solve = partial(jacobi.solve_each, method == "jacobi-pivot")

    def task(start: int, stop: int) -> None:
        if order > METHODS[method].LOOSE_ORDER:
            shifts[start:stop] = [tight_shift(matrix) for matrix in stack[start:stop]]
        results = values[start:stop], vectors[start:stop], shifts[start:stop]
        solve(np.array(stack[start:stop], order="C"), *results)
        done = start + _finish(*results, sign_rule or 0)
        if done < stop:
            which = f" of matrix {done}" if batch > 1 else ""
            raise FxOverflowError(
                f"an eigenvalue{which} is beyond the range of ±2^31; scale the matrix down"
            )

    if one_by_one:
        for index in range(batch):
            task(index, index + 1)
    else:
        map_ranges(task, batch, batch * cost)
    return values, vectors, shifts


@kernel
def _finish(values: Cells, vectors: Cells, shifts: Cells, sign_rule: int) -> int:
    """Sort, and given a sign rule round too; return how many were done before one overflowed."""
    batch, order = values.shape
    ranking, row = scratch(order), scratch(order)
    for index in range(batch):
        w, v, shift = values[index], vectors[index], shifts[index]
        rank_ascending(w, ranking)
        _permute(w, ranking, row)
        for i in range(order):
            _permute(v[i], ranking, row)
        if sign_rule != 0:
            if not fits_range(max(-w[0], w[order - 1]), shift):
                return index
            for i in range(order):
                w[i] = rescale(w[i], -shift) if w[i] >= 0 else -rescale(-w[i], -shift)
            round_to_grid(v)
            fix_signs(v, 0, order, sign_rule)
    return int(batch)


def _permute(entries: Cells, ranking: Cells, room: Cells) -> None:
    for j in range(len(entries)):
        room[j] = entries[ranking[j]]
    for j in range(len(entries)):
        entries[j] = room[j]
