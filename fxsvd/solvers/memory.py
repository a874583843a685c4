"""Refusing a job that this machine could never hold, before any of it is done."""

from fxsvd.errors import FxMemoryError
from fxsvd.operators.budget import most_bytes

# Jobs below this many bytes are not worth asking the system about.
_SMALL = 1 << 28


def check_memory(cells: int, what: str) -> None:
    """Raise if `cells` int64 values cannot fit."""
    if (needed := 8 * cells) > _SMALL and (most := most_bytes()) and needed > most:
        raise FxMemoryError(
            f"{what} needs about {needed / 2**30:,.1f} GiB, and this process can have "
            f"{most / 2**30:,.1f} GiB; lower k"
        )
