"""A real CUDA device, through numba-cuda."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from cuda.bindings import driver
from numba import cuda
from numpy.typing import NDArray

from fxsvd.errors import FxDeviceError, FxError
from fxsvd.exact.buffers import Bytes
from fxsvd.exact.cuda.compiler import compiled
from fxsvd.exact.cuda.runtime import Runtime

BLOCK_THREADS = 256
# numba warns of a grid with fewer blocks. Those that have no task end at once.
LEAST_BLOCKS = 128
# A grid has at most this many times the threads that the device can hold at once.
MOST_WAVES = 16
DEFAULT_STREAM = 0
ARRAY_INTERFACE_VERSION = 3


class Gpu(Runtime):
    def __init__(self, name: str, number: int) -> None:
        self._number = number
        with _reporting(number):
            if number >= (count := len(cuda.gpus)):
                raise FxDeviceError(
                    f"there is no {name}: CUDA finds {count} devices, numbered from 0"
                )
        with self._selected():
            device = cuda.get_current_device()
            # Without this, a thread that touches any managed page during a kernel is killed.
            if not device.CONCURRENT_MANAGED_ACCESS:
                raise FxDeviceError(
                    f"{name} cannot share managed memory with the processor, which takes Linux and "
                    "compute capability 6.0 or later; set FXSVD_DEVICE to cpu"
                )
            threads = device.MULTIPROCESSOR_COUNT * device.MAX_THREADS_PER_MULTIPROCESSOR
        super().__init__(name, threads)

    @contextmanager
    def _selected(self) -> Iterator[None]:
        with _reporting(self._number), cuda.gpus[self._number]:
            yield

    def _allocate(self, size: int) -> Bytes:
        memory: Bytes = cuda.managed_array(size, np.uint8)
        return memory

    def _copy(self, flat: NDArray[Any]) -> Any:
        return cuda.to_device(flat)

    def _view(self, flat: NDArray[Any]) -> Any:
        """Pages that the processor has touched come in one transfer, not a fault at a time."""
        address = flat.ctypes.data
        (status,) = driver.cuMemPrefetchAsync(address, flat.nbytes, self._number, DEFAULT_STREAM)
        if status != driver.CUresult.CUDA_SUCCESS:
            raise RuntimeError(f"cuMemPrefetchAsync gave {status.name}")
        interface = {
            "version": ARRAY_INTERFACE_VERSION,
            "shape": flat.shape,
            "typestr": flat.dtype.str,
            "data": (address, False),
        }
        return cuda.from_cuda_array_interface(interface, owner=flat)

    def _run(self, kernel: Callable[..., None], tasks: int, arguments: list[Any]) -> None:
        threads = min(tasks, MOST_WAVES * self.busy_tasks)
        blocks = max(-(-threads // BLOCK_THREADS), LEAST_BLOCKS)
        compiled(kernel)[blocks, BLOCK_THREADS](*arguments)
        cuda.synchronize()


@contextmanager
def _reporting(number: int) -> Iterator[None]:
    """The errors of the driver, the compiler and the linker have no narrower class in common."""
    try:
        yield
    except FxError:
        raise
    except Exception as error:
        raise FxDeviceError(
            f"CUDA failed on device {number} ({' '.join(str(error).split())}); if one of its "
            "libraries is missing, run: pip install 'fxsvd[gpu]'; or set FXSVD_DEVICE to cpu"
        ) from error
