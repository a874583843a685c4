"""The reference back end: the primitives on Python integers, as specs/blocks.md words them."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fxsvd.exact import reference_panels
from fxsvd.exact.factor import Factor
from fxsvd.exact.interface import Group, Multiplier, Result
from fxsvd.exact.types import BigInts, Ints
from fxsvd.exact.weights import ZERO_EXPONENT, align
from fxsvd.exact.wide import Wide


def rounded_shift(values: BigInts, shift: int) -> BigInts:
    """values / 2^shift, rounded with ties upward."""
    result: BigInts = (values + (1 << (shift - 1))) >> shift if shift > 0 else values << -shift
    return result


def dense_product(left: Factor, right: Factor, lower: bool = False) -> Wide:
    product = _entries(left) @ _entries(right)
    return Wide.from_ints(np.tril(product) if lower else product)


def _entries(factor: Factor) -> BigInts:
    values = factor.values.T if factor.transposed else factor.values
    return rounded_shift(values.astype(object), factor.shift)


def sparse_product(starts: Ints, columns: Ints, values: Ints, shift: int, vectors: Ints) -> Wide:
    terms = vectors.astype(object)[:, columns] * rounded_shift(values.astype(object), shift)
    running = np.cumsum(np.insert(terms, 0, 0, axis=1), axis=1)
    return Wide.from_ints(running[:, starts[1:]] - running[:, starts[:-1]])


class _Multiplier(NamedTuple):
    multiply: Callable[[Ints, int], Wide]
    gain: int = 0  # it never leaves out low bits

    def product(self, vectors: Ints, width: int, dropped: int = 0) -> Wide:
        assert dropped == 0
        return self.multiply(vectors, width)


class _Products:
    def dense_multiplier(self, factor: Factor, reused: bool = False) -> Multiplier:
        return _Multiplier(partial(_times_dense, factor))

    def sparse_multiplier(
        self, starts: Ints, columns: Ints, values: Ints, width: int, shift: int
    ) -> Multiplier:
        return _Multiplier(partial(_times_sparse, (starts, columns, values), shift))

    def deep_product(self, left: Factor, right: Factor, lower: bool = False) -> Wide:
        return dense_product(left, right, lower)


def _times_dense(factor: Factor, vectors: Ints, width: int) -> Wide:
    return dense_product(Factor(vectors, width), factor)


def _times_sparse(rows: tuple[Ints, Ints, Ints], shift: int, vectors: Ints, _width: int) -> Wide:
    return sparse_product(*rows, shift, vectors)


class _Blocks:
    def normalize(self, exact: Wide, exponents: Ints, bits: int) -> tuple[Ints, Ints]:
        vectors = exact.to_ints()
        ints, exponents = np.zeros(vectors.shape, np.int64), exponents.copy()
        for j, vector in enumerate(vectors):
            if vector.any():
                shift = max(vector.max(), ~vector.min()).bit_length() - bits
                ints[j], exponents[j] = rounded_shift(vector, shift), exponents[j] + shift
            else:
                exponents[j] = ZERO_EXPONENT
        return ints, exponents

    def combine(
        self, terms: list[Ints], mantissas: Ints, exponents: Ints, precision: int, bits: int
    ) -> tuple[Ints, Ints]:
        multipliers, common = np.zeros(mantissas.shape, object), np.zeros(len(mantissas), np.int64)
        for j, row in enumerate(multipliers):
            own = mantissas[j].astype(object), exponents[j].astype(object)
            common[j] = align(*own, precision, row)
        products = [term.astype(object) * multipliers[:, [t]] for t, term in enumerate(terms)]
        return self.normalize(Wide.from_ints(sum(products[1:], products[0])), common, bits)

    def statistics(self, rows: Ints) -> tuple[Ints, Ints]:
        return np.count_nonzero(rows, axis=1), np.bitwise_or.reduce(np.abs(rows), axis=0)


class ReferenceBackend:
    """Python integers, which cannot wrap. `Backend` describes its members."""

    blocks = _Blocks()
    products = _Products()
    panel_products = panel_algebra = reference_panels
    lanes = None
    elementwise = None

    def entry_point(self, function: Callable[..., Result]) -> Callable[..., Result]:
        return partial(_interpret, function)

    def choose(self, reference: Group, load_native: Callable[[], Group]) -> Group:
        return reference


def _interpret(function: Callable[..., Result], *arguments: Any) -> Result:
    """Run a kernel on copies that hold Python integers, and write back what it changed."""
    copies = [_unbounded(argument) for argument in arguments]
    result = function(*copies)
    for array, copy in zip(arguments, copies, strict=True):
        if isinstance(array, np.ndarray) and array.flags.writeable:
            # Floats that are yet to be filled may hold anything, and comparing a NaN can warn.
            with np.errstate(invalid="ignore"):
                if (array != copy).any():
                    array[...] = copy
    return result


def _unbounded(argument: Any) -> Any:
    if isinstance(argument, np.ndarray):
        return argument.astype(object)
    return int(argument) if isinstance(argument, np.integer) else argument
