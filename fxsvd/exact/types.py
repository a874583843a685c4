"""Names for the arrays that cross the back ends' boundary."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.int64]
"""Machine integers."""

BigInts: TypeAlias = NDArray[np.object_]
"""Python integers of any size."""

Cells: TypeAlias = NDArray[Any]
"""An array inside a kernel: `Ints` when it is compiled, `BigInts` when it is interpreted."""
