"""The choice between the two back ends."""

import os

from fxsvd.errors import FxValueError

BACKENDS = ("native", "reference")


def is_native() -> bool:
    """Whether compiled kernels do the work, as `FXSVD_BACKEND` says."""
    name = os.environ.get("FXSVD_BACKEND") or "native"
    if name not in BACKENDS:
        raise FxValueError(f"FXSVD_BACKEND is {name!r}; set it to 'native' or 'reference'")
    return name == "native"
