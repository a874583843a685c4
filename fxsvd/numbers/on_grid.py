"""The base of `Fx` and `FxArray`, and the hooks through which numpy and pandas hand work over."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from fxsvd.errors import FxTypeError

# numpy's ufuncs and functions that stay on the grid, each with the function that stands in for it.
# The stand-ins make arrays, so they are defined above both classes, in `dispatch`, which fills
# these tables as the package is imported.
UFUNCS: dict[np.ufunc, Callable[..., Any]] = {}
FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {}


class OnGrid:
    """The base of `Fx` and `FxArray`, which lets the modules below them recognize one."""

    __slots__ = ()
    # pandas leaves an operator to an operand that outranks it. A DataFrame, its highest, has 4000.
    __pandas_priority__ = 5000

    @property
    def scaled(self) -> Any:
        """The value times 2^32."""
        raise NotImplementedError

    @property
    def _data(self) -> NoReturn:
        # numpy.ma asks an operand for this, and failing that computes with its floats.
        raise FxTypeError("a masked array cannot be mixed in; fill it first, with .filled(0)")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__":
            raise not_implemented(f"{ufunc.__name__}.{method}")
        if options or ufunc not in UFUNCS:
            raise not_implemented(ufunc.__name__, *options)
        return UFUNCS[ufunc](*inputs)


def call_function(function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """What stands in for a numpy function. Any other is refused, never run in floats."""
    if function not in FUNCTIONS:
        raise not_implemented(f"{function.__module__}.{function.__name__}".removeprefix("numpy."))
    return FUNCTIONS[function](*arguments, **options)


def not_implemented(name: str, *options: str) -> FxTypeError:
    """The error for a numpy function, or for options of one, that cannot stay on the grid."""
    how = f" with {', '.join(options)}" if options else ""
    return FxTypeError(
        f"numpy.{name}{how} is not implemented for FxArray; "
        "call .to_float() first if a result in floating point will do"
    )
