"""Refusing a job that this machine could never hold, before any of it is done."""

import os
import sys

from fxsvd.errors import FxMemoryError

# Jobs below this many bytes are not worth asking the system about.
_SMALL = 1 << 28


def check_memory(cells: int, what: str) -> None:
    """Raise if `cells` int64 values cannot fit."""
    if (needed := 8 * cells) > _SMALL and (most := _most_bytes()) and needed > most:
        raise FxMemoryError(
            f"{what} needs about {needed / 2**30:,.1f} GiB, and this process can have "
            f"{most / 2**30:,.1f} GiB; lower k"
        )


def _most_bytes() -> int | None:
    if sys.platform == "win32":
        return None  # Windows commits memory as it is asked for, so it refuses in time itself
    import resource

    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    return physical if cap == resource.RLIM_INFINITY else min(cap, physical)
