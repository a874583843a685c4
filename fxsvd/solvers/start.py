"""The pseudo-random vectors that solvers start from (specs/blocks.md)."""

import hashlib
import struct
from functools import partial

import numpy as np

from fxsvd.exact.block import Block
from fxsvd.exact.types import Ints
from fxsvd.operators.base import Operator

WIDTH = 12
# Each run of this many entries has its own stream, so part of a vector can be made alone.
SEGMENT = 1 << 16


class StartVectors:
    """An endless sequence of vectors that nobody can know before the key is fixed."""

    def __init__(
        self, key: str, tag: str = "fxsvd start 1", beside: Operator | None = None
    ) -> None:
        """`key` is in hex. The vectors are made where the products of `beside` run."""
        self.key, self.beside = key, beside
        self._prefix, self._used = tag.encode() + b"\0" + bytes.fromhex(key), 0

    def take(self, count: int, length: int) -> Block:
        """The next `count` vectors."""
        make = partial(_entries, self._prefix, range(self._used, self._used + count))
        self._used += count
        if self.beside is not None:
            return self.beside.new_block(make, count, length, WIDTH)
        return Block(make(range(length)), np.zeros(count, np.int64), WIDTH)


def _entries(prefix: bytes, vectors: range, part: range) -> Ints:
    ints = np.empty((len(vectors), len(part)), np.int64)
    for first in range(part.start // SEGMENT * SEGMENT, part.stop, SEGMENT):
        start, size = max(first, part.start), min(SEGMENT, part.stop - first)
        seeds = (prefix + struct.pack("<2Q", vector, first // SEGMENT) for vector in vectors)
        streams = b"".join([hashlib.shake_128(seed).digest(2 * size) for seed in seeds])
        draws = np.frombuffer(streams, "<i2").reshape(len(vectors), size)[:, start - first :]
        ints[:, start - part.start : first + size - part.start] = draws >> (15 - WIDTH) | 1
    return ints
