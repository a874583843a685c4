"""The loop, and when it stops. Sizes are `lg`."""

import math
from typing import NamedTuple

import numpy as np

from fxsvd.exact.block import FULL, Block, identity, scalars
from fxsvd.exact.logarithm import BIT, lg, whole_bits
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.operators.base import Operator
from fxsvd.operators.composed import check_cancellation
from fxsvd.operators.grid import log_norms
from fxsvd.solvers.lobpcg.preconditioners import polynomial
from fxsvd.solvers.lobpcg.ritz import rayleigh_ritz
from fxsvd.solvers.memory import check_memory
from fxsvd.solvers.norm import norm_estimate
from fxsvd.solvers.orthonormal import orthonormalized
from fxsvd.solvers.progress import Progress, Watcher
from fxsvd.solvers.start import StartVectors

DEFAULT_ITERS = 10_000
POWER_STEPS = 24
# Ritz values are kept to this many bits below the norm.
VALUE_BITS = 60


class Pairs(NamedTuple):
    values: list[int]
    """In multiples of 2^exponent."""
    exponent: int
    vectors: Block
    converged: bool
    iterations: int


def columns_for(k: int, n: int) -> int:
    """The block's size. Where three blocks would fill the space, the whole space is taken."""
    columns = k + max(2, k // 4)
    return n if 3 * columns >= n else columns


def smallest(
    matrix: Operator,
    k: int,
    iters: int,
    tol: int | None,
    precond: Operator | None,
    watcher: Watcher,
) -> Pairs:
    """The k smallest pairs, to the default tolerance or to a residual of `tol` units if looser."""
    n, start = matrix.shape[0], StartVectors(matrix.digest())
    columns = columns_for(k, n)
    check_memory(16 * n * columns, f"the block for k = {k}")
    norm, exponent = norm_estimate(matrix, matrix, start.take(1, n), POWER_STEPS, VALUE_BITS)
    check_cancellation(matrix.scale, lg(norm, exponent))
    size = max(lg(norm, exponent), matrix.scale - 4 * BIT, -100 * BIT)
    basis = (
        identity(n, FULL)
        if columns == n
        else orthonormalized(start.take(columns, n).rounded(38), start)[0]
    )
    images, directions, iteration = matrix.times(basis, basis.bits), None, 0
    while True:
        values, coefficients = rayleigh_ritz(basis, images, columns, exponent)
        bits, bare = basis.bits, basis.with_exponents(np.zeros(len(basis), np.int64))
        vectors = bare.mixed(coefficients, bits)
        images = matrix.times(vectors, bits)
        residuals = images.combined(
            1, (vectors, scalars([-v for v in values], exponent)), bits=bits
        )
        sizes = log_norms(residuals)
        limits = _tolerances(values, exponent, sizes[-1], size, n, tol)
        active = [j for j in range(columns) if j >= k or sizes[j] > limits[j]]
        met = columns - len(active) if bits > 38 else 0
        if watcher is not None and iteration > 0:
            watcher(Progress(iteration, met, k, columns, vectors.digest))
        if met == k or iteration == iters or columns == n:
            return Pairs(
                values[:k],
                exponent,
                orthonormalized(vectors[:k].rounded(max(bits, 51)), start)[0],
                met == k,
                iteration,
            )
        iteration += 1

        depth = whole_bits(size - min(max(sizes[:k]), max(sizes[:k])))
        wider = max(
            bits, 51 if depth > 16 or len(active) == columns - k else 38, FULL if depth > 36 else 0
        )
        if precond is None:
            own = [values[0], *(values[j] for j in active), values[-1]]
            search = polynomial(matrix, residuals[active], own, exponent, norm, iteration)
        else:
            search = precond.times(residuals[active], bits)
        search = search.rounded(wider)
        if len(basis) > columns:
            steps = Block(
                np.ascontiguousarray(coefficients.ints[active, columns:]),
                coefficients.exponents[active],
                FULL,
            )
            search = search.joined(bare[columns:].mixed(steps, wider))
        if wider > bits:
            vectors = vectors.rounded(wider)
            images = matrix.times(vectors, wider)
        basis, images = vectors.joined(search), images.joined(matrix.times(search, wider))


def _tolerances(
    values: list[int], exponent: int, last_residual: int, norm: int, n: int, tol: int | None
) -> list[int]:
    rounding = lg(8 + math.isqrt(n))
    allowed = max(-(FRACTION_BITS + 3) * BIT, norm - 48 * BIT)  # the error in a value
    loosest = norm + rounding - 34 * BIT
    floor = max(min(allowed + BIT - rounding, loosest), norm - 52 * BIT)
    if tol is not None:
        return [max(lg(tol, -FRACTION_BITS - 1), min(loosest - 2 * BIT, floor + 8 * BIT))] * len(
            values
        )
    limits = []
    for value in values:
        # A value is off by up to residual² / gap. The last Ritz value may still fall by its residual.
        gap = lg(values[-1] - value, exponent)
        for_value = (gap + allowed) // 2 + BIT - rounding if gap > last_residual + BIT else floor
        limits.append(max(min(loosest, for_value), floor))
    return limits
