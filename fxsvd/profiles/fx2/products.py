"""Any operator's products with panels (specs/panels.md, "Operators")."""

from abc import ABC, abstractmethod

import numpy as np

from fxsvd.exact.block import Block
from fxsvd.exact.buffers import aligned_zeros
from fxsvd.exact.logarithm import BIT, lg
from fxsvd.exact.panel import Panel, from_fine_sums, rounding_noise, scaling_for, weighted_sum
from fxsvd.exact.panel_interface import FINE_BITS, PANEL_BITS, PANEL_LANES, padded
from fxsvd.operators.base import Operator
from fxsvd.operators.composed import Product, Scaled, Sum
from fxsvd.operators.kept.matrix import KeptMatrix
from fxsvd.operators.kept.values import kept_scalar

# A pair of callbacks' roundings are about this far below their `noise`.
CALLBACK_PRECISION = 55 * BIT


class PanelOperator(ABC):
    stored: KeptMatrix | None = None
    """The matrix, if the operator is just that."""
    shared = False
    """Whether it occurs more than once in its expression."""

    @abstractmethod
    def times(self, x: Panel, fine: bool) -> Panel:
        """The operator times each vector. `fine` keeps FINE_BITS more of every term."""


def on_panels(operator: Operator) -> PanelOperator:
    """For one solve. A matrix that occurs twice in the expression becomes one object."""
    return _made(operator, {})


def _made(part: Operator, made: dict[int, PanelOperator]) -> PanelOperator:
    # A closure that called itself would be a cycle, and hold the matrices until a collection.
    if id(part) in made:
        made[id(part)].shared = True
        return made[id(part)]
    match part:
        case KeptMatrix():
            made[id(part)] = PanelMatrix(part)
        case Product():
            made[id(part)] = _Product(_made(part.left, made), _made(part.right, made))
        case Sum():
            made[id(part)] = _Sum(_made(part.left, made), _made(part.right, made))
        case Scaled():
            made[id(part)] = _Scaled(*kept_scalar(part.factor), _made(part.operand, made))
        case _:
            made[id(part)] = _ThroughBlocks(part)
    return made[id(part)]


class PanelMatrix(PanelOperator):
    def __init__(self, matrix: KeptMatrix) -> None:
        self.stored = matrix
        self.storage, self.exponent = matrix.storage, matrix.exponent
        self.row_bits = self.storage.row_bits
        # An error that points nowhere in particular grows by the root mean square of the columns.
        mean_square = self.storage.total_square // max(matrix.shape[1], 1)
        self.gain = lg(mean_square, 2 * self.exponent) // 2
        self.own_noise = rounding_noise(matrix.nonzeros, 0)
        """For terms that are rounded to integers."""
        # A shared matrix keeps its last product. In A·x + A·A·x, that saves one of the three.
        self._last: tuple[Panel, Panel] | None = None

    def times(self, x: Panel, fine: bool) -> Panel:
        if self._last is not None and self._last[0] is x:  # pragma: no branch (it sets no bit)
            return self._last[1]
        scaling = scaling_for(self.row_bits, x.bits)
        exponent = self.exponent + x.exponent + scaling.shift
        if fine:
            ints, dropped = from_fine_sums(self.storage.fine_product(x.ints, scaling.shift))
            squares, terms_exponent = None, exponent - FINE_BITS
            exponent = terms_exponent + dropped
            noise = max(self.own_noise + terms_exponent * BIT, rounding_noise(len(ints), exponent))
        else:
            ints, squares = self.storage.product(x.ints, scaling)
            noise = self.own_noise + exponent * BIT
        image = Panel(ints, exponent, squares, noise=max(noise, x.noise + self.gain))
        self._last = (x, image) if self.shared else None
        return image


class _Product(PanelOperator):
    def __init__(self, left: PanelOperator, right: PanelOperator) -> None:
        self._left, self._right = left, right

    def times(self, x: Panel, fine: bool) -> Panel:
        return self._left.times(self._right.times(x, fine), fine)


class _Sum(PanelOperator):
    def __init__(self, left: PanelOperator, right: PanelOperator) -> None:
        self._parts = left, right

    def times(self, x: Panel, fine: bool) -> Panel:
        return weighted_sum([(part.times(x, fine), 1, 0) for part in self._parts])


class _Scaled(PanelOperator):
    def __init__(self, mantissa: int, exponent: int, operand: PanelOperator) -> None:
        self._mantissa, self._exponent, self._operand = mantissa, exponent, operand

    def times(self, x: Panel, fine: bool) -> Panel:
        image = self._operand.times(x, fine)
        if self._mantissa == 1 << PANEL_BITS:
            return image.times_power(self._exponent + PANEL_BITS)
        return weighted_sum([(image, self._mantissa, self._exponent)])


class _ThroughBlocks(PanelOperator):
    """Callbacks, which take a block's vectors to the grid and back. Lanes of zeros are left out."""

    def __init__(self, operator: Operator) -> None:
        self._operator = operator

    def times(self, x: Panel, fine: bool) -> Panel:
        m, n = self._operator.shape
        out, exponent = aligned_zeros(padded(m), PANEL_LANES), x.exponent
        if lanes := np.flatnonzero(x.ints.any(axis=0)).tolist():
            block = Block.of(x.ints[:n, lanes].T.astype(np.int64), x.exponent, PANEL_BITS + 1)
            image = self._operator.times(block, PANEL_BITS)
            if image.ints.any():
                ints, exponent = image.aligned()
                out[:m, lanes] = ints.T
        return Panel(
            out,
            exponent,
            noise=self._operator.noise - CALLBACK_PRECISION + (x.exponent + x.bits) * BIT,
        )
