"""The one way to the back ends."""

from functools import cache

from fxsvd.exact.interface import Backend
from fxsvd.exact.reference import ReferenceBackend
from fxsvd.exact.settings import REFERENCE, backend_name


def current_backend() -> Backend:
    """The back end that the settings name. Asking for the native one imports no compiler yet."""
    return _loaded(backend_name())


@cache
def _loaded(name: str) -> Backend:
    if name == REFERENCE:
        return ReferenceBackend()
    from fxsvd.exact.native.backend import NativeBackend

    return NativeBackend()
