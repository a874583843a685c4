"""The pseudo-random vectors that solvers start from (specs/start-block.md)."""

import hashlib
import struct

import numpy as np

from fxsvd.exact.block import Block

WIDTH = 12
# Each run of this many entries has its own stream, so part of a vector can be made alone.
SEGMENT = 1 << 16


class StartVectors:
    """An endless sequence of vectors that nobody can know before the key is fixed."""

    def __init__(self, key: str, tag: str = "fxsvd start 1") -> None:
        self._prefix, self._used = tag.encode() + b"\0" + bytes.fromhex(key), 0

    def take(self, count: int, length: int) -> Block:
        """The next `count` vectors."""
        ints = np.empty((count, length), np.int64)
        for start in range(0, length, SEGMENT):
            size = min(SEGMENT, length - start)
            streams = [self._stream(self._used + j, start // SEGMENT, size) for j in range(count)]
            draws = np.frombuffer(b"".join(streams), "<i2").reshape(count, size)
            ints[:, start : start + size] = draws >> (15 - WIDTH) | 1
        self._used += count
        return Block(ints, np.zeros(count, np.int64), WIDTH)

    def _stream(self, vector: int, segment: int, size: int) -> bytes:
        return hashlib.shake_128(self._prefix + struct.pack("<2Q", vector, segment)).digest(
            2 * size
        )
