"""Checking that the file behind a memory map is still whole.

To touch a mapped page past the end of its file would kill the process.
"""

import mmap
from typing import Any, NamedTuple

import numpy as np

from fxsvd.errors import FxFormatError


class FileMapping(NamedTuple):
    """A mapping, and the offset in its file at which it begins."""

    memory: mmap.mmap
    start: int = 0

    def check_whole(self) -> None:
        if self.memory.size() < self.start + len(self.memory):
            raise FxFormatError("the file was cut short while in use; leave it unchanged")


def mapping_of(array: Any) -> FileMapping | None:
    """The mapping that a `numpy.memmap`, or any view of one, reads from."""
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
            # numpy maps from the last boundary at or before the array's own offset.
            return FileMapping(array.base, array.offset - array.offset % mmap.ALLOCATIONGRANULARITY)
        array = array.base
    return None
