"""The bytes of a file or stream."""

import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from fxsvd.errors import FxError, FxFormatError, FxTypeError
from fxsvd.files.limits import check_expansion

FilePath: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = FilePath | BinaryIO

GZIP_MAGIC = b"\x1f\x8b"
_PIECE = 1 << 20


def source_name(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    return str(getattr(source, "name", "<stream>"))


@contextmanager
def naming(source: Source) -> Iterator[None]:
    """Put the file's name before the message of any of the package's errors."""
    try:
        yield
    except FxError as error:
        named = type(error)(f"{source_name(source)}: {error}")
        for note in getattr(error, "__notes__", ()):
            named.add_note(note)
        raise named from None


def read_bytes(source: Source) -> bytes:
    """Everything in a file or binary stream, unpacked if it is gzipped."""
    if isinstance(source, str | os.PathLike):
        data = Path(source).read_bytes()
    elif not hasattr(source, "read") or not isinstance(data := source.read(), bytes):
        raise FxTypeError(f"expected a path or a binary stream, not {type(source).__name__}")
    return _gunzip(data) if data.startswith(GZIP_MAGIC) else data


def _gunzip(data: bytes) -> bytes:
    packed, unpacked = io.BytesIO(data), io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=packed) as stream:
            while piece := stream.read(_PIECE):
                unpacked.write(piece)
                check_expansion("gzip", packed.tell(), unpacked.tell())
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FxFormatError(f"the gzip data is damaged or cut short: {error}") from None
    return unpacked.getvalue()


def decode(data: bytes, encoding: str | None) -> str:
    """Text with "\\n" line ends. A stray byte can spoil a title, but never passes for a digit."""
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding or "utf-8-sig", "replace").read()
    except (LookupError, TypeError, ValueError) as error:
        raise FxFormatError(f"--encoding {encoding} cannot read it: {error}") from None
    if (nul := text.find("\0")) >= 0:
        line = 1 + text.count("\n", 0, nul)
        raise FxFormatError(
            f"line {line} holds a NUL, so this is neither a known binary format nor "
            f"{encoding or 'UTF-8'} text; "
            "for other text, such as a spreadsheet's 'Unicode text', pass --encoding utf-16"
        )
    return text
