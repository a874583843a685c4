"""A stack of matrices, each kept by its own largest entry."""

import math
import struct
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from blake3 import blake3
from numpy.typing import NDArray

from fxsvd.exact.kernel import kernel
from fxsvd.exact.threads import map_ranges
from fxsvd.exact.types import Cells, Ints
from fxsvd.operators.base import tagged_digest
from fxsvd.operators.kept.matrix import KeptMatrix, SmallMatrix
from fxsvd.operators.kept.values import (
    KEEP_COST,
    NotFiniteError,
    as_words,
    is_finite,
    keep_run,
    needs_fractions,
    places_to_keep,
    run_peak,
)
from fxsvd.operators.stack import Stack


@dataclass(frozen=True)
class KeptStack(Stack):
    """Matrix i, in row-major order, is its integers in `scaled` times 2^exponents[i]."""

    exponents: Ints

    def matrix(self, index: int) -> KeptMatrix:
        return SmallMatrix(self.scaled[index], int(self.exponents[index]))

    def copy(self) -> Self:
        return replace(self)  # Nobody else holds its arrays.

    def digest(self) -> str:
        shape = struct.pack(f"<{len(self.shape) + 1}Q", len(self.shape), *self.shape)
        parts = (
            np.ascontiguousarray(part, "<i8").ravel() for part in (self.exponents, self.scaled)
        )
        hashes = (blake3(part.view(np.uint8).data).digest() for part in parts)
        return tagged_digest("fxsvd stack 2", shape, *hashes)


def keep_each(values: NDArray[Any], exponent: int) -> tuple[Ints, Ints]:
    """The integers and the exponent of each of the matrices values·2^exponent."""
    count, size = math.prod(values.shape[:-2]), math.prod(values.shape[-2:])
    rows = values.reshape(count, size)
    scaled, exponents = np.empty((count, size), np.int64), np.empty(count, np.int64)

    def task(start: int, stop: int) -> None:
        words = as_words(rows[start:stop], exponent)
        found = scaled[start:stop], exponents[start:stop]
        if not _keep_each(words.array, *words.format, -words.places_to(0), *found):
            raise NotFiniteError
        if words.is_kept:
            scaled[start:stop], exponents[start:stop] = words.array, words.kept_exponent()

    if count > 1 and needs_fractions(values):  # Those are rounded together as they become words.
        for index in range(count):
            task(index, index + 1)
    else:
        map_ranges(task, count, KEEP_COST * values.size)
    return scaled.reshape(values.shape), exponents


@kernel
def _keep_each(
    words: Cells, fraction_bits: int, exponent_bits: int, base: int, out: Cells, exponents: Cells
) -> int:
    """Keep each row of words, whose lowest place is 2^base. Returns 0 if one is not finite."""
    for i in range(len(words)):
        peak = run_peak(words[i], fraction_bits, exponent_bits)
        if not is_finite(peak, fraction_bits, exponent_bits):
            return 0
        down = places_to_keep(peak, fraction_bits, exponent_bits)
        keep_run(words[i], fraction_bits, exponent_bits, down, out[i])
        exponents[i] = base + down if peak else 0
    return 1
