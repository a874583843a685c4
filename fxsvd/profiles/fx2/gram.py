"""Products with G = MᵀM, for an M that is no wider than it is tall (specs/fx2.md, section 1)."""

from functools import cached_property

import numpy as np

from fxsvd.exact.logarithm import BIT, NOTHING, lg
from fxsvd.exact.panel import Panel, length_bits, rounding_noise, scaling_for
from fxsvd.exact.panel_interface import Floats
from fxsvd.operators.base import Operator
from fxsvd.operators.kept.dense import DenseStorage
from fxsvd.operators.kept.matrix import KeptMatrix
from fxsvd.profiles.fx2.orthonormal import projected_out
from fxsvd.profiles.fx2.products import PanelMatrix, PanelOperator, on_panels
from fxsvd.solvers.direct.symmetric import mirrored


class Gram:
    """The operator of an unfiltered run."""

    degree = 1

    def __init__(self) -> None:
        self.noise = NOTHING

    def times(self, x: Panel) -> Panel:
        image = self._product(Panel(x.ints, x.exponent, bits=x.bits))
        # Only this product's own roundings count, relative to about the length of x.
        self.noise = max(self.noise, image.noise - (x.exponent + x.bits - 1) * BIT)
        return image

    def _product(self, x: Panel) -> Panel:
        raise NotImplementedError


class OneProduct(Gram):
    """A symmetric matrix itself."""

    def __init__(self, matrix: PanelOperator, fine: bool) -> None:
        super().__init__()
        self._matrix, self._fine = matrix, fine

    def _product(self, x: Panel) -> Panel:
        return self._matrix.times(x, self._fine)


class TwoProducts(Gram):
    """M, and then Mᵀ. Between them the image loses its parts along the `deflated` left vectors.

    That takes locked triples out of M itself. Projecting on the right alone would leave each
    locked vector's error times its own σ, which can outweigh all that remains.
    """

    def __init__(
        self, forward: PanelOperator, backward: PanelOperator, deflated: Floats, fine: bool
    ) -> None:
        super().__init__()
        self._forward, self._backward = forward, backward
        self._deflated, self._fine = deflated, fine
        self._gain: int | None = None

    def _product(self, x: Panel) -> Panel:
        y = self._forward.times(x, self._fine)
        if not len(self._deflated):
            return self._backward.times(y, self._fine)
        rest = projected_out(y, self._deflated)
        image = self._backward.times(rest, self._fine)
        # What is left of M magnifies the first product's error, which points nowhere in particular,
        # about as it does the run's first vectors.
        if self._gain is None:
            self._gain = rest.size - (x.exponent + x.bits - 1) * BIT
        image.noise = max(image.noise, y.noise + self._gain)
        return image


class OnePass(Gram):
    """Both products of a stored matrix at once.

    The second is scaled by the Frobenius norm, which bounds the first's image before it is known.
    """

    def __init__(self, matrix: KeptMatrix) -> None:
        super().__init__()
        self._storage, self._exponent = matrix.storage, matrix.exponent
        self._row_bits = length_bits(self._storage.row_square)
        self._column_bits = length_bits(self._storage.column_square)
        self._total_bits = length_bits(self._storage.total_square)
        self._own_noise = rounding_noise(matrix.nonzeros, 0)
        self._gain = lg(self._storage.total_square // matrix.shape[0], 2 * self._exponent) // 2

    def _product(self, x: Panel) -> Panel:
        first = scaling_for(self._row_bits, x.bits)
        second = scaling_for(self._column_bits, self._total_bits + x.bits - first.shift)
        between = self._exponent + x.exponent + first.shift
        exponent = self._exponent + between + second.shift
        noise = self._own_noise + max(between * BIT + self._gain, exponent * BIT)
        ints, squares = self._storage.gram_product(x.ints, first, second)
        return Panel(ints, exponent, squares, noise=noise)


class Formed(OneProduct):
    """G itself as a matrix, which is far smaller than a tall M."""

    def __init__(self, matrix: KeptMatrix) -> None:
        n, column_bits = matrix.shape[1], length_bits(matrix.storage.column_square)
        shift = scaling_for(column_bits, column_bits).shift
        lower = matrix.storage.lower_gram(shift)[:n, :n].astype(np.int64)
        exponent = 2 * matrix.exponent + shift
        whole = DenseStorage.holding(mirrored(lower))
        super().__init__(PanelMatrix(KeptMatrix(whole, exponent)), fine=False)
        # A row of G has a rounding for each nonzero entry of M, at most.
        self.noise = rounding_noise(matrix.nonzeros, exponent)


class Products:
    """M and its transpose on panels, and the ways to take G from them."""

    def __init__(self, matrix: Operator, k: int) -> None:
        self._matrix, self.forward = matrix, on_panels(matrix)
        self._formed: Formed | None = None
        self.forms_gram = self.forward.stored is not None and is_worth_forming(matrix, k)

    @cached_property
    def _backward(self) -> PanelOperator:
        return on_panels(self._matrix.T)

    def gram(self, deflated: Floats, fine: bool) -> Gram:
        if len(deflated) or fine or (stored := self.forward.stored) is None:
            return TwoProducts(self.forward, self._backward, deflated, fine)
        if not self.forms_gram:
            return OnePass(stored)
        self._formed = self._formed or Formed(stored)
        return self._formed


def is_worth_forming(matrix: Operator, k: int) -> bool:
    """Forming takes m·n²/2 terms, and a solve about 4·(k + 16) products of 2·nonzeros each."""
    m, n = matrix.shape
    return m >= 2 * n and m * n * n <= 16 * (k + 16) * matrix.nonzeros
