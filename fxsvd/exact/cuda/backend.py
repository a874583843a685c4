"""The back end whose panels are on a device, and opening that device."""

from functools import cache
from typing import Any

from fxsvd.exact.cuda.algebra import CudaAlgebra
from fxsvd.exact.cuda.known_answers import check_kernels
from fxsvd.exact.cuda.products import CudaProducts
from fxsvd.exact.cuda.runtime import Runtime
from fxsvd.exact.device import cuda_number
from fxsvd.exact.interface import Backend


class CudaBackend:
    """The panel primitives run on the device, and all else is the `host` back end's."""

    def __init__(self, host: Backend, runtime: Runtime) -> None:
        self._host = host
        self.panel_products = CudaProducts(runtime)
        self.panel_algebra = CudaAlgebra(runtime, host.panel_algebra)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._host, name)


@cache
def open_runtime(name: str) -> Runtime:
    """The GPU or the simulator of this name, tested."""
    runtime: Runtime
    if (number := cuda_number(name)) is None:
        from fxsvd.exact.cuda.simulator import Simulator

        runtime = Simulator(name)
    else:
        from fxsvd.exact.cuda.gpu import Gpu

        runtime = Gpu(name, number)
    check_kernels(runtime)
    return runtime
