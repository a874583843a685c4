"""Checks on arguments, and what happens when a solver stops short."""

import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Protocol, TypeVar

import numpy as np

from fxsvd.errors import ConvergenceError, ConvergenceWarning, FxTypeError, FxValueError
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.field import ONE
from fxsvd.numbers.fx import Fx
from fxsvd.numbers.messages import shown
from fxsvd.profiles.profile import Profile
from fxsvd.profiles.registry import PROFILES


class _Reached(Protocol):
    """What `Svd` and `Eig` both say of an iterative solve."""

    @property
    def converged(self) -> bool | None: ...

    @property
    def iterations(self) -> int | None: ...

    @property
    def residual(self) -> Fx | FxArray | None: ...


Result = TypeVar("Result", bound=_Reached)


def whole_number(name: str, value: object, minimum: int = 0) -> int:
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise FxTypeError(
            f"{name} must be a whole number, not the {type(value).__name__} {shown(value)}"
        )
    if (number := int(value)) < minimum:
        raise FxValueError(f"{name} must be at least {minimum}, not {shown(number)}")
    return number


def choice(name: str, value: object, options: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in options:
        raise FxValueError(f"{name} is {shown(value)}; choose from {', '.join(map(repr, options))}")


def profile_named(name: str) -> Profile:
    choice("profile", name, tuple(PROFILES))
    return PROFILES[name]


def eigen_profile_named(name: str) -> Profile:
    """The profiles that meet the accuracy contract are those that have eigensolvers."""
    choice("profile", name, [each.name for each in PROFILES.values() if each.accurate])
    return PROFILES[name]


def function(name: str, value: object, optional: bool = False) -> None:
    if not (callable(value) or (optional and value is None)):
        raise FxTypeError(f"{name} must be a function, not a {type(value).__name__}")


def settle(result: Result, iters: int | None) -> Result:
    """`result`, with a warning if the caller's own bound ran out and an error if the default did.

    The warning points at the caller of the public function that calls this under `with_settings`.
    """
    if result.converged:
        return result
    assert result.iterations is not None and result.residual is not None
    worst = np.max(result.residual.scaled, initial=0) / ONE
    message = f"not converged after {result.iterations} iterations, at a residual of {worst:.3g}"
    if iters is None:
        raise ConvergenceError(f"{message}; this error's `result` is what it reached", result)
    advice = "raise iters or leave it out" if result.iterations >= iters else "it can get no closer"
    warnings.warn(f"{message}; {advice}", ConvergenceWarning, stacklevel=4)
    return result
