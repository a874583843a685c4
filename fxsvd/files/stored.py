"""`save` and `load`: matrices and results in the exact form of `specs/stored-form.md`."""

import os
import re
from pathlib import Path

from fxsvd.api.checks import choice
from fxsvd.errors import FxFormatError, FxTypeError
from fxsvd.files import containers
from fxsvd.files.atomic import atomic_write
from fxsvd.files.kinds import Storable, from_document, to_document
from fxsvd.files.source import FilePath, Source, naming, read_bytes

_JSON_OBJECT = re.compile(rb"(?:\xef\xbb\xbf)?\s*+\{")
_WRITERS = {"json": containers.write_json, "binary": containers.write_binary}


def save(path: FilePath, value: object, *, format: str | None = None) -> None:
    """Store a dense or sparse matrix, an `Svd` or an `Eig` exactly. `path` is replaced atomically.

    `format` is "json" or "binary". By default it is JSON for a name that ends in .json.
    """
    if not isinstance(path, str | os.PathLike):
        raise FxTypeError(f"path is a {type(path).__name__}; call save(path, value)")
    if format is None:
        format = "json" if Path(path).suffix.lower() == ".json" else "binary"
    choice("format", format, tuple(_WRITERS))
    document = to_document(value)
    with atomic_write(path) as stream:
        _WRITERS[format](document, stream)


def load(source: Source) -> Storable:
    """What `save` stored, from a path or binary stream. A damaged file is refused."""
    with naming(source):
        return from_bytes(read_bytes(source))


def is_stored(data: bytes) -> bool:
    return data.startswith(containers.MAGIC) or bool(_JSON_OBJECT.match(data))


def from_bytes(data: bytes) -> Storable:
    if not is_stored(data):
        raise FxFormatError("this is not a file that fxsvd.save wrote; try fxsvd.read_matrix")
    read = containers.read_binary if data.startswith(containers.MAGIC) else containers.read_json
    return from_document(read(data))
