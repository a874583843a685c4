"""What callers may pass where a number or an array is asked for."""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
import numpy.typing as npt

from fxsvd.numbers.on_grid import OnGrid

Real: TypeAlias = int | float | Fraction | Decimal | np.integer[Any] | np.floating[Any] | np.bool_
"""A real number of Python's or numpy's."""

RealLike: TypeAlias = Real | str | OnGrid
"""One number: a real one, a decimal string, an `Fx`, or an `FxArray` with no axes."""

ArrayLike: TypeAlias = RealLike | npt.ArrayLike | Sequence[Any]
"""What `asarray` takes: a number, an `FxArray`, an array of a real dtype, or nested lists."""

IntegersLike: TypeAlias = SupportsIndex | npt.ArrayLike | Sequence[Any]
"""Integers of any size: one, an array of an integer dtype, or nested lists."""
