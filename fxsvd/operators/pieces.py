"""The checks on input (numbers/convert.py), for values that can only be seen a piece at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxError
from fxsvd.numbers.convert import refusal_of, scaled_from, unfit
from fxsvd.numbers.loss import finely_scaled, loss_and_norm, refuse_loss, safe_peak
from fxsvd.numbers.reals import binary_exponent, scale_for

Values: TypeAlias = NDArray[Any]
Place: TypeAlias = tuple[int, int]


class Piece(NamedTuple):
    values: Values
    place: Callable[[int], Place]
    """The row and column, in the whole matrix, of values.flat[i]."""


@dataclass(frozen=True)
class Pieces:
    """`size` values in all. Each call of `read` is one pass over them."""

    read: Callable[[], Iterator[Piece]]
    size: int

    def first(self, test: Callable[[Values], NDArray[np.bool_]]) -> tuple[Place, Any] | None:
        """The place and value of the first entry, in row-major order, that passes `test`."""
        found = []
        for values, place in self.read():
            if (passed := test(values)).any():
                index = int(passed.argmax())
                found.append((place(index), values.flat[index]))
        return min(found, key=lambda entry: entry[0], default=None)

    def first_not_finite(self) -> tuple[Place, Any] | None:
        return self.first(lambda values: ~np.isfinite(values))

    def extremes(self) -> Values:
        """The least and the greatest value of each piece."""
        return np.array([(v.min(), v.max()) for v, _ in self.read() if v.size])

    def fitting_scale(self) -> int:
        ends = self.extremes()
        exponents = (binary_exponent(ends.min()), binary_exponent(ends.max()))
        return scale_for(max((e for e in exponents if e is not None), default=None), self.size)

    def refusal(self) -> FxError:
        """The error that `scaled_from` gives for the whole, when it has refused a piece."""
        found = self.first_not_finite() or self.first(unfit)
        assert found is not None
        return refusal_of(*found, self.fitting_scale)

    def check_loss(self, mask: int, prepare: Callable[[Values], Values] = np.asarray) -> None:
        """The 1% rule, for the prepared values. `mask` is the or of their scaled magnitudes."""
        if mask >= 2 * (safe := safe_peak(self.size)):
            return
        loss = norm = 0
        for piece in self.read():
            scaled = scaled_from(values := prepare(piece.values))
            if np.abs(scaled).max(initial=0) >= safe:
                return
            own_loss, own_norm = loss_and_norm(scaled, finely_scaled(values))
            loss, norm = loss + own_loss, norm + own_norm
        refuse_loss(loss, norm, self.fitting_scale)
