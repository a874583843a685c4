"""One matrix from a file of model weights, through the `safetensors` package."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxFormatError, FxImportError, FxValueError
from fxsvd.files.entries import Entries
from fxsvd.files.options import ReadOptions
from fxsvd.files.source import Source, source_name
from fxsvd.numbers.messages import shown

_REAL_TYPES = {"F64", "F32", "F16", "BF16", "BOOL"} | {
    f"{sign}{bits}" for sign in "IU" for bits in (8, 16, 32, 64)
}
# The file starts with its header's length, in this many little-endian bytes.
_LENGTH_BYTES = 8


def is_safetensors(source: Source, options: ReadOptions) -> bool:
    """The format has no magic number, so its name or the option tells it."""
    named = source_name(source).lower().endswith(".safetensors")
    return options.format == "safetensors" or (options.format is None and named)


def read_tensor(source: Source, options: ReadOptions) -> Entries:
    """The tensor that the options name. The others are never read."""
    options.allow_only("a safetensors file", "tensor")
    if not isinstance(source, str | os.PathLike):
        raise FxValueError("a safetensors file is read in place; name it by its path")
    try:
        from safetensors import SafetensorError, safe_open
    except ImportError:
        raise FxImportError(
            'this format needs an extra; pip install "fxsvd[safetensors]"'
        ) from None
    try:
        with safe_open(source, "numpy") as file:
            parts = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118
            matrices = {
                name: part
                for name, part in parts.items()
                if len(part.get_shape()) == 2 and part.get_dtype() in _REAL_TYPES
            }
            if options.tensor is None or options.tensor not in matrices:
                raise _choices(options.tensor, matrices)
            if matrices[options.tensor].get_dtype() == "BF16":
                values = _bfloat16(Path(source), options.tensor)
            else:
                values = file.get_tensor(options.tensor)
    except SafetensorError as error:
        raise FxFormatError(f"the safetensors file is damaged or cut short: {error}") from None
    return Entries(values.shape, values)


def _choices(asked: str | None, matrices: dict[str, Any]) -> FxFormatError:
    if not matrices:
        return FxFormatError("the file holds no real matrix, which is a tensor with two axes")
    fault = "" if asked is None else f"{shown(asked)} is not a real matrix in this file; "
    error = FxFormatError(f"{fault}pass --tensor with one of these names")
    for name, part in matrices.items():
        shape = "x".join(map(str, part.get_shape()))
        error.add_note(f"{json.dumps(name)} is {shape}, {part.get_dtype()}")
    return error


def _bfloat16(path: Path, name: str) -> NDArray[np.float32]:
    """numpy has no bfloat16, so the package cannot give one. It is the top half of a float32.

    The package has checked the header by now.
    """
    with path.open("rb") as stream:
        header = json.loads(stream.read(int.from_bytes(stream.read(_LENGTH_BYTES), "little")))
        start, stop = header[name]["data_offsets"]
        halves = np.fromfile(stream, "<u2", (stop - start) // 2, offset=start)
    return (halves.astype(np.uint32) << 16).view(np.float32).reshape(header[name]["shape"])
