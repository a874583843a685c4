"""The package's errors. Each derives from `FxError` and from the built-in that fits it."""

from typing import Any


class FxError(Exception):
    """The base of every error that fxsvd raises."""


class FxValueError(FxError, ValueError):
    """An argument has the right type and a value that cannot be used."""


class FxTypeError(FxError, TypeError):
    """An argument has a type that cannot be used."""


class FxOverflowError(FxError, OverflowError):
    """A value does not fit the range."""


class FxZeroDivisionError(FxError, ZeroDivisionError):
    """A divisor is zero."""


class FxMemoryError(FxError, MemoryError):
    """A job needs more memory than there is."""


class FxImportError(FxError, ImportError):
    """A feature needs an extra that is not installed."""


class FxDeviceError(FxError, RuntimeError):
    """A device cannot be used, or does not compute exactly."""


class FxPrecisionError(FxValueError):
    """Rounding to the grid, or cancellation, would spoil the result."""


class FxFormatError(FxValueError):
    """A file cannot be read, or could mean more than one thing."""


class ConvergenceError(FxError, ArithmeticError):
    """A solver stopped short of its tolerance. `result` holds what it reached."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


class ConvergenceWarning(RuntimeWarning):
    """The caller's own bound on iterations ran out before the solver converged."""
