"""`save` and `load`: matrices and results in the exact form of `specs/stored-form.md`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from fxsvd.api.checks import choice
from fxsvd.errors import FxFormatError, FxTypeError
from fxsvd.files import containers
from fxsvd.files.atomic import atomic_write
from fxsvd.files.document import Document
from fxsvd.files.kinds import Storable, from_document, to_document
from fxsvd.files.named import NAMED, named_document, named_values
from fxsvd.files.source import FilePath, Source, naming, read_bytes

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from scipy.sparse import sparray, spmatrix

    from fxsvd.operators.base import Operator

_JSON_OBJECT = re.compile(rb"(?:\xef\xbb\xbf)?\s*+\{")
_WRITERS = {"json": containers.write_json, "binary": containers.write_binary}


def save(
    path: FilePath,
    value: "Storable | Operator | ArrayLike | sparray | spmatrix | Mapping[str, object]",
    *,
    format: Literal["json", "binary"] | None = None,
) -> None:
    """Store a matrix, a result or a dict of them exactly, for `load` to read on any machine.

    Parameters
    ----------
    path : str or path-like
        The file to write. It is replaced atomically, so a failure leaves the old one as it was.
    value : Svd, Eig, array_like, scipy sparse matrix, dense or sparse Operator, or dict
        What to store. A matrix of floats keeps them, for `read_matrix` and the command. Other
        numbers are rounded as by `asarray`. A dict's keys are printable ASCII, and its values are
        any of the others.
    format : {"json", "binary"}, optional
        By default JSON for a name that ends in .json, and binary for any other.

    Raises
    ------
    FxTypeError
        If `value` is a lazy operator, or holds something other than real numbers.
    FxOverflowError, FxPrecisionError
        If a matrix is too large or too small for fixed point.
    OSError
        If the file cannot be written.

    Examples
    --------
    >>> result = fxsvd.svd([[3, 0], [0, 2]], 1)
    >>> fxsvd.save("result.json", result)
    >>> fxsvd.load("result.json").digest() == result.digest()
    True
    """
    if not isinstance(path, str | os.PathLike):
        raise FxTypeError(f"path is a {type(path).__name__}; call save(path, value)")
    if format is None:
        format = "json" if Path(path).suffix.lower() == ".json" else "binary"
    choice("format", format, tuple(_WRITERS))
    document = named_document(value) if isinstance(value, Mapping) else to_document(value)
    with atomic_write(path) as stream:
        _WRITERS[format](document, stream)


def load(source: Source) -> Storable | dict[str, Storable]:
    """Read back what `save` stored, bit for bit.

    Parameters
    ----------
    source : str, path-like or binary stream
        A file in the stored form, JSON or binary, gzipped or not. `read_matrix` reads other files.

    Returns
    -------
    FxArray, SparseMatrix, Svd, Eig or dict
        A dense array, a sparse operator, a result or a dict of them, whichever was saved. A
        matrix of floats comes on the grid; `read_matrix` gives it as it was.

    Raises
    ------
    FxFormatError
        If the file is not in the stored form, is damaged or cut short, or has an unknown version.
    OSError
        If the file cannot be read.

    Examples
    --------
    >>> fxsvd.save("matrix.fx", [[1.5, 0], [0, 2]])
    >>> fxsvd.load("matrix.fx").to_float().tolist()
    [[1.5, 0.0], [0.0, 2.0]]
    """
    with naming(source):
        return contents(document_in(read_bytes(source)))


def is_stored(data: bytes) -> bool:
    return data.startswith(containers.MAGIC) or bool(_JSON_OBJECT.match(data))


def document_in(data: bytes) -> Document:
    if not is_stored(data):
        raise FxFormatError("this is not a file that fxsvd.save wrote; try fxsvd.read_matrix")
    read = containers.read_binary if data.startswith(containers.MAGIC) else containers.read_json
    return read(data)


def contents(document: Document) -> Storable | dict[str, Storable]:
    return named_values(document) if document.kind == NAMED else from_document(document)
