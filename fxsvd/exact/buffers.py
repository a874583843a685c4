"""Aligned arrays of floats, in memory that is used again once they have gone.

Fresh memory costs a page fault for every page, which for a panel is more than its product costs.
The C library gives large blocks back to the system at once, so a few are held here instead.
"""

import math
import os
import weakref

import numpy as np
from numpy.typing import NDArray

from fxsvd.exact.panel_interface import Floats

CACHE_LINE_BYTES = 64
FLOAT_BYTES = 8
# Smaller blocks stay with the C library, which does reuse them.
LEAST_HELD_BYTES = 1 << 15
# No more than this is held while it is idle.
MOST_HELD_BYTES = 1 << 27

# The idle blocks, oldest first. Single operations on a list are atomic, and a finalizer may run in
# any thread at any time, so there is no lock.
_idle: list[NDArray[np.uint8]] = []

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def aligned_empty(*shape: int) -> Floats:
    """An array that starts on a cache line, so that no row of a panel straddles two."""
    size = math.prod(shape) * FLOAT_BYTES
    if not LEAST_HELD_BYTES <= size <= MOST_HELD_BYTES:
        return np.ndarray(shape, np.float64, _new_block(size))
    block = _idle_block(size)
    # Every view of the array keeps `owner` alive, since numpy looks no further than a memoryview.
    owner = np.frombuffer(block.data, np.float64, size // FLOAT_BYTES)
    weakref.finalize(owner, _release, block).atexit = False
    return owner.reshape(shape)


def aligned_zeros(*shape: int) -> Floats:
    zeros = aligned_empty(*shape)
    zeros.fill(0)
    return zeros


def _new_block(size: int) -> NDArray[np.uint8]:
    memory = np.empty(size + CACHE_LINE_BYTES, np.uint8)
    skip = -memory.ctypes.data % CACHE_LINE_BYTES
    return memory[skip : skip + size]


def _idle_block(size: int) -> NDArray[np.uint8]:
    """The newest idle block of about this size, which is the likeliest to be in cache."""
    for index in range(len(_idle) - 1, -1, -1):
        try:
            # The size is checked again, since another thread may change the list in between.
            if size <= len(_idle[index]) <= 2 * size and len(block := _idle.pop(index)) >= size:
                return block
        except IndexError:
            break
    return _new_block(size)


def _release(block: NDArray[np.uint8]) -> None:
    _idle.append(block)
    while sum(map(len, _idle)) > MOST_HELD_BYTES:
        del _idle[:1]
