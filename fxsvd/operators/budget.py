"""How much memory a streamed matrix, and the work on it, may take."""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral
from pathlib import Path

from fxsvd.errors import FxMemoryError, FxValueError
from fxsvd.exact.panel_interface import FLOAT_BYTES
from fxsvd.numbers.messages import shown

# The bytes that an entry takes in memory, with its limbs at each width and the transpose's.
DENSE_BYTES, SPARSE_BYTES = 48, 128
# Dense tiles gain nothing by being larger, and fall out of cache.
MOST_TILE_BYTES = 96 << 20
# Bytes for each entry of a block on the long and the short side, with the solver's temporaries.
LONG_BYTES, SHORT_BYTES = 64, 96

_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,9})?) ?(?:([KMGT])(I?))?B?")
# Where Linux lists this process's control groups, and where their files are mounted.
_MEMBERSHIPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Budget:
    """Bytes beyond those of the interpreter and its libraries. A quarter is set aside for tiles."""

    size: int

    def tile_entries(self, sparse: bool) -> int:
        share = self.size // 4
        return max(
            share // SPARSE_BYTES if sparse else min(share, MOST_TILE_BYTES) // DENSE_BYTES, 1
        )

    def holds(self, needed: int) -> bool:
        return 4 * needed <= 3 * self.size

    def check(self, needed: int, what: str, remedy: str = "") -> None:
        if not self.holds(needed):
            raise FxMemoryError(
                f"{what} needs a memory budget of {-(-4 * needed // 3_000_000):,} MB, and it is "
                f"{self.size / 1e6:,g} MB; {remedy}raise --memory, memory= or FXSVD_MEMORY"
            )

    def check_block(self, vectors: int, shape: tuple[int, int]) -> None:
        needed = vectors * (LONG_BYTES * max(shape) + SHORT_BYTES * min(shape))
        what = f"a block of {vectors} vectors for a {shape[0]}×{shape[1]} matrix"
        self.check(needed, what, "lower k, or ")

    def check_basis(self, vectors: int, shape: tuple[int, int]) -> None:
        """For a Lanczos solve that holds as many floats as this many vectors on each side."""
        what = f"the Lanczos basis for a {shape[0]}×{shape[1]} matrix"
        self.check(FLOAT_BYTES * vectors * sum(shape), what, "lower k, or ")


def streaming_budget(memory: object, whole: int) -> Budget | None:
    """The budget to stream under, or None to load a matrix that then takes `whole` bytes."""
    if memory is not None:
        return Budget(parse_size("memory", memory))
    if setting := os.environ.get("FXSVD_MEMORY"):
        return Budget(parse_size("FXSVD_MEMORY", setting))
    default = Budget((most_bytes() or 8 << 30) // 2)
    return None if default.holds(whole) else default


def parse_size(name: str, size: object) -> int:
    """Bytes, from a whole number or from text such as "1GB" or "1.5 GiB"."""
    count = 0
    if isinstance(size, Integral) and not isinstance(size, bool):
        count = int(size)
    elif isinstance(size, str) and (found := _SIZE.fullmatch(size.strip().upper())):
        power = " KMGT".index(found[2] or " ")
        count = int(Fraction(found[1]) * (1024 if found[3] else 1000) ** power)
    if count <= 0:
        raise FxValueError(f"{name} is {shown(size)}; give a size such as '1GB' or '512MiB'")
    return count


def most_bytes() -> int | None:
    """The most memory that this process could have."""
    if sys.platform == "win32":
        return None  # Windows commits memory as it is asked for, so it refuses in time itself
    import resource

    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(cap)
    return min([*limits, *_cgroup_limits()])


def _cgroup_limits() -> Iterator[int]:
    """The memory limits of this process's control group and of each group above it.

    A container may have its own group mounted as the root, though the list names its full path.
    The deeper folders then do not exist, and the root has the limit.
    """
    for membership in _text_or_empty(_MEMBERSHIPS).splitlines():
        _, controllers, path = membership.split(":", 2)
        if not controllers:  # Version 2 has one tree for every controller.
            root, name = _CGROUP_ROOT, "memory.max"
        elif "memory" in controllers.split(","):
            root, name = _CGROUP_ROOT / "memory", "memory.limit_in_bytes"
        else:
            continue
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            if (limit := _text_or_empty(root / folder / name).strip()).isdecimal():
                yield int(limit)


def _text_or_empty(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
