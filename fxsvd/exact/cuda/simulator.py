"""numba's CUDA simulator as a device, which runs each CUDA thread as a thread of Python."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numba.cuda.simulator.kernel import FakeCUDAKernel
from numpy.typing import NDArray

from fxsvd.exact.buffers import Bytes, aligned_bytes
from fxsvd.exact.cuda.runtime import Runtime

# Threads are dear here. The lanes of a row still go to different threads, and to different blocks.
BLOCKS, BLOCK_THREADS = 2, 3
# Sums are sliced as for a device that needs this many tasks.
BUSY_TASKS = 1 << 10
# Floats of these bytes are NaNs, so a kernel that reads what nothing wrote cannot go unnoticed.
UNWRITTEN = 0xFF


class Simulator(Runtime):
    """Kernels get memoryviews, which are quicker than the simulator's arrays and check types."""

    def __init__(self, name: str) -> None:
        super().__init__(name, BUSY_TASKS)

    def _selected(self) -> AbstractContextManager[object]:
        return nullcontext()

    def _allocate(self, size: int) -> Bytes:
        memory = aligned_bytes(size)
        memory.fill(UNWRITTEN)
        return memory

    def _copy(self, flat: NDArray[Any]) -> Any:
        return np.copy(flat).data.toreadonly()

    def _view(self, flat: NDArray[Any]) -> Any:
        return flat.data

    def _run(self, kernel: Callable[..., None], tasks: int, arguments: list[Any]) -> None:
        FakeCUDAKernel(kernel, device=False)[BLOCKS, BLOCK_THREADS](*arguments)
