"""Aligned arrays of floats, in memory that is used again once they have gone.

Fresh memory costs a page fault for every page, which for a panel is more than its product costs.
The C library gives large blocks back to the system at once, so a few are held here instead.
"""

import math
import os
import weakref
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fxsvd.exact.panel_interface import FLOAT_BYTES, Floats
from fxsvd.exact.settings import backend_name

CACHE_LINE_BYTES = 64
# Smaller blocks stay with the C library, which does reuse them.
LEAST_HELD_BYTES = 1 << 15
# No more than this is held while it is idle.
MOST_HELD_BYTES = 1 << 27

Bytes: TypeAlias = NDArray[np.uint8]


class Pool:
    """Arrays in blocks from `new_block`, of which up to `most_idle` bytes wait to be used again."""

    def __init__(self, new_block: Callable[[int], Bytes], most_idle: int) -> None:
        self._new_block, self._most_idle = new_block, most_idle
        # The idle blocks, oldest first. Single operations on a list are atomic, and a finalizer may
        # run in any thread at any time, so there is no lock.
        self.idle: list[Bytes] = []
        self._lent: dict[int, tuple[object, Bytes]] = {}

    def lend(self, size: int) -> Floats:
        """`size` bytes of the newest idle block that suits, which is likeliest to be in cache."""
        idle, block = self.idle, None
        for index in range(len(idle) - 1, -1, -1):
            try:
                # The size is checked again, since another thread may change the list in between.
                if size <= len(idle[index]) <= 2 * size and len(found := idle.pop(index)) >= size:
                    block = found
                    break
            except IndexError:
                break
        if block is None:
            block = self._new_block(size)
        # Every view keeps `owner` alive, since numpy looks no further than a memoryview.
        owner = np.frombuffer(block.data, np.float64, size // FLOAT_BYTES)
        watch = weakref.ref(owner, self._release)
        self._lent[id(watch)] = watch, block
        return owner

    def empty(self, shape: tuple[int, ...]) -> Floats:
        return self.lend(math.prod(shape) * FLOAT_BYTES).reshape(shape)

    def _release(self, watch: object) -> None:
        self.idle.append(self._lent.pop(id(watch))[1])
        while sum(map(len, self.idle)) > self._most_idle:
            del self.idle[:1]


def aligned_bytes(size: int) -> Bytes:
    memory = np.empty(size + CACHE_LINE_BYTES, np.uint8)
    skip = -memory.ctypes.data % CACHE_LINE_BYTES
    return memory[skip : skip + size]


_host_pool = Pool(aligned_bytes, MOST_HELD_BYTES)
device_pools: dict[str, Pool] = {}
"""The memory of each back end that has its panels on a device, under that back end's name."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_host_pool.idle.clear)


def aligned_empty(*shape: int) -> Floats:
    """An array that starts on a cache line, so that no row of a panel straddles two.

    While panels are on a device, it is in memory that the device and the processor can both reach.
    """
    if device_pools and (pool := device_pools.get(backend_name())):
        return pool.empty(shape)
    size = math.prod(shape) * FLOAT_BYTES
    if LEAST_HELD_BYTES <= size <= MOST_HELD_BYTES:
        return _host_pool.lend(size).reshape(shape)
    return np.ndarray(shape, np.float64, aligned_bytes(size))


def aligned_zeros(*shape: int) -> Floats:
    zeros = aligned_empty(*shape)
    zeros.fill(0)
    return zeros
