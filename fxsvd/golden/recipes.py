"""Large inputs from a few integers. No float takes part, so a port can rebuild them exactly."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fxsvd.exact.types import Ints
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.field import ONE
from fxsvd.operators.base import Operator
from fxsvd.operators.constructors import sparse


def draws(seed: int, count: int) -> NDArray[np.uint64]:
    """The first outputs of SplitMix64."""
    z = np.arange(1, count + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15 + seed
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9
    z = (z ^ z >> 27) * 0x94D049BB133111EB
    return np.asarray(z ^ z >> 31, np.uint64)


def _signed(seed: int, count: int, bits: int) -> Ints:
    return draws(seed, count).view(np.int64) >> 63 - bits


def random(shape: list[int], seed: int, bits: int, one_in: int = 1, shift: int = 0) -> FxArray:
    """Entries of `bits` bits and a sign, times 2^shift, of which one in `one_in` is kept."""
    count = math.prod(shape)
    kept = draws(seed + 1, count) % one_in == 0
    return FxArray.from_scaled((_signed(seed, count, bits) * kept << shift).reshape(shape))


def cycle(shape: list[int], values: FxArray) -> FxArray:
    """`values` over and over, in row-major order."""
    return FxArray.adopt(np.resize(values.scaled, shape))


def magnitudes(of: FxArray) -> FxArray:
    return abs(of)


def mirrored(of: FxArray) -> FxArray:
    """Each matrix with its lower triangle copied over its upper one."""
    return FxArray.adopt(np.tril(of.scaled) + np.tril(of.scaled, -1).mT)


def spectrum(shape: list[int], seeds: list[int], values: FxArray) -> FxArray:
    """A matrix whose singular values are within a few units of `values`."""
    matrix = np.zeros(shape, object)
    matrix[np.diag_indices(len(values))] = values.scaled.tolist()
    for seed in seeds:
        normal = (_signed(seed, len(matrix), 4) | 1).astype(object)
        reflected = matrix - np.outer(2 * normal, normal @ matrix) // (normal @ normal)
        matrix = reflected.T
    return FxArray.from_scaled(matrix.T if len(seeds) % 2 else matrix)


def scattered(shape: list[int], seed: int, bits: int, count: int) -> Operator:
    """`count` random entries at random places. Those that share a place are summed."""
    (m, n), values = shape, FxArray.adopt(_signed(seed, count, bits))
    return sparse(values, draws(seed + 1, count) % m, draws(seed + 2, count) % n, (m, n))


def laplacian(height: int, width: int) -> Operator:
    """The Laplacian of a grid graph, with its nodes in row-major order."""
    nodes = np.arange(height * width).reshape(height, width)
    a = np.append(nodes[:, :-1], nodes[:-1])
    b = np.append(nodes[:, 1:], nodes[1:])
    values = FxArray.adopt(np.repeat([ONE, ONE, -ONE, -ONE], len(a)))
    return sparse(values, np.r_[a, b, a, b], np.r_[a, b, b, a], (nodes.size, nodes.size))


RECIPES: dict[str, Callable[..., Any]] = {
    "random": random,
    "cycle": cycle,
    "magnitudes": magnitudes,
    "mirrored": mirrored,
    "spectrum": spectrum,
    "scattered": scattered,
    "laplacian": laplacian,
}
