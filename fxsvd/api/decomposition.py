"""What `Svd` and `Eig` share: each acts as a tuple of arrays, and is compared by their bits."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import overload

import numpy as np

from fxsvd.numbers.array import FxArray


class Decomposition(ABC):
    """A result that unpacks as its arrays. What else it records plays no part in equality."""

    @abstractmethod
    def _arrays(self) -> tuple[FxArray, ...]:
        """The arrays, in the order in which they unpack."""

    @abstractmethod
    def digest(self) -> str:
        """The SHA-256, in hex, of the arrays alone."""

    def __iter__(self) -> Iterator[FxArray]:
        return iter(self._arrays())

    @overload
    def __getitem__(self, index: int) -> FxArray: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[FxArray, ...]: ...
    def __getitem__(self, index: int | slice) -> FxArray | tuple[FxArray, ...]:
        return self._arrays()[index]

    def __len__(self) -> int:
        return len(self._arrays())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Decomposition):
            return NotImplemented
        return len(self) == len(other) and all(map(np.array_equal, self, other))

    def __hash__(self) -> int:
        return hash(self.digest())
