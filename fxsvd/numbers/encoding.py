"""The canonical bytes of a list of arrays, and their digest."""

import hashlib
import struct
from collections.abc import Iterator

from fxsvd.numbers.field import to_residues
from fxsvd.numbers.on_grid import OnGrid

# Entries are encoded a run at a time, so that a digest needs no second copy of a large array.
_RUN = 1 << 14


def encode_arrays(tag: str, *arrays: OnGrid) -> Iterator[bytes]:
    """The canonical encoding, in pieces. `tag` says what the arrays mean."""
    name = tag.encode()
    yield _words(len(name)) + name + _words(len(arrays))
    for array in arrays:
        yield _words(array.scaled.ndim, *array.scaled.shape)
        entries = array.scaled.reshape(-1)
        for start in range(0, entries.size, _RUN):
            yield to_residues(entries[start : start + _RUN]).astype("<u8", copy=False).tobytes()


def digest_arrays(tag: str, *arrays: OnGrid) -> str:
    """The SHA-256 of the canonical encoding, in hex."""
    digest = hashlib.sha256()
    for piece in encode_arrays(tag, *arrays):
        digest.update(piece)
    return digest.hexdigest()


def _words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)
