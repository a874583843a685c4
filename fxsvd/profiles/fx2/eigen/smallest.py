"""The rules by which `fx2` varies LOBPCG. Every size here is an `lg`."""

import numpy as np

from fxsvd.exact.block import Block
from fxsvd.exact.logarithm import BIT, lg
from fxsvd.exact.types import Ints
from fxsvd.operators import forms
from fxsvd.operators.base import Entries, Operator
from fxsvd.profiles.fx1.contract import allowed_in_value
from fxsvd.profiles.fx1.lobpcg.rules import VALUE_BITS, LobpcgRules
from fxsvd.profiles.fx1.norm import norm_estimate
from fxsvd.profiles.fx2.eigen.whole import check_norm, kept_eigenpairs
from fxsvd.solvers.signs import SC1

# A diagonal entry this many bits below the largest is what rounding left of a zero.
ZERO_BITS = 46
# Between these sizes the rule on loss needs the norm to well within 1%, which takes so many steps.
DOUBTFUL_FROM, DOUBTFUL_TO, CLOSE_STEPS = -34 * BIT, -26 * BIT, 1024
# Once in each such period, a block doubles if its spare values lie this many bits below the norm
# from the wanted ones. It stops at so many vectors, or so many entries.
GROWTH_PERIOD, CLUSTER_BITS = 32, 22
MOST_COLUMNS, MOST_ENTRIES = 512, 1 << 22


class Fx2LobpcgRules(LobpcgRules):
    def for_products(self, matrix: Operator) -> Operator:
        return forms.with_exact_products(matrix)

    def diagonal(self, entries: Entries) -> Ints:
        sizes = np.abs(diagonal := entries.diagonal())
        return np.where(sizes > sizes.max() >> ZERO_BITS, diagonal, 0)

    def all_pairs(self, entries: Entries) -> tuple[Ints, Ints]:
        ints = entries.dense_rows(0, entries.shape[0])
        return kept_eigenpairs(ints, np.array(entries.exponent), "qr", SC1)

    def norm(self, matrix: Operator, vector: Block) -> tuple[int, int]:
        norm, exponent = super().norm(matrix, vector)
        if DOUBTFUL_FROM < lg(norm, exponent) < DOUBTFUL_TO:
            norm, exponent = norm_estimate(matrix, matrix, vector, CLOSE_STEPS, VALUE_BITS)
        check_norm(norm, exponent, matrix.noise)
        return norm, exponent

    def allowed(self, top: int) -> int:
        """A matrix whose norm is below 1 is solved as closely as its multiple with the norm 1."""
        return allowed_in_value(max(top, 0)) + min(top, 0)

    def growth(self, iteration: int, spread: int, norm: int, columns: int, n: int) -> int:
        """No filter parts a cluster that fills the block, but Rayleigh-Ritz on all of it does."""
        if iteration % GROWTH_PERIOD or spread > norm >> CLUSTER_BITS:
            return 0
        most = min(2 * columns, MOST_COLUMNS, MOST_ENTRIES // n, (n - 1) // 3)
        return max(most - columns, 0)
