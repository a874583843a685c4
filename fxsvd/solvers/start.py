"""The pseudo-random vectors that solvers start from (specs/start-block.md)."""

import hashlib
import struct
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fxsvd.exact.block import Block
from fxsvd.exact.types import Ints

if TYPE_CHECKING:
    from fxsvd.operators.cluster.workers import Workers

WIDTH = 12
# Each run of this many entries has its own stream, so part of a vector can be made alone.
SEGMENT = 1 << 16


class StartVectors:
    """An endless sequence of vectors that nobody can know before the key is fixed."""

    def __init__(
        self, key: str, tag: str = "fxsvd start 1", workers: "Workers | None" = None
    ) -> None:
        self._prefix, self._used = tag.encode() + b"\0" + bytes.fromhex(key), 0
        self.workers = workers

    def take(self, count: int, length: int) -> Block:
        """The next `count` vectors, made on the workers if there are any."""
        vectors = range(self._used, self._used + count)
        self._used += count
        if self.workers:
            from fxsvd.operators.cluster.block import SpreadBlock

            entries = partial(_entries, self._prefix, vectors)
            return SpreadBlock.generated(self.workers, entries, count, length, WIDTH)
        ints = _entries(self._prefix, vectors, range(length))
        return Block(ints, np.zeros(count, np.int64), WIDTH)


def _entries(prefix: bytes, vectors: range, part: range) -> Ints:
    ints = np.empty((len(vectors), len(part)), np.int64)
    for first in range(part.start // SEGMENT * SEGMENT, part.stop, SEGMENT):
        start, size = max(first, part.start), min(SEGMENT, part.stop - first)
        seeds = (prefix + struct.pack("<2Q", vector, first // SEGMENT) for vector in vectors)
        streams = b"".join([hashlib.shake_128(seed).digest(2 * size) for seed in seeds])
        draws = np.frombuffer(streams, "<i2").reshape(len(vectors), size)[:, start - first :]
        ints[:, start - part.start : first + size - part.start] = draws >> (15 - WIDTH) | 1
    return ints
