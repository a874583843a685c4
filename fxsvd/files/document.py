"""What both containers of the stored form hold: a header, arrays of words, and their checksum."""

import hashlib
import json
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxFormatError
from fxsvd.numbers.messages import shown

Words: TypeAlias = NDArray[np.uint64]
Header: TypeAlias = dict[str, Any]
Runs: TypeAlias = Callable[[Words], Iterable[Words]]
Kind = TypeVar("Kind")

VERSION = 1
MAX_NESTING = 40
MAX_DIMENSIONS = 32
MAX_INTEGER = 2**53 - 1  # the largest that JavaScript reads exactly
_KEYS = {"format", "version", "kind", "fields", "arrays", "sha256"}


@dataclass(frozen=True)
class Document:
    kind: str
    fields: dict[str, Any]
    arrays: dict[str, Words]

    def header(self, runs: Runs = lambda words: [words]) -> Header:
        """Everything but the words, with the checksum of it all. `runs` reads an array in order."""
        header = {
            "format": "fxsvd",
            "version": VERSION,
            "kind": self.kind,
            "fields": self.fields,
            "arrays": [{"name": name, "shape": list(a.shape)} for name, a in self.arrays.items()],
        }
        _check_plain(header, 1)
        checksum = hashlib.sha256(
            json.dumps(header, sort_keys=True, separators=(",", ":")).encode()
        )
        for array in self.arrays.values():
            for run in runs(array):
                checksum.update(little_endian(run))
        return header | {"sha256": checksum.hexdigest()}

    @staticmethod
    def checked(header: Header, arrays: dict[str, Words]) -> "Document":
        """The document of a parsed header and its arrays, if the checksum agrees."""
        document = Document(header["kind"], header["fields"], arrays)
        document.check(header["sha256"])
        return document

    def check(self, checksum: str, runs: Runs = lambda words: [words]) -> None:
        if self.header(runs)["sha256"] != checksum:
            raise FxFormatError("the contents do not match the sha256 digest; the file is damaged")


def little_endian(words: Words) -> memoryview:
    return words.astype("<u8", copy=False).ravel().data


def parse_header(text: bytes) -> Header:
    """JSON that is a header of this version, with every key of the right type."""
    try:
        header = json.loads(text, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        raise FxFormatError(f"the JSON is damaged or cut short: {error}") from None
    if not isinstance(header, dict) or header.get("format") != "fxsvd":
        raise FxFormatError('this JSON is not in the stored form: it has no "format": "fxsvd"')
    if (version := member(header, "version", int)) != VERSION:
        raise FxFormatError(
            f"the file has version {shown(version)}, and this release reads version {VERSION}; "
            "upgrade fxsvd"
        )
    if unknown := header.keys() - _KEYS:
        raise FxFormatError(f"the header has the unknown key {shown(min(unknown))}")
    for key, kind in (("kind", str), ("fields", dict), ("arrays", list), ("sha256", str)):
        member(header, key, kind)
    return header


def shapes(header: Header) -> dict[str, tuple[int, ...]]:
    """The name and shape of each array, in the order of storage."""
    found: dict[str, tuple[int, ...]] = {}
    for array in header["arrays"]:
        name, shape = member(array, "name", str), member(array, "shape", list)
        if name in found:
            raise FxFormatError(f"the array {shown(name)} is listed twice")
        found[name] = checked_shape(shape)
    return found


def checked_shape(shape: list[Any]) -> tuple[int, ...]:
    sizes = len(shape) <= MAX_DIMENSIONS and all(type(n) is int and n >= 0 for n in shape)
    if not sizes or math.prod(max(n, 1) for n in shape) > MAX_INTEGER:
        raise FxFormatError(
            f"a shape must list at most {MAX_DIMENSIONS} sizes, with a product below 2^53"
        )
    return tuple(shape)


def member(holder: object, key: str, kind: type[Kind]) -> Kind:
    """holder[key], which must be of exactly this type."""
    value = holder.get(key) if isinstance(holder, dict) else None
    if type(value) is not kind:
        raise FxFormatError(f"{key!r} is missing, or is not of type {kind.__name__}")
    assert isinstance(value, kind)
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # Parsers differ on which of two values wins.
    if len(unique := dict(pairs)) < len(pairs):
        raise ValueError("an object repeats a key")
    return unique


def _check_plain(value: object, depth: int) -> None:
    """Allow only the JSON that every language reads exactly and writes in one way."""
    if isinstance(value, dict | list):
        if depth > MAX_NESTING:
            raise _too_deep()
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_plain(item, depth + 1)
    elif not (
        value is None
        or (isinstance(value, int) and abs(value) <= MAX_INTEGER)
        or (isinstance(value, str) and value.isascii() and value.isprintable())
    ):
        raise FxFormatError(
            f"the header cannot hold {shown(value)}: only integers below 2^53 and printable ASCII"
        )


def _too_deep() -> FxFormatError:
    return FxFormatError(f"the JSON is nested past the limit of {MAX_NESTING} levels")
