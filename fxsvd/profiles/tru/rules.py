"""The `tru-0.1` SVD, with an honest account of how good its result is."""

from fractions import Fraction
from functools import partial

from fxsvd.errors import FxValueError
from fxsvd.exact.logarithm import lg
from fxsvd.exact.types import Ints
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.encoding import digest_arrays
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.operators.base import Operator
from fxsvd.operators.build import rounded_to_grid
from fxsvd.operators.callback import Callbacks
from fxsvd.operators.stack import Stack
from fxsvd.profiles.rules import Rules
from fxsvd.profiles.tru import functions
from fxsvd.profiles.tru.iteration import tru_products, tru_svd
from fxsvd.solvers.direct.svd import GridTriples
from fxsvd.solvers.driver import Solution
from fxsvd.solvers.memory import check_cells, subspace_need
from fxsvd.solvers.progress import Progress, Watcher
from fxsvd.solvers.residual import measured
from fxsvd.verification.rational import UNIT, root_above
from fxsvd.verification.residuals import Side


class TruRules(Rules):
    def matrix_from(self, A: object) -> Operator | Stack:
        return rounded_to_grid(A)

    def matvec(self, matrix: FxArray, x: FxArray) -> FxArray:
        return functions.matvec(matrix, x)

    def solve(self, matrix: Operator, k: int, iters: int | None, watcher: Watcher) -> Solution:
        assert iters is not None
        if matrix.entries is None and not isinstance(matrix, Callbacks):
            raise FxValueError('the profile "tru-0.1" takes no composed operator; use "fx1"')
        m, n = matrix.shape
        if m != n:
            raise FxValueError(f'the profile "tru-0.1" needs a square matrix, and this is {m}×{n}')
        check_cells(subspace_need(n, min(k, n)).cells, f"the block for k = {k}")
        report = partial(_report, watcher)
        if isinstance(matrix, Callbacks):
            u, sigma, v = tru_svd(n, matrix.on_grid, matrix.T.on_grid, k, iters, report)
            # The residuals are measured through the same functions, on inputs scaled to suit σ₁.
            matrix.use_range(lg(int(sigma.max(initial=0)), -FRACTION_BITS))
        else:
            u, sigma, v = tru_svd(n, *tru_products(matrix), k, iters, report)
        triples = measured(matrix, u, sigma, v)
        return Solution(triples, _meets_contract(triples), iters)


def _report(watcher: Watcher, iteration: int, block: Ints) -> None:
    if watcher is not None:
        count, vectors = block.shape[1], FxArray.adopt(block)
        watcher(Progress(iteration, 0, count, count, lambda: digest_arrays("block", vectors)))


def _meets_contract(triples: GridTriples) -> bool:
    """Whether the residuals and the orthonormality are within the bounds of docs/accuracy.md.

    The answer is part of the frozen result, so the bounds are stated here and not taken from
    `verify`, whose own may tighten.
    """
    u, sigma, v, residuals = triples
    rounding, norm = root_above(len(u)) * UNIT, int(sigma.max(initial=0)) * UNIT
    return (
        int(residuals.max(initial=0)) * UNIT <= UNIT + (8 * UNIT + rounding) * norm
        and max(_skew(u), _skew(v)) <= 4 * UNIT + rounding
    )


def _skew(vectors: Ints) -> Fraction:
    """The largest magnitude in YᵀY − I. `Side` finds it from the vectors alone."""
    unmeasured = [Fraction(0)] * vectors.shape[1]
    return Side(unmeasured, unmeasured, vectors).skew
