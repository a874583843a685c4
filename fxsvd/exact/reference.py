"""The block primitives on Python integers, as specs/blocks.md words them."""

import numpy as np

from fxsvd.exact.factor import Factor
from fxsvd.exact.types import BigInts, Ints
from fxsvd.exact.weights import ZERO_EXPONENT, align
from fxsvd.exact.wide import Wide


def shifted(values: BigInts, shift: int) -> BigInts:
    """values / 2^shift, rounded with ties upward."""
    result: BigInts = (values + (1 << (shift - 1))) >> shift if shift > 0 else values << -shift
    return result


def dense_product(left: Factor, right: Factor, lower: bool = False) -> Wide:
    product = _entries(left) @ _entries(right)
    return Wide.from_ints(np.tril(product) if lower else product)


def _entries(factor: Factor) -> BigInts:
    values = factor.values.T if factor.transposed else factor.values
    return shifted(values.astype(object), factor.shift)


def sparse_product(starts: Ints, columns: Ints, values: Ints, shift: int, vectors: Ints) -> Wide:
    terms = vectors.astype(object)[:, columns] * shifted(values.astype(object), shift)
    running = np.cumsum(np.insert(terms, 0, 0, axis=1), axis=1)
    return Wide.from_ints(running[:, starts[1:]] - running[:, starts[:-1]])


def normalize(exact: Wide, exponents: Ints, bits: int) -> tuple[Ints, Ints]:
    vectors = exact.to_ints()
    ints, exponents = np.zeros(vectors.shape, np.int64), exponents.copy()
    for j, vector in enumerate(vectors):
        if vector.any():
            shift = max(vector.max(), ~vector.min()).bit_length() - bits
            ints[j], exponents[j] = shifted(vector, shift), exponents[j] + shift
        else:
            exponents[j] = ZERO_EXPONENT
    return ints, exponents


def combine(
    terms: list[Ints], mantissas: Ints, exponents: Ints, precision: int, bits: int
) -> tuple[Ints, Ints]:
    multipliers, common = np.zeros(mantissas.shape, object), np.zeros(len(mantissas), np.int64)
    for j, row in enumerate(multipliers):
        common[j] = align(mantissas[j].astype(object), exponents[j].astype(object), precision, row)
    products = [term.astype(object) * multipliers[:, [t]] for t, term in enumerate(terms)]
    return normalize(Wide.from_ints(sum(products[1:], products[0])), common, bits)


def survey(rows: Ints) -> tuple[Ints, Ints]:
    return np.count_nonzero(rows, axis=1), np.bitwise_or.reduce(np.abs(rows), axis=0)
