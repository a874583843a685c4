"""A table of samples, and the two things that an estimator does with one (specs/derived.md).

Every sum is one of integers. Floats meet only in single IEEE 754 operations, entry by entry, which
every machine rounds alike under `to_nearest`.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import cached_property, partial, wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

from fxsvd.api.svd import svd
from fxsvd.exact.factor import Factor
from fxsvd.exact.native.rounding_mode import map_rounding_to_nearest, rounding_to_nearest
from fxsvd.exact.panel_interface import PANEL_BITS
from fxsvd.exact.products import dense_multiplier
from fxsvd.exact.types import Ints
from fxsvd.exact.wide import WORD_BITS, WORD_MASK, Wide
from fxsvd.numbers.field import FRACTION_BITS, ONE
from fxsvd.numbers.reals import binary_exponent
from fxsvd.numbers.sparse_operand import is_sparse
from fxsvd.operators.base import CompressedRows, Operator
from fxsvd.operators.build import kept_as_given
from fxsvd.operators.composed import Product
from fxsvd.operators.kept.matrix import KeptMatrix
from fxsvd.operators.kept.stack import keep_each
from fxsvd.operators.kept.values import times_power
from fxsvd.solvers.moments import Floats, Moments
from fxsvd.solvers.signs import column_signs

# The matrix is scaled to a Frobenius norm of about 2^this. A unit is then 2^-46 of that norm, which
# is the solver's own precision, whatever the scale of the data.
NORM_BITS = 14
# A dense table is projected in bands that stay in the cache, but have enough rows to fill tiles.
_BAND_ENTRIES, _LEAST_BAND = 1 << 17, 128

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Axes(NamedTuple):
    """The leading right singular vectors, as rows, and their exact singular values."""

    components: Floats
    values: list[Fraction]


class Samples:
    """A dense or sparse table of finite floats, with a sample in each row."""

    def __init__(self, table: Any) -> None:
        self.table, self.is_sparse = table, is_sparse(table)

    @cached_property
    def _kept(self) -> KeptMatrix:
        return _kept(self.table)

    @cached_property
    def moments(self) -> Moments:
        if not self.is_sparse:
            return Moments.of_dense(self.table)
        entries = self._kept.arrays("fitting")
        assert isinstance(entries, CompressedRows)
        return Moments.of_sparse(entries, self._kept.shape, self._kept.exponent)

    def axes(self, k: int, mean: Floats | None = None) -> Axes:
        """The k leading axes, about the origin or about the table's `mean`."""
        square = self.moments.total_square() if mean is None else self.moments.total_spread()
        scale = NORM_BITS - (binary_exponent(square) or 0) // 2
        if square == 0:  # Every direction is as good as another.
            return Axes(np.eye(k, self.table.shape[1]), [Fraction(0)] * k)
        result = svd(self._matrix(mean, scale), k, profile="fx2")
        # scikit-learn's rule is SC-1 on the right vectors.
        components = (result.v.scaled * column_signs(result.v.scaled)).T
        values = [times_power(x, -FRACTION_BITS - scale) for x in result.sigma.scaled.tolist()]
        return Axes(np.ascontiguousarray(components / ONE), values)

    def _matrix(self, mean: Floats | None, scale: int) -> Operator:
        """The table less its mean, times 2^scale. A sparse one is centred lazily."""
        if mean is None:
            return _scaled(self._kept, scale)
        if not self.is_sparse:
            return _scaled(_kept(self.table - mean), scale)
        ones = _kept(np.ones((self.table.shape[0], 1)))
        return _scaled(self._kept, scale) + Product(ones, _scaled(_kept(-mean[None]), scale))

    def times(self, rows: Floats, mean: Floats | None = None) -> Floats:
        """(table − mean) @ rows.T, from exact sums."""
        ints, exponents = _kept_rows(rows)
        if self.is_sparse:
            product = _floats(self._kept.exact.exact_times(ints.T), self._kept.exponent + exponents)
            return product if mean is None else product - Samples(mean[None]).times(rows)
        m, n = self.table.shape
        product = np.empty((m, len(rows)))
        if product.size == 0:
            return product
        multiplier = dense_multiplier(Factor.of(ints.T, PANEL_BITS), reused=True)
        step = max(_BAND_ENTRIES // max(n, len(rows)), _LEAST_BAND)

        def project(first: int, last: int) -> None:
            for start in range(first, last, step):
                band = self.table[start : start + step]
                samples, own = _kept_rows(band if mean is None else band - mean)
                exact = multiplier.product(samples, PANEL_BITS)
                product[start : start + step] = _floats(exact, own[:, None] + exponents)

        map_rounding_to_nearest(project, m, m * n * (1 + len(rows) / 8), step)
        return product


def to_nearest(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """`method`, with floats rounded to nearest whatever mode its caller has set."""

    @wraps(method)
    def run(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        return rounding_to_nearest(partial(method, *arguments, **options))

    return run


def _kept(table: Any) -> KeptMatrix:
    matrix = kept_as_given(np.asarray(table) if isinstance(table, np.ndarray) else table)
    assert isinstance(matrix, KeptMatrix)
    return matrix


def _scaled(matrix: KeptMatrix, scale: int) -> KeptMatrix:
    return KeptMatrix(matrix.storage, matrix.exponent + scale)


def _kept_rows(rows: Floats) -> tuple[Ints, Ints]:
    """Each row kept by itself, so that no sample's result depends on its neighbours."""
    kept, exponents = keep_each(rows[:, None], 0)
    return kept[:, 0], exponents


def _floats(exact: Wide, exponents: Ints) -> Floats:
    """exact·2^exponents, by Horner's rule on words of 52 bits.

    The top word may be wider. It is split first, so that the result does not depend on how many
    words the back end chose: every step is exact until the first that rounds.
    """
    *lower, top = exact.words
    total = (top >> WORD_BITS).astype(float)
    for word in (top & WORD_MASK, *reversed(lower)):
        total *= 1 << WORD_BITS
        total += word
    return np.asarray(np.ldexp(total, exponents.astype(np.intc), out=total))
