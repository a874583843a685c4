"""What a GPU and the simulator share: where arrays live, and how a kernel is given them.

Panels are numpy arrays in *managed* memory, whose pages move to whichever side touches them. They
stay on the device while only kernels work on them, and the solver needs no other type of array.
A matrix is an ordinary array that is copied to the device once.
"""

import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fxsvd.exact.buffers import Bytes, Pool
from fxsvd.exact.cuda import kernels
from fxsvd.exact.panel_interface import Floats

# Managed memory is slow to allocate, so up to this much is held while it is idle.
MOST_IDLE_BYTES = 1 << 30
# A sum is not cut into slices of fewer terms, since each slice ends in an atomic addition.
LEAST_SLICE_TERMS = 64
# A warp has this many slices, whose entries then fill a 32-byte sector of a row.
WARP_SLICES = 4


class _Managed:
    """The base of every array in one runtime's managed memory, by which it knows them."""

    def __init__(self, runtime: "Runtime", memory: Bytes) -> None:
        self.runtime, self._memory = runtime, memory
        self.__array_interface__ = memory.__array_interface__


class Runtime(ABC):
    """One device. `busy_tasks` is about how many tasks it takes to keep all of it at work."""

    def __init__(self, name: str, busy_tasks: int) -> None:
        self.name, self.busy_tasks = name, busy_tasks
        self.pool = Pool(self._new_block, MOST_IDLE_BYTES)
        self._copies: dict[int, Any] = {}
        # Neither numba's lists of allocations nor its simulator are made for concurrent callers.
        self._lock = threading.RLock()

    @abstractmethod
    def _selected(self) -> AbstractContextManager[object]:
        """The methods below run inside this."""

    @abstractmethod
    def _allocate(self, size: int) -> Bytes:
        """So many bytes of managed memory."""

    @abstractmethod
    def _copy(self, flat: NDArray[Any]) -> Any:
        """A copy in the device's own memory, as a kernel takes it."""

    @abstractmethod
    def _view(self, flat: NDArray[Any]) -> Any:
        """A managed array as a kernel takes it."""

    @abstractmethod
    def _run(self, kernel: Callable[..., None], tasks: int, arguments: list[Any]) -> None:
        """Launch a kernel, and wait for it."""

    def launch(self, kernel: Callable[..., None], tasks: int, *arguments: object) -> None:
        """Run a kernel to its end, so that the processor may then touch or free its arrays."""
        if tasks:
            with self._lock, self._selected():
                self._run(kernel, tasks, [tasks, *map(self._argument, arguments)])

    def zeros(self, *shape: int) -> Floats:
        """Managed, and cleared by the device, so that no page travels."""
        out = self.pool.empty(shape)
        self.launch(kernels.clear, out.size, out)
        return out

    def holds(self, array: NDArray[Any]) -> bool:
        """Whether the array is one contiguous piece of this device's managed memory."""
        base: object = array
        while isinstance(base, np.ndarray | memoryview):
            base = base.base if isinstance(base, np.ndarray) else base.obj
        return isinstance(base, _Managed) and base.runtime is self and array.flags.c_contiguous

    def managed(self, array: NDArray[Any]) -> Floats:
        """The array itself if it is managed, or else its integers in one that is."""
        if self.holds(array) and array.dtype == np.float64:
            return array
        copy = self.pool.empty(array.shape)
        copy[...] = array
        return copy

    def sent(self, array: NDArray[Any]) -> object:
        """Part of a matrix, which never changes, on the device for as long as the array lives."""
        if self.holds(array):
            return array
        with self._lock:
            if id(array) not in self._copies:
                with self._selected():
                    self._copies[id(array)] = self._copy(array.ravel())
                weakref.finalize(array, self._copies.pop, id(array)).atexit = False
            return self._copies[id(array)]

    def slices(self, sums: int, terms: int) -> int:
        """How many tasks should share each of these sums, if the device is to be kept busy."""
        wanted = max(self.busy_tasks // max(sums, 1), WARP_SLICES)
        return max(min(wanted, terms // LEAST_SLICE_TERMS), 1)

    def _new_block(self, size: int) -> Bytes:
        with self._lock, self._selected():
            # CUDA refuses to allocate no bytes.
            return np.asarray(_Managed(self, self._allocate(max(size, 1))))

    def _argument(self, argument: object) -> object:
        if not isinstance(argument, np.ndarray):
            return argument
        assert self.holds(argument)
        return self._view(argument.reshape(-1))
