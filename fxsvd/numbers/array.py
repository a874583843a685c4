"""Arrays of numbers on the grid of 2^-32, with numpy's habits."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fxsvd.errors import FxTypeError, FxValueError
from fxsvd.exact.types import Ints
from fxsvd.numbers import convert, export, transcendental, units
from fxsvd.numbers.convert import scaled_from
from fxsvd.numbers.display import array_repr, array_text
from fxsvd.numbers.elementwise import apply, broadcast
from fxsvd.numbers.field import ONE, to_residues
from fxsvd.numbers.fx import Fx
from fxsvd.numbers.gather import gathered
from fxsvd.numbers.matmul import matmul
from fxsvd.numbers.reals import REAL_TYPES, OnGrid, comparable
from fxsvd.numbers.reductions import exact_sum

Axes = int | tuple[int, ...] | None

_OPERANDS = (OnGrid, np.ndarray, np.generic, list, tuple, complex, *REAL_TYPES)


def asarray(x: object) -> "FxArray":
    """`x` on the grid: nested lists, or an array of any real dtype. An `FxArray` is not copied."""
    return x if isinstance(x, FxArray) else FxArray.adopt(scaled_from(x))


def wrapped(scaled: Any) -> Any:
    """What numpy made of scaled integers: an `Fx` for a scalar and an `FxArray` for an array."""
    return FxArray.adopt(scaled) if isinstance(scaled, np.ndarray) else Fx.from_scaled(scaled)


def _is_operand(x: object) -> bool:
    # Other types, such as operators, get their own turn. scipy would use its turn to go to floats.
    return isinstance(x, _OPERANDS) or type(x).__module__.startswith("scipy.sparse")


def _arithmetic(operation: Callable[[int, int], int]) -> tuple[Callable[..., "FxArray"], ...]:
    """The plain, reflected and in-place methods for one operation."""

    def plain(self: object, other: object) -> Any:
        if not (_is_operand(self) and _is_operand(other)):
            return NotImplemented
        return FxArray.adopt(apply(operation, scaled_from(self), scaled_from(other)))

    def in_place(self: "FxArray", other: object) -> Any:
        if (result := plain(self, other)) is NotImplemented:
            return result
        self[...] = result
        return self

    return plain, lambda self, other: plain(other, self), in_place


def compared(holds: Callable[[Any, Any], Any], a: object, b: object) -> Any:
    """A comparison on the grid. A single number may be outside the range, or not finite."""
    left, right = (comparable(x) if isinstance(x, REAL_TYPES) else scaled_from(x) for x in (a, b))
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
    """A mutable array of `Fx`. `FxArray(x)` is `asarray(x)`, except that it always copies."""

    __slots__ = ("_scaled",)
    _scaled: Ints

    def __init__(self, x: object) -> None:
        scaled = scaled_from(x)
        self._scaled = scaled.copy() if isinstance(x, FxArray) else scaled

    @staticmethod
    def adopt(scaled: Ints) -> "FxArray":
        """Wrap int64 scaled integers that are known to be in range, with no check and no copy."""
        array = object.__new__(FxArray)
        array._scaled = scaled
        return array

    @staticmethod
    def from_raw(residues: object) -> "FxArray":
        """The numbers stored as `residues`, each from 0 to p − 1."""
        return FxArray.adopt(convert.from_raw(residues))

    @staticmethod
    def from_scaled(scaled: object) -> "FxArray":
        """The numbers scaled / 2^32."""
        return FxArray.adopt(convert.from_scaled(scaled))

    @staticmethod
    def from_field(array: object) -> "FxArray":
        """The numbers whose residues are in a galois array over GF(p)."""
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

    def to_fixed(self, dtype: DTypeLike, fraction_bits: int) -> NDArray[Any]:
        """The integers nearest value·2^fraction_bits, as `dtype`. What does not fit is refused."""
        return export.to_fixed(self._scaled, dtype, fraction_bits)

    def tolist(self) -> Any:
        """Nested lists of `Fx`."""
        return np.asarray(self, object).tolist()

    def item(self, *index: Any) -> Fx:
        return Fx.from_scaled(self._scaled.item(*index))

    @property
    def shape(self) -> tuple[int, ...]:
        return self._scaled.shape

    @property
    def ndim(self) -> int:
        return self._scaled.ndim

    @property
    def size(self) -> int:
        return self._scaled.size

    @property
    def T(self) -> "FxArray":
        return FxArray.adopt(self._scaled.T)

    @property
    def mT(self) -> "FxArray":
        """The transpose of each matrix in a stack."""
        return FxArray.adopt(self._scaled.mT)

    copy, diagonal, flatten = map(_rearranging, ("copy", "diagonal", "flatten"))
    ravel, reshape, squeeze = map(_rearranging, ("ravel", "reshape", "squeeze"))
    swapaxes, transpose = map(_rearranging, ("swapaxes", "transpose"))

    def sqrt(self) -> "FxArray":
        """The square roots, rounded down."""
        return FxArray.adopt(apply(units.sqrt, self._scaled))

    def exp(self) -> "FxArray":
        """The exponentials, rounded to nearest."""
        return FxArray.adopt(apply(transcendental.exp, self._scaled))

    def ln(self) -> "FxArray":
        """The natural logarithms, rounded to nearest."""
        return FxArray.adopt(apply(transcendental.ln, self._scaled))

    def sum(self, axis: Axes = None, *, keepdims: bool = False) -> Any:
        """The exact sum. A partial sum may leave the range."""
        return wrapped(exact_sum(self._scaled, lambda x: x.sum(axis, keepdims=keepdims))[()])

    def cumsum(self, axis: int | None = None) -> "FxArray":
        return FxArray.adopt(exact_sum(self._scaled, lambda x: x.cumsum(axis)))

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> Any:
        return wrapped(self._scaled.max(axis, keepdims=keepdims))

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Any:
        return wrapped(self._scaled.min(axis, keepdims=keepdims))

    def argmax(self, axis: int | None = None) -> Any:
        return self._scaled.argmax(axis)

    def argmin(self, axis: int | None = None) -> Any:
        return self._scaled.argmin(axis)

    __add__, __radd__, __iadd__ = _arithmetic(units.add)
    __sub__, __rsub__, __isub__ = _arithmetic(units.subtract)
    __mul__, __rmul__, __imul__ = _arithmetic(units.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic(units.divide)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __matmul__(self, other: object) -> Any:
        if not _is_operand(other):
            return NotImplemented
        return wrapped(matmul(self._scaled, scaled_from(other))[()])

    def __rmatmul__(self, other: object) -> Any:
        return asarray(other) @ self if _is_operand(other) else NotImplemented

    def __neg__(self) -> "FxArray":
        return FxArray.adopt(np.asarray(-self._scaled))

    def __pos__(self) -> "FxArray":
        return self.copy()

    def __abs__(self) -> "FxArray":
        return FxArray.adopt(np.asarray(np.abs(self._scaled)))

    def __getitem__(self, index: Any) -> Any:
        return wrapped(self._scaled[index])

    def __setitem__(self, index: Any, value: object) -> None:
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
        from fxsvd.numbers.dispatch import call_function

        return call_function(function, arguments, options)

    def __repr__(self) -> str:
        return array_repr(self._scaled)

    def __str__(self) -> str:
        return array_text(self._scaled, " ", "")
