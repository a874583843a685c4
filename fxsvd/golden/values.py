"""Inputs from their JSON form, outputs to theirs, and the first place where two outputs differ."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fxsvd.exact.block import Block
from fxsvd.golden.recipes import RECIPES
from fxsvd.numbers.array import FxArray, asarray
from fxsvd.numbers.encoding import digest_arrays
from fxsvd.numbers.fx import Fx
from fxsvd.operators.base import Operator
from fxsvd.operators.constructors import diagonal, operator, sparse

Json = Any

# An output with more entries than this is recorded by its digest.
MOST_WRITTEN = 200


def _stored_sparse(of: FxArray) -> Operator:
    rows, columns = of.scaled.nonzero()
    return sparse(of[rows, columns], rows, columns, (of.shape[0], of.shape[1]))


def _typed(type: str, shape: list[int], words: list[str]) -> NDArray[Any]:
    """An array of one of numpy's types, from each entry's bits in hex."""
    kind = np.dtype(type)
    bits = [int(word, 16) for row in words for word in row.split()]
    return np.array(bits, f"u{kind.itemsize}").view(kind).reshape(shape)


_BUILDERS: dict[str, Callable[..., Any]] = RECIPES | {
    "double": lambda text: float.fromhex(text),
    "ratio": lambda text: Fraction(text),
    "typed": _typed,
    "block": lambda of, exponents, bits: Block.of(of.scaled, np.array(exponents), bits),
    "dense": lambda of: operator(of),
    "sparse": _stored_sparse,
    "entries": lambda values, rows, columns, shape: sparse(values, rows, columns, shape),
    "diagonal": lambda of: diagonal(of),
    "transpose": lambda of: of.T,
    "scaled": lambda factor, of: of * factor,
    "power": lambda of, exponent: of**exponent,
    "sum": lambda left, right: left + right,
    "product": lambda left, right: left @ right,
}


def decoded(value: Json) -> Any:
    if isinstance(value, list):
        return [decoded(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "residues" in value:
        residues = [int(word, 16) for row in value["residues"] for word in row.split()]
        return FxArray.from_raw(np.array(residues, np.uint64).reshape(value["shape"]))
    fields = {name: decoded(item) for name, item in value.items()}
    return _BUILDERS[fields.pop("make")](**fields) if "make" in fields else fields


def encoded(value: Any, like: Json = None) -> Json:
    """An output as JSON. An array of any size is written out if its match in `like` is."""
    like = like if isinstance(like, dict) else {}
    match value:
        case dict():
            return {name: encoded(item, like.get(name)) for name, item in value.items()}
        case Block():
            ints = encoded(FxArray.adopt(value.ints))
            return {"exponents": value.exponents.tolist(), "ints": ints}
        case Fx():
            return encoded(asarray(value))
        case FxArray() if value.size > MOST_WRITTEN and "residues" not in like:
            return {"shape": list(value.shape), "digest": digest_arrays("vector", value)}
        case FxArray():
            rows = value.raw.reshape(-1, value.shape[-1] if value.ndim and value.size else 1)
            lines = [" ".join(f"{residue:016x}" for residue in row) for row in rows]
            return {"shape": list(value.shape), "residues": lines}
        case np.ndarray() | np.generic():
            return value.tolist()
    return value


def differences(expected: Json, found: Json, place: str = "") -> Iterator[str]:
    """Each value of `expected` that `found` lacks, in order, as a phrase."""
    if expected == found:
        return
    if isinstance(expected, dict) and isinstance(found, dict):
        if "residues" in expected and expected["shape"] == found.get("shape"):
            yield from _entry_differences(expected, found, place)
            return
        for name in ["error", *expected] if "error" in found else expected:
            inner = f"{place}.{name}" if place else name
            yield from differences(expected.get(name), found.get(name), inner)
    elif isinstance(expected, list) and isinstance(found, list):
        for index, pair in enumerate(zip_longest(expected, found)):
            yield from differences(*pair, f"{place}[{index}]")
    else:
        yield _phrase(place, expected, found)


def _entry_differences(expected: Json, found: Json, place: str) -> Iterator[str]:
    words = (" ".join(array["residues"]).split() for array in (expected, found))
    for index, wanted, got in zip(np.ndindex(*expected["shape"]), *words, strict=True):
        if wanted != got:
            yield _phrase(f"{place}{list(index) or ''}", wanted, got)


def _phrase(place: str, expected: Json, found: Json) -> str:
    wanted, got = ("nothing" if value is None else value for value in (expected, found))
    return f"{place}: expected {wanted}, found {got}"
