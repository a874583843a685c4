"""A document as JSON with words in hex, and as a binary container with little-endian words."""

import json
import math
import mmap
import re
from typing import Any, BinaryIO

import numpy as np

from fxsvd.errors import FxFormatError
from fxsvd.files.document import (
    Document,
    Header,
    Words,
    little_endian,
    member,
    parse_header,
    shapes,
)
from fxsvd.numbers.messages import shown

# The high bit and the line end show a transfer in text mode at once.
MAGIC = b"\x89FXSVD\r\n"
PREFIX_BYTES = 16
_RUN = 1 << 16
_HEX_WORD = re.compile(r"[0-9a-fA-F]{16}")


def write_json(document: Document, stream: BinaryIO) -> None:
    header = document.header()
    listed = header.pop("arrays")
    stream.write(json.dumps(header).removesuffix("}").encode() + b', "arrays": [')
    for number, (entry, words) in enumerate(zip(listed, document.arrays.values(), strict=True)):
        opening = json.dumps(entry).removesuffix("}")
        stream.write(f'{"," * (number > 0)}\n{opening}, "data": ['.encode())
        flat = words.ravel()
        for start in range(0, flat.size, _RUN):
            run = flat[start : start + _RUN].astype(">u8").tobytes().hex(" ", 8).replace(" ", '","')
            stream.write(f'{"," * (start > 0)}"{run}"'.encode())
        stream.write(b"]}")
    stream.write(b"\n]}\n")


def read_json(data: bytes) -> Document:
    header = parse_header(data)
    arrays = {
        name: _from_hex(name, shape, member(entry, "data", list))
        for (name, shape), entry in zip(shapes(header).items(), header["arrays"], strict=True)
    }
    return Document.checked(header, arrays)


def _from_hex(name: str, shape: tuple[int, ...], words: list[Any]) -> Words:
    if len(words) != math.prod(shape):
        raise FxFormatError(f"the array {shown(name)} has shape {shape} and {len(words)} entries")
    try:
        packed = bytes.fromhex("".join(words))
    except (TypeError, ValueError):
        packed = b""
    if len(packed) != 8 * len(words) or set(map(len, words)) - {16}:
        valid = (isinstance(word, str) and _HEX_WORD.fullmatch(word) for word in words)
        index = next(index for index, good in enumerate(valid) if not good)
        raise FxFormatError(f"entry {index} of {shown(name)} is not a string of 16 hex digits")
    return np.frombuffer(packed, ">u8").astype(np.uint64).reshape(shape)


def write_binary(document: Document, stream: BinaryIO) -> None:
    text = json.dumps(document.header()).encode()
    text += b" " * (-len(text) % 8)
    stream.write(MAGIC + len(text).to_bytes(8, "little") + text)
    for words in document.arrays.values():
        stream.write(little_endian(words))


def _binary_header(data: bytes | mmap.mmap) -> tuple[Header, int]:
    """The header of a container, and the offset of its words."""
    prefix, size = data[:PREFIX_BYTES], len(data)
    if not prefix.startswith(MAGIC):
        raise FxFormatError("this is not a binary container that fxsvd.save wrote")
    offset = PREFIX_BYTES + int.from_bytes(prefix[len(MAGIC) :], "little")
    if offset > size or offset % 8:
        raise FxFormatError(f"the file is damaged or cut short: its header runs to byte {offset}")
    header = parse_header(data[PREFIX_BYTES:offset])
    promised = offset + 8 * sum(map(math.prod, shapes(header).values()))
    if promised != size:
        fault = "is cut short" if size < promised else "has bytes past its end"
        raise FxFormatError(f"the file {fault}: it has {size} bytes and should have {promised}")
    return header, offset


def read_binary(data: bytes) -> Document:
    document, checksum = unchecked_binary(data)
    document.check(checksum)
    return document


def unchecked_binary(data: bytes | mmap.mmap) -> tuple[Document, str]:
    """A document whose words are views of `data`, not yet read, and the checksum that it claims."""
    header, offset = _binary_header(data)
    arrays = {}
    for name, shape in shapes(header).items():
        words = np.frombuffer(data, "<u8", math.prod(shape), offset)
        arrays[name] = words.astype(np.uint64, copy=False).reshape(shape)
        offset += words.nbytes
    return Document(header["kind"], header["fields"], arrays), header["sha256"]
