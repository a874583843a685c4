"""Arrays of numbers on the grid of 2^-32, with numpy's habits."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fxsvd.errors import FxTypeError, FxValueError
from fxsvd.exact.types import Ints
from fxsvd.numbers import convert, export, powers, transcendental, units
from fxsvd.numbers.convert import scaled_from
from fxsvd.numbers.display import array_repr, array_text
from fxsvd.numbers.elementwise import apply, broadcast
from fxsvd.numbers.encoding import digest_arrays
from fxsvd.numbers.field import ONE, to_residues
from fxsvd.numbers.fx import Fx
from fxsvd.numbers.gather import gathered
from fxsvd.numbers.matmul import matmul
from fxsvd.numbers.on_grid import OnGrid, call_function
from fxsvd.numbers.reals import REAL_TYPES, comparable
from fxsvd.numbers.reductions import exact_sum
from fxsvd.numbers.sparse_operand import is_legacy_matrix, is_sparse, scaled_operand
from fxsvd.numbers.statistics import Axes, Lines
from fxsvd.numbers.types import ArrayLike, IntegersLike

_OPERANDS = (OnGrid, list, tuple, complex, *REAL_TYPES)


def asarray(x: ArrayLike) -> "FxArray":
    """Put numbers on the grid of 2^-32.

    Parameters
    ----------
    x : array-like
        A number, nested lists, or an array of any real dtype and layout. Each entry goes to the
        nearest unit, with ties away from zero. Whole numbers mean values, never residues.

    Returns
    -------
    FxArray
        A new array, or `x` itself if it is an `FxArray` already.

    Raises
    ------
    FxOverflowError
        If an entry is outside the range of about ±2^31.
    FxValueError
        If an entry is not finite, or the lists are ragged.
    FxTypeError
        If `x` is complex, masked or not numeric.

    Examples
    --------
    >>> import fxsvd
    >>> fxsvd.asarray([[1, 0.5], ["0.1", -3]])
    FxArray([[  1, 0.5],
             [0.1,  -3]])
    """
    return x if isinstance(x, FxArray) else FxArray.adopt(scaled_from(x))


def wrapped(scaled: Any) -> Any:
    """What numpy made of scaled integers: an `Fx` for a scalar and an `FxArray` for an array."""
    return FxArray.adopt(scaled) if isinstance(scaled, np.ndarray) else Fx.from_scaled(scaled)


def matrix_product(a: object, b: object) -> Any:
    """`a @ b` on the grid: an `Fx` for two vectors, and otherwise an `FxArray`."""
    return wrapped(matmul(a, b)[()])


def _is_operand(x: object) -> bool:
    # Any other type, such as an operator, gets its own turn. An array of another library must not,
    # because it would use its turn to compute in floats.
    from_scipy = is_sparse(x) or hasattr(x, "matvec")
    return isinstance(x, _OPERANDS) or hasattr(x, "__array__") or from_scipy


def _arithmetic(operation: Callable[[int, int], int]) -> tuple[Callable[..., "FxArray"], ...]:
    """The plain, reflected and in-place methods for one operation."""

    def plain(self: object, other: object) -> Any:
        if not (_is_operand(self) and _is_operand(other)):
            return NotImplemented
        if operation is units.multiply and is_legacy_matrix(other):
            raise FxTypeError(
                f"to a {type(other).__name__}, * means a matrix product; write @ for that, or "
                "convert it with scipy.sparse.csr_array to multiply entry by entry"
            )
        return FxArray.adopt(apply(operation, scaled_operand(self), scaled_operand(other)))

    def in_place(self: "FxArray", other: object) -> Any:
        if (result := plain(self, other)) is NotImplemented:
            return result
        self[...] = result
        return self

    return plain, lambda self, other: plain(other, self), in_place


def compared(holds: Callable[[Any, Any], Any], a: object, b: object) -> Any:
    """A comparison on the grid. A single number may be outside the range, or not finite."""
    left, right = (
        comparable(x) if isinstance(x, REAL_TYPES) else scaled_operand(x) for x in (a, b)
    )
    if isinstance(left, np.ndarray) and isinstance(right, np.ndarray):
        left, right = broadcast(left, right)
    return holds(left, right)


def _comparison(holds: Callable[[Any, Any], Any]) -> Callable[["FxArray", object], Any]:
    return lambda a, b: compared(holds, a, b) if _is_operand(b) else NotImplemented


def _rearranging(name: str) -> Callable[..., "FxArray"]:
    def method(self: "FxArray", *arguments: Any, **options: Any) -> "FxArray":
        return FxArray.adopt(getattr(self._scaled, name)(*arguments, **options))

    method.__name__, method.__doc__ = name, f"As `numpy.ndarray.{name}`."
    return method


class FxArray(OnGrid):
    """A mutable array of `Fx`. Broadcasting, indexing, assignment and views follow numpy.

    Sums are exact. Products, quotients, `exp` and `ln` round to nearest, and `@` rounds an exact
    sum once. A result outside the range raises `FxOverflowError`; nothing wraps.

    Parameters
    ----------
    x : array-like
        As for `asarray`, except that an `FxArray` is copied too.

    Raises
    ------
    FxOverflowError, FxValueError, FxTypeError
        As `asarray` does.

    Examples
    --------
    >>> a = FxArray([[1, 2], [3, 4.5]])
    >>> a.T @ a / 2
    FxArray([[     5,   7.75],
             [  7.75, 12.125]])
    """

    __slots__ = ("_scaled",)
    _scaled: Ints

    def __init__(self, x: ArrayLike) -> None:
        scaled = scaled_from(x)
        self._scaled = scaled.copy() if isinstance(x, FxArray) else scaled

    @staticmethod
    def adopt(scaled: Ints) -> "FxArray":
        """Wrap int64 scaled integers that are known to be in range, with no check and no copy."""
        array = object.__new__(FxArray)
        array._scaled = scaled
        return array

    @staticmethod
    def from_raw(residues: IntegersLike) -> "FxArray":
        """Read numbers from their residues, which undoes `raw`.

        Parameters
        ----------
        residues : array-like of int
            Each from 0 to p − 1. Those above (p − 1)/2 stand for negative numbers.

        Returns
        -------
        FxArray

        Raises
        ------
        FxValueError
            If an entry is not a residue.
        FxTypeError
            If an entry is not an integer.

        Examples
        --------
        >>> FxArray.from_raw([2**31, 0xFFFFFFFE00000001])
        FxArray([0.5,  -1])
        """
        return FxArray.adopt(convert.from_raw(residues))

    @staticmethod
    def from_scaled(scaled: IntegersLike) -> "FxArray":
        """Read numbers from their counts of units, which undoes `scaled`.

        Parameters
        ----------
        scaled : array-like of int
            The values times 2^32. They are copied.

        Returns
        -------
        FxArray

        Raises
        ------
        FxOverflowError
            If an entry is above (p − 1)/2 in magnitude.
        FxTypeError
            If an entry is not an integer.

        Examples
        --------
        >>> FxArray.from_scaled([2**31, -(2**32)])
        FxArray([0.5,  -1])
        """
        return FxArray.adopt(convert.from_scaled(scaled))

    @staticmethod
    def from_field(array: NDArray[Any]) -> "FxArray":
        """Read numbers from field elements, which undoes `to_field`.

        Parameters
        ----------
        array : galois.FieldArray
            Residues over GF(p), for p = 2^64 − 2^32 + 1.

        Returns
        -------
        FxArray

        Raises
        ------
        FxTypeError
            If `array` is not a galois array over that field.

        Examples
        --------
        >>> FxArray.from_field(FxArray([1.5]).to_field() + FxArray([-2]).to_field())
        FxArray([-0.5])
        """
        return FxArray.adopt(export.from_field(array))

    @property
    def raw(self) -> NDArray[np.uint64]:
        """The residues mod p, in a new array."""
        return to_residues(self._scaled)

    @property
    def scaled(self) -> Ints:
        """The values times 2^32, as a read-only view."""
        view = self._scaled.view()
        view.setflags(write=False)
        return view

    def to_float(self) -> NDArray[np.float64]:
        """The nearest float64s, for display and comparison."""
        return np.asarray(self._scaled * (1 / ONE))

    def to_field(self) -> Any:
        """The residues as a galois array over GF(p)."""
        return export.to_field(self._scaled)

    def to_fixed(
        self, dtype: DTypeLike, fraction_bits: int, *, saturate: bool = False
    ) -> NDArray[Any]:
        """Export to a narrower fixed-point format.

        Parameters
        ----------
        dtype : dtype
            A signed or unsigned integer type.
        fraction_bits : int
            The bits after the point, from 0 to 32.
        saturate : bool
            Whether a value that does not fit becomes the type's nearest, rather than an error.

        Returns
        -------
        numpy.ndarray
            The integers nearest value·2^fraction_bits, with ties away from zero.

        Raises
        ------
        FxOverflowError
            If a value does not fit `dtype`, and `saturate` is not set.
        FxTypeError, FxValueError
            If `dtype` or `fraction_bits` is not as above.

        Examples
        --------
        >>> FxArray([0.5, -1.25]).to_fixed("int16", 8)
        array([ 128, -320], dtype=int16)
        """
        return export.to_fixed(self._scaled, dtype, fraction_bits, saturate)

    def digest(self) -> str:
        """The SHA-256, in hex, of the shape and the values, whatever their layout in memory."""
        return digest_arrays("array", self)

    def tolist(self) -> Any:
        """Nested lists of `Fx`."""
        return np.asarray(self, object).tolist()

    def item(self, *index: Any) -> Fx:
        """One entry, chosen as `numpy.ndarray.item` chooses it."""
        return Fx.from_scaled(self._scaled.item(*index))

    @property
    def dtype(self) -> np.dtype[np.float64]:
        """The type of `numpy.asarray(self)`. SciPy asks for it before it computes in floats."""
        return np.dtype(np.float64)

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._scaled.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._scaled.ndim

    @property
    def size(self) -> int:
        """The number of entries."""
        return self._scaled.size

    @property
    def T(self) -> "FxArray":
        """A view with the axes reversed."""
        return FxArray.adopt(self._scaled.T)

    @property
    def mT(self) -> "FxArray":
        """The transpose of each matrix in a stack."""
        return FxArray.adopt(self._scaled.mT)

    copy, diagonal, flatten = map(_rearranging, ("copy", "diagonal", "flatten"))
    ravel, reshape, squeeze = map(_rearranging, ("ravel", "reshape", "squeeze"))
    swapaxes, transpose = map(_rearranging, ("swapaxes", "transpose"))

    def sqrt(self) -> "FxArray":
        """The square roots, rounded down. A negative entry raises `FxValueError`."""
        return FxArray.adopt(apply(units.sqrt, self._scaled))

    def exp(self) -> "FxArray":
        """The exponentials, rounded to nearest. One out of range raises `FxOverflowError`."""
        return FxArray.adopt(apply(transcendental.exp, self._scaled))

    def ln(self) -> "FxArray":
        """The natural logarithms, rounded to nearest. Entries up to 0 raise `FxValueError`."""
        return FxArray.adopt(apply(transcendental.ln, self._scaled))

    def sum(self, axis: Axes = None, *, keepdims: bool = False) -> Any:
        """Add up entries exactly. Only a total must fit the range, never a partial sum.

        Parameters
        ----------
        axis : int or tuple of int, optional
            The axes to add along; by default, all of them.
        keepdims : bool
            Whether those axes stay, with length 1.

        Returns
        -------
        Fx or FxArray
            An `Fx` if no axis is left.

        Raises
        ------
        FxOverflowError
            If a total is outside the range.

        Examples
        --------
        >>> FxArray([2e9, 2e9, -2e9]).sum()
        Fx('2000000000')
        """
        return wrapped(exact_sum(self._scaled, lambda x: x.sum(axis, keepdims=keepdims))[()])

    def mean(self, axis: Axes = None, *, keepdims: bool = False) -> Any:
        """The exact mean, rounded once, as `fxsvd.mean` gives it."""
        return wrapped(Lines.on_grid(self._scaled, axis, keepdims).means()[()])

    def var(self, axis: Axes = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
        """The exact variance, rounded once, as `fxsvd.var` gives it."""
        return wrapped(Lines.on_grid(self._scaled, axis, keepdims).variances(ddof)[()])

    def cumsum(self, axis: int | None = None) -> "FxArray":
        """The exact running sums. One that is out of range raises `FxOverflowError`."""
        return FxArray.adopt(exact_sum(self._scaled, lambda x: x.cumsum(axis)))

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> Any:
        """The largest entry, as an `Fx`, or an `FxArray` of those along `axis`."""
        return wrapped(self._scaled.max(axis, keepdims=keepdims))

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Any:
        """The smallest entry, as an `Fx`, or an `FxArray` of those along `axis`."""
        return wrapped(self._scaled.min(axis, keepdims=keepdims))

    def argmax(self, axis: int | None = None) -> Any:
        """The index of the first largest entry, or an array of those along `axis`."""
        return self._scaled.argmax(axis)

    def argmin(self, axis: int | None = None) -> Any:
        """The index of the first smallest entry, or an array of those along `axis`."""
        return self._scaled.argmin(axis)

    __add__, __radd__, __iadd__ = _arithmetic(units.add)
    __sub__, __rsub__, __isub__ = _arithmetic(units.subtract)
    __mul__, __rmul__, __imul__ = _arithmetic(units.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic(units.divide)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __matmul__(self, other: object) -> Any:
        return matrix_product(self, other) if _is_operand(other) else NotImplemented

    def __rmatmul__(self, other: object) -> Any:
        return matrix_product(other, self) if _is_operand(other) else NotImplemented

    def __pow__(self, exponent: int) -> "FxArray":
        return FxArray.adopt(powers.power(self._scaled, exponent))

    def __ipow__(self, exponent: int) -> "FxArray":
        self[...] = self**exponent
        return self

    def __neg__(self) -> "FxArray":
        return FxArray.adopt(np.asarray(-self._scaled))

    def __pos__(self) -> "FxArray":
        return self.copy()

    def __abs__(self) -> "FxArray":
        return FxArray.adopt(np.asarray(np.abs(self._scaled)))

    def __getitem__(self, index: Any) -> Any:
        return wrapped(self._scaled[index])

    def __setitem__(self, index: Any, value: ArrayLike) -> None:
        self._scaled[index] = scaled_from(value)

    def __len__(self) -> int:
        return len(self._scaled)

    def __iter__(self) -> Iterator[Any]:
        return map(wrapped, self._scaled)

    def __contains__(self, value: object) -> bool:
        return bool(np.any(self == value))

    def __bool__(self) -> bool:
        return bool(self._scaled)

    def __float__(self) -> float:
        return float(self.to_float())

    def __copy__(self) -> "FxArray":
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return FxArray.from_scaled, (self._scaled,)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        kind = np.dtype(dtype)
        if copy is False:
            raise FxValueError("an FxArray holds no floats to share; allow a copy, or use .scaled")
        if kind.kind == "O":
            return gathered(self)
        if kind.kind not in "fc":
            raise FxTypeError(f"an FxArray has no one form as {kind}; use .scaled or .to_fixed")
        return self.to_float().astype(kind, copy=False)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        return call_function(function, arguments, options)

    def __repr__(self) -> str:
        return array_repr(self._scaled)

    def __str__(self) -> str:
        return array_text(self._scaled, " ", "")
