"""One real number on the grid of 2^-32."""

import operator
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

from fxsvd.errors import FxTypeError, FxValueError, FxZeroDivisionError
from fxsvd.numbers import transcendental, units
from fxsvd.numbers.field import FRACTION_BITS, LIMIT, ONE, P
from fxsvd.numbers.messages import decimal_text, overflow, shown
from fxsvd.numbers.on_grid import UFUNCS, OnGrid
from fxsvd.numbers.reals import REAL_TYPES, comparable, scaled_of
from fxsvd.numbers.types import Real, RealLike

Scalar: TypeAlias = "Fx | Real"


def _with_array(ufunc: np.ufunc, operands: tuple[object, object]) -> Any:
    """An operation with an array, whose own library might compute it in floats."""
    return UFUNCS[ufunc](*operands)


def _arithmetic(
    operation: Callable[[int, int], int], ufunc: np.ufunc, *, reflected: bool = False
) -> Callable[["Fx", Scalar], "Fx"]:
    def apply(self: "Fx", other: object) -> Any:
        if isinstance(other, Fx):
            scaled = other._scaled
        elif isinstance(other, REAL_TYPES):
            scaled = scaled_of(other)
        elif hasattr(other, "__array__"):
            return _with_array(ufunc, (other, self) if reflected else (self, other))
        else:
            return NotImplemented
        a, b = (scaled, self._scaled) if reflected else (self._scaled, scaled)
        return _adopt(operation(a, b))

    return apply


def _comparison(
    holds: Callable[[Any, Any], bool], ufunc: np.ufunc
) -> Callable[["Fx", object], bool]:
    def compare(self: "Fx", other: object) -> Any:
        if isinstance(other, Fx):
            return holds(self._scaled, other._scaled)
        if isinstance(other, REAL_TYPES):
            return holds(self._scaled, comparable(other))
        return _with_array(ufunc, (self, other)) if hasattr(other, "__array__") else NotImplemented

    return compare


class Fx(OnGrid):
    """A multiple of 2^-32 between about −2^31 and 2^31. It is immutable.

    Sums are exact, and products and quotients round to nearest. A number that is mixed with an
    `Fx`, in arithmetic or in a comparison, is converted first. Nothing wraps.

    Parameters
    ----------
    value : int, float, Fraction, Decimal, str or Fx
        It goes to the nearest multiple, with ties away from zero. A string is read as a decimal.

    Raises
    ------
    FxOverflowError
        If `value` is outside the range.
    FxValueError
        If `value` is not finite, or is a string that is not a decimal.
    FxTypeError
        If `value` is not a real number.

    Examples
    --------
    >>> Fx("-1.5") * 2.5
    Fx('-3.75')
    >>> Fx(0.1)
    Fx('0.1000000000931322574615478515625')
    """

    __slots__ = ("_scaled",)
    _scaled: int

    def __new__(cls, value: RealLike = 0) -> "Fx":
        return _adopt(scaled_of(value))

    @staticmethod
    def from_ratio(numerator: SupportsIndex, denominator: SupportsIndex) -> "Fx":
        """Round a quotient once, to the nearest number.

        Parameters
        ----------
        numerator, denominator : int
            Integers of any size and sign.

        Returns
        -------
        Fx

        Raises
        ------
        FxZeroDivisionError
            If `denominator` is 0.
        FxOverflowError
            If the quotient is outside the range.
        FxTypeError
            If either is not an integer.

        Examples
        --------
        >>> Fx.from_ratio(3 * 10**30, 4 * 10**30)
        Fx('0.75')
        """
        top, bottom = _integer("numerator", numerator), _integer("denominator", denominator)
        if bottom == 0:
            raise FxZeroDivisionError(f"{shown(top)} / 0 is undefined; pass another denominator")
        scaled = units.nearest(top << FRACTION_BITS, bottom)
        if abs(scaled) > LIMIT:
            raise overflow(f"{shown(top)} / {shown(bottom)}", 62 - scaled.bit_length())
        return _adopt(scaled)

    @staticmethod
    def from_raw(residue: SupportsIndex) -> "Fx":
        """Read a number from its residue, which undoes `raw`.

        Parameters
        ----------
        residue : int
            From 0 to p − 1. One above (p − 1)/2 stands for a negative number.

        Returns
        -------
        Fx

        Raises
        ------
        FxValueError
            If `residue` is outside those bounds.
        FxTypeError
            If it is not an integer.

        Examples
        --------
        >>> Fx.from_raw(0xFFFFFFFE00000001)
        Fx('-1')
        """
        raw = _integer("residue", residue)
        if not 0 <= raw < P:
            raise FxValueError(
                f"{shown(raw)} is not a residue, from 0 to p - 1 = {P - 1}; "
                "reduce it mod p, or use from_scaled for a signed integer"
            )
        return _adopt(raw - P if raw > LIMIT else raw)

    @staticmethod
    def from_scaled(scaled: SupportsIndex) -> "Fx":
        """Read a number from its count of units, which undoes `scaled`.

        Parameters
        ----------
        scaled : int
            The value times 2^32.

        Returns
        -------
        Fx

        Raises
        ------
        FxOverflowError
            If `scaled` is above (p − 1)/2 in magnitude.
        FxTypeError
            If it is not an integer.

        Examples
        --------
        >>> Fx.from_scaled(-(2**31))
        Fx('-0.5')
        """
        count = _integer("scaled integer", scaled)
        if abs(count) > LIMIT:
            raise overflow(f"{shown(count)} / 2**32", 62 - count.bit_length())
        return _adopt(count)

    @property
    def raw(self) -> int:
        """The residue mod p."""
        return self._scaled % P

    @property
    def scaled(self) -> int:
        """The value times 2^32."""
        return self._scaled

    def sqrt(self) -> "Fx":
        """The square root, rounded down. A negative number raises `FxValueError`."""
        return _adopt(units.sqrt(self._scaled))

    def exp(self) -> "Fx":
        """The exponential, rounded to nearest. One out of range raises `FxOverflowError`."""
        return _adopt(transcendental.exp(self._scaled))

    def ln(self) -> "Fx":
        """The natural logarithm, rounded to nearest. A number up to 0 raises `FxValueError`."""
        return _adopt(transcendental.ln(self._scaled))

    def as_integer_ratio(self) -> tuple[int, int]:
        """The exact value in lowest terms, with a positive denominator."""
        return self._fraction().as_integer_ratio()

    def to_float(self) -> float:
        """The nearest float."""
        return self._scaled / ONE

    def _fraction(self) -> Fraction:
        return Fraction(self._scaled, ONE)

    __add__ = _arithmetic(units.add, np.add)
    __sub__ = _arithmetic(units.subtract, np.subtract)
    __mul__ = _arithmetic(units.multiply, np.multiply)
    __truediv__ = _arithmetic(units.divide, np.divide)
    __radd__ = _arithmetic(units.add, np.add, reflected=True)
    __rsub__ = _arithmetic(units.subtract, np.subtract, reflected=True)
    __rmul__ = _arithmetic(units.multiply, np.multiply, reflected=True)
    __rtruediv__ = _arithmetic(units.divide, np.divide, reflected=True)
    __eq__ = _comparison(operator.eq, np.equal)
    __ne__ = _comparison(operator.ne, np.not_equal)
    __lt__ = _comparison(operator.lt, np.less)
    __le__ = _comparison(operator.le, np.less_equal)
    __gt__ = _comparison(operator.gt, np.greater)
    __ge__ = _comparison(operator.ge, np.greater_equal)
    __float__ = to_float

    def __pow__(self, exponent: int) -> "Fx":
        power: Fx = UFUNCS[np.power](self, exponent)
        return power

    def __neg__(self) -> "Fx":
        return _adopt(-self._scaled)

    def __pos__(self) -> "Fx":
        return self

    def __abs__(self) -> "Fx":
        return _adopt(abs(self._scaled))

    def __bool__(self) -> bool:
        return self._scaled != 0

    def __int__(self) -> int:
        return int(self._fraction())

    def __floor__(self) -> int:
        return self._scaled >> FRACTION_BITS

    def __ceil__(self) -> int:
        return -(-self._scaled >> FRACTION_BITS)

    def __hash__(self) -> int:
        return hash(self._fraction())

    def __reduce__(self) -> tuple[Any, ...]:
        return Fx.from_scaled, (self._scaled,)

    def __str__(self) -> str:
        return decimal_text(self._scaled)

    def __repr__(self) -> str:
        return f"Fx('{self}')"

    def __format__(self, specification: str) -> str:
        return format(Decimal(str(self)), specification) if specification else str(self)


def _adopt(scaled: int) -> Fx:
    number = object.__new__(Fx)
    number._scaled = scaled
    return number


def _integer(name: str, value: SupportsIndex) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise FxTypeError(
            f"the {name} is {shown(value)}, of type {type(value).__name__}; pass an integer"
        ) from None
