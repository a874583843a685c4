"""The one way to the back ends."""

from collections.abc import Callable
from functools import cache, wraps

from fxsvd.errors import FxImportError
from fxsvd.exact.buffers import device_pools
from fxsvd.exact.device import panel_device
from fxsvd.exact.interface import Backend
from fxsvd.exact.reference import ReferenceBackend
from fxsvd.exact.settings import ON_DEVICE, REFERENCE, Arguments, Result, backend_name, panels_on


def current_backend() -> Backend:
    """The back end that the settings name. Asking for the native one imports no compiler yet."""
    return _loaded(backend_name())


def with_device(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Run each call with its panels on the device that the settings name, tested first.

    Choosing once for a whole solve spares every primitive a look at the device.
    """

    @wraps(function)
    def run(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        with panels_on(panel_device()):
            current_backend()
            return function(*arguments, **options)

    return run


@cache
def _loaded(name: str) -> Backend:
    if ON_DEVICE in name:
        return _on_device(name)
    if name == REFERENCE:
        return ReferenceBackend()
    from fxsvd.exact.native.backend import NativeBackend

    return NativeBackend()


def _on_device(name: str) -> Backend:
    host, _, device = name.partition(ON_DEVICE)
    try:
        from fxsvd.exact.cuda.backend import CudaBackend, open_runtime

        runtime = open_runtime(device)
    except ImportError as error:
        raise FxImportError(
            f"the device {device} needs numba-cuda ({error}); run: pip install 'fxsvd[gpu]'"
        ) from None
    device_pools[name] = runtime.pool
    return CudaBackend(_loaded(host), runtime)
