"""The loop: Rayleigh-Ritz on the vectors, their search directions and their last steps."""

from typing import NamedTuple

import numpy as np

from fxsvd.exact.block import FULL, Block, identity, scalars
from fxsvd.exact.logarithm import BIT, lg
from fxsvd.operators.base import Operator
from fxsvd.operators.grid import log_norms
from fxsvd.profiles.fx1.lobpcg.preconditioners import polynomial
from fxsvd.profiles.fx1.lobpcg.ritz import rayleigh_ritz
from fxsvd.profiles.fx1.lobpcg.rules import LobpcgRules
from fxsvd.profiles.fx1.lobpcg.tolerance import tolerances
from fxsvd.profiles.fx1.orthonormal import orthonormalized
from fxsvd.profiles.fx1.widths import FOUR_LIMBS, THREE_LIMBS
from fxsvd.solvers.memory import check_need, check_whole_space, lobpcg_need
from fxsvd.solvers.progress import Progress, Watcher
from fxsvd.solvers.start import StartVectors

DEFAULT_ITERS = 10_000
FIRST_BITS, FINAL_BITS = THREE_LIMBS, FOUR_LIMBS
# Each of those widths serves until the residuals lie this far below the norm.
FIRST_DEPTH, FINAL_DEPTH = 20 * BIT, 36 * BIT
# Tolerances rest on the norm, or on this part of the operator's noise if that is more. The least
# size keeps them finite for an operator that is zero.
NOISE_AS_NORM, LEAST_NORM = -4 * BIT, -100 * BIT
# After the first such period, a tied block is polished in the second half of each.
POLISH_PERIOD = 8
# Ritz values count as tied if they differ by this many bits less than the norm.
TIE_BITS = 46
# Up to this order, a run that drags on ends by taking the whole space.
MOST_WHOLE_ORDER = 2048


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


def patience(n: int, columns: int) -> int | None:
    """The iteration that takes the whole space, whose cost the earlier ones have roughly matched.

    No polynomial of modest degree parts values that cluster far below the norm.
    """
    if n > MOST_WHOLE_ORDER:
        return None
    return min(64 + n * n // (64 * columns), DEFAULT_ITERS // 2)


def smallest(
    rules: LobpcgRules,
    matrix: Operator,
    k: int,
    iters: int,
    tol: int | None,
    precond: Operator | None,
    watcher: Watcher,
) -> Pairs:
    """The k smallest pairs, to the accuracy contract or else to a residual of `tol` units."""
    n, start = matrix.shape[0], StartVectors(matrix.digest())
    matrix, columns = rules.for_products(matrix), columns_for(k, n)
    precond = None if precond is None else rules.for_products(precond)
    check_need(matrix, lobpcg_need(n, columns), k)
    norm, exponent = rules.norm(matrix, start.take(1, n))
    top = max(lg(norm, exponent), matrix.noise + NOISE_AS_NORM, LEAST_NORM)
    if columns == n:
        basis = identity(n, FULL)
    else:
        basis, _ = orthonormalized(start.take(columns, n).rounded(FIRST_BITS), start)
    images, iteration, last_resort = matrix.applied(basis, basis.bits), 0, patience(n, columns)
    while True:
        bits = basis.bits
        basis, values, coefficients = rayleigh_ritz(basis, images, columns, exponent)
        vectors = basis.mixed(coefficients, bits)
        images = matrix.applied(vectors, bits)
        along = vectors, scalars([-value for value in values], exponent)
        residuals = images.combined(1, along, bits=bits)
        sizes = log_norms(residuals)
        limits = tolerances(rules, values, exponent, sizes[-1], top, n, tol)
        active = [j for j in range(columns) if j >= k or sizes[j] > limits[j]]
        met = columns - len(active) if bits >= FINAL_BITS else 0
        if watcher is not None and iteration > 0:
            watcher(Progress(iteration, met, k, columns, vectors.digest))
        if met == k or iteration == iters or columns == n:
            vectors, _ = orthonormalized(vectors[:k].rounded(max(bits, FINAL_BITS)), start)
            return Pairs(values[:k], exponent, vectors, met == k, iteration)

        iteration += 1
        if iteration == last_resort:
            check_whole_space(n, k)
            basis, columns = identity(n, FULL), n
            images = matrix.applied(basis, FULL)
            continue
        more = rules.growth(iteration, values[-1] - values[k - 1], norm, columns, n)
        if more:  # pragma: no cover, by the vectors of fx1, whose block never grows
            columns += more
            check_need(matrix, lobpcg_need(n, columns), k)
            basis, _ = orthonormalized(vectors.joined(start.take(more, n).rounded(bits)), start)
            images = matrix.applied(basis, bits)
            continue
        may_polish = iteration >= POLISH_PERIOD and 2 * (iteration % POLISH_PERIOD) >= POLISH_PERIOD
        if may_polish and values[-1] - values[k - 1] <= norm >> TIE_BITS:
            # Search directions come to lie in a cluster that fills the block. Rayleigh-Ritz cannot
            # tell them from the better vectors, and mixes them in. So filter with no search.
            own = [values[0], *values, values[-1]]
            basis = polynomial(matrix, residuals, own, exponent, norm, iteration, vectors)
            images = matrix.applied(basis, FULL)
            continue
        if precond is None:
            own = [values[0], *(values[j] for j in active), values[-1]]
            search = polynomial(matrix, residuals[active], own, exponent, norm, iteration)
        else:
            search = precond.applied(residuals[active], bits)
        bits = max(bits, _width(top - max(sizes[:k]), settled=columns - len(active) == k))
        search = search.rounded(bits)
        if len(basis) > columns:
            steps = coefficients[active]
            steps = Block(np.ascontiguousarray(steps.ints[:, columns:]), steps.exponents, FULL)
            search = search.joined(basis[columns:].mixed(steps, bits))
        if bits > vectors.bits:
            vectors = vectors.rounded(bits)
            images = matrix.applied(vectors, bits)
        basis, images = vectors.joined(search), images.joined(matrix.applied(search, bits))


def _width(depth: int, settled: bool) -> int:
    """The width for residuals that lie this far below the norm."""
    if depth > FINAL_DEPTH:
        return FULL
    return FINAL_BITS if settled or depth > FIRST_DEPTH else FIRST_BITS
