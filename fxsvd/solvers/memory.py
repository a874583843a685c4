"""Refusing a job that could never be held, before any of it is done."""

from fxsvd.errors import FxMemoryError, FxValueError
from fxsvd.operators.budget import most_bytes
from fxsvd.solvers.direct.cholesky import MAX_ORDER

# Jobs below this many bytes are not worth asking the system about.
_SMALL = 1 << 28


def check_memory(cells: int, what: str, remedy: str = "lower k") -> None:
    """Raise if `cells` int64 values cannot fit."""
    if (needed := 8 * cells) > _SMALL and (most := most_bytes()) and needed > most:
        raise FxMemoryError(
            f"{what} needs about {needed / 2**30:,.1f} GiB, and this process can have "
            f"{most / 2**30:,.1f} GiB; {remedy}"
        )


def check_vectors(count: int, k: int) -> None:
    """Raise if no Rayleigh-Ritz step can take this many vectors."""
    if count > MAX_ORDER:
        raise FxValueError(
            f"k = {k} needs a block of {count:,} vectors, past the limit of {MAX_ORDER:,}; lower k"
        )
