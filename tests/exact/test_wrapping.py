"""The crate's arithmetic, held to its definition in Python integers."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fxsvd.exact import threads
from fxsvd.profiles.tru import tiles, wrapping
from fxsvd.profiles.tru.iteration import dense_rows
from fxsvd.profiles.tru.products import (
    SparseRows,
    column_dots,
    combine,
    sweep_columns,
)

P = 2**64 - 2**32 + 1
LIMIT = P // 2
EDGES = [0, 1, 2, 3, 2**31 - 1, 2**31, 2**31 + 1, 2**32 - 1, 2**32, 3 << 31, 2**62, LIMIT]
EDGES += [-edge for edge in EDGES[1:]]


def wrap(value):
    return (value + LIMIT) % P - LIMIT


def sign(value):
    return (value > 0) - (value < 0)


def mul(a, b):
    return wrap(sign(a * b) * ((abs(a * b) + 2**31) >> 32))


def div(a, b):
    size = max((abs(a) << 32) + sign(b) * (abs(b) // 2), 0) // abs(b) if b else 0
    return wrap(sign(a * b) * size)


def dot(x, y):
    return wrap(sum(map(mul, x, y)))


def product(matrix, block):
    return [[dot(row, column) for column in block.T.tolist()] for row in matrix.tolist()]


def sweep(block):
    done = []
    for vector in block.T.tolist():
        for earlier in done:
            factor = div(dot(earlier, vector), dot(earlier, earlier))
            vector = [wrap(v - mul(factor, e)) for v, e in zip(vector, earlier, strict=True)]
        done.append([div(value, max(map(abs, vector))) for value in vector])
    return np.array(done).T.tolist()


DEFINITIONS = {
    wrapping.ADD: lambda a, b: wrap(a + b),
    wrapping.SUBTRACT: lambda a, b: wrap(a - b),
    wrapping.MULTIPLY: mul,
    wrapping.DIVIDE: div,
    wrapping.ROOT: lambda a, _: math.isqrt(max(a, 0) << 32),
}


def random_ints(rng, shape, bits):
    """Integers of up to `bits` bits, many with trailing zeros, so that products tie."""
    top = min(2**bits, LIMIT)
    values = rng.integers(-top, top, shape, endpoint=True)
    zeros = rng.choice([0, 0, 15, 16, 31], shape)
    values = np.sign(values) * (abs(values) >> zeros << zeros)
    return np.where(rng.random(shape) < 0.1, np.sign(values) * top, values)


@pytest.mark.parametrize("operation", DEFINITIONS)
def test_elementwise_operations_match_their_definitions(backend, operation):
    rng = np.random.default_rng(operation)
    values = EDGES + [int(random_ints(rng, (), bits)) for bits in range(1, 64)]
    found = combine(operation, np.array(values)[:, None], np.array(values))
    assert found.tolist() == [[DEFINITIONS[operation](a, b) for b in values] for a in values]


@given(st.integers(0, 2**32), st.integers(0, 63), st.integers(0, 63))
def test_products_at_every_width(on_both, seed, matrix_bits, block_bits):
    rng = np.random.default_rng(seed)
    m, n, k = rng.integers(1, [19, 40, 10])
    matrix = random_ints(rng, (m, n), matrix_bits) * (rng.random((m, n)) < 0.7)
    block = random_ints(rng, (n, k), block_bits)
    rows, columns = matrix.nonzero()
    sparse = SparseRows(np.searchsorted(rows, np.arange(m + 1)), columns, matrix[rows, columns])
    expected = product(matrix, block)
    assert on_both(lambda: dense_rows(matrix).times(block).tolist()) == [expected] * 2
    assert on_both(lambda: sparse.times(block).tolist()) == [expected] * 2
    dots = column_dots(matrix.T[:, :1], block[:, :1])
    assert dots.tolist() == [expected[0][0]]


@pytest.mark.parametrize("length", [255, 256, 257, 600])
@pytest.mark.parametrize("bits", [(31, 32), (35, 39), (40, 40), (41, 40), (44, 36), (44, 40)])
def test_sums_as_large_as_each_kernel_allows(length, bits):
    """Entries of one sign, all near the peak, push every partial sum to its bound."""
    rng = np.random.default_rng(length)
    matrix = 2 ** bits[0] - 2**31 - rng.integers(-3, 3, (9, length))
    block = (2 ** bits[1] - 2**31 - rng.integers(-3, 3, (length, 5))) * [1, -1, 1, -1, 1]
    assert dense_rows(matrix).times(block).tolist() == product(matrix, block)


@pytest.mark.parametrize("count", ["1", "2", "5"])
def test_tiles_give_the_same_bits_on_any_number_of_threads(monkeypatch, count):
    monkeypatch.setenv("FXSVD_THREADS", count)
    monkeypatch.setattr(threads, "WORTH_A_THREAD", 10)
    rng = np.random.default_rng(0)
    matrix, block = random_ints(rng, (43, 70), 35), random_ints(rng, (70, 7), 38)
    assert tiles.safe_depth(2**35, 2**38) >= tiles.MIN_DEPTH
    assert dense_rows(matrix).times(block).tolist() == product(matrix, block)


@given(st.integers(0, 2**32), st.integers(0, 63))
def test_sweep_at_every_width(on_both, seed, bits):
    rng = np.random.default_rng(seed)
    block = random_ints(rng, rng.integers(1, [30, 7]), bits)
    assert on_both(lambda: sweep_columns(block).tolist()) == [sweep(block)] * 2
