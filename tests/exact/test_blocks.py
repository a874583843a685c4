"""Each native block primitive against plain Python integers, across every tile edge."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import fxsvd
from fxsvd.exact.block import Block
from fxsvd.exact.factor import Factor
from fxsvd.exact.products import dense_multiplier, exact_product, sparse_multiplier
from fxsvd.exact.wide import Wide
from fxsvd.profiles.fx1.widths import WIDTHS

LIMIT = 2**63 - 2**31
seeds = st.integers(0, 2**32)
widths = st.sampled_from([0, 1, 12, 13, 25, 26, 38, 39, 51, 52, 61, 63])
sides = st.sampled_from([1, 2, 5, 6, 7, 15, 16, 17, 33])
depths = st.sampled_from([1, 2, 3, 125, 126, 127, 253, 505])
kinds = st.sampled_from(["uniform", "highest", "lowest", "extremes", "limbs"])
block_widths = st.sampled_from(WIDTHS)


def integers(rng, shape, width, kind="uniform"):
    top = min(2**width, LIMIT)
    # Every limb of this value is as large as a limb can be.
    heavy = sum(4096 << 13 * i for i in range(width // 13)) % (top + 1)
    choices = {"highest": [top], "lowest": [-top], "extremes": [top, -top, 0], "limbs": [heavy]}
    if kind == "uniform":
        return rng.integers(-top, top, shape, endpoint=True)
    return rng.choice(np.array(choices[kind]), shape)


def block(rng, shape, bits, kind="uniform"):
    ints = integers(rng, shape, bits, kind) >> rng.choice([0, 0, 0, bits, 63], (shape[0], 1))
    return Block(ints, rng.integers(-70, 70, shape[0]), bits)


def contents(result):
    return result.ints.tolist(), result.exponents.tolist()


@given(seeds, sides, depths, sides, widths, widths, kinds, st.booleans(), st.booleans())
def test_exact_product(seed, m, depth, n, left, right, kind, a_fortran, b_fortran):
    rng = np.random.default_rng(seed)
    a = np.array(integers(rng, (m, depth), left, kind), order="F" if a_fortran else "C")
    b = np.array(integers(rng, (depth, n), right, kind), order="F" if b_fortran else "C")
    assert (exact_product(a, b).to_ints() == a.astype(object) @ b.astype(object)).all()


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize("shape", [(7, 30011, 5), (20, 30, 3001), (1300, 70, 20), (0, 3, 2)])
def test_products_across_slabs_and_threads(monkeypatch, threads, shape):
    monkeypatch.setenv("FXSVD_THREADS", threads)
    rng = np.random.default_rng(0)
    a, b = integers(rng, shape[:2], 63), integers(rng, shape[1:], 63)
    assert (exact_product(a, b).to_ints() == a.astype(object) @ b.astype(object)).all()


@given(seeds, sides, depths, sides, block_widths, block_widths, widths, kinds, st.integers(0, 30))
def test_dense_multiplier(on_both, seed, count, depth, n, bits, out, width, kind, shift):
    rng = np.random.default_rng(seed)
    vectors, matrix = block(rng, (count, depth), bits, kind), integers(rng, (n, depth), width, kind)
    layout = np.array(matrix.T, order="CF"[seed % 2])
    factor = Factor.of(layout, max(width - shift, 0), shift)
    native, reference = on_both(lambda: vectors.through(dense_multiplier(factor, True), -32, out))
    assert contents(native) == contents(reference)


@given(
    seeds, sides, st.sampled_from([1, 31, 32, 33, 70]), block_widths, block_widths, widths, kinds
)
def test_sparse_multiplier(on_both, seed, count, height, bits, out, width, kind):
    rng = np.random.default_rng(seed)
    depth = [40, 4200][seed % 8 == 0]
    pattern = sp.csr_array(rng.random((height, depth)) < rng.choice([0, 0.02, 1], (height, 1)))
    rows = pattern.indptr.astype(np.int64), pattern.indices.astype(np.int64)
    values, shift = integers(rng, pattern.nnz, width, kind), seed % 3 * 5
    vectors = block(rng, (count if depth == 40 else 2, depth), bits, kind)
    matrix = *rows, values, max(width - shift, 0), shift
    native, reference = on_both(lambda: vectors.through(sparse_multiplier(*matrix), -32, out))
    assert contents(native) == contents(reference)


@given(seeds, sides, depths, block_widths, block_widths, block_widths, kinds)
def test_block_operations(on_both, seed, count, length, first, second, out, kind):
    rng = np.random.default_rng(seed)
    x, y = block(rng, (count, length), first, kind), block(rng, (count, length), second, kind)
    weights, square = block(rng, (count, 1), 61), block(rng, (count, count), 61)

    def results():
        blocks = [
            x.rounded(out),
            x.inner(y),
            x.inner(y, lower=True),
            x.mixed(square, out),
            x.combined(weights, (y, -2), bits=out),
            x.combined(1, (x, -1), bits=out),
            x.combined(2**30 - 1, (x, 1 - 2**30), (x, 1), bits=out),
            x.combined(weights, (y, weights[:1]), (x, weights), (y, 3), bits=out),
        ]
        return [contents(result) for result in blocks], x.rounded(38).squares()

    native, reference = on_both(results)
    assert native == reference


def test_rounding_is_to_nearest_with_ties_upward(backend):
    rounded = Block.of(np.array([[8191, 3, -3, 1, -8192], [0] * 5, [0, 0, -1, 0, 0]]), 7, 12)
    assert rounded.ints.tolist() == [[4096, 2, -1, 1, -4096], [0] * 5, [0, 0, -4096, 0, 0]]
    assert rounded.exponents.tolist() == [8, -(2**20), -5]


@given(st.lists(st.tuples(*[st.integers(-(2**170), 2**170)] * 2), min_size=1), st.integers(0, 170))
def test_wide_sums(pairs, shift):
    a, b = np.array(pairs, dtype=object).T[:, None]
    x, y = Wide.from_ints(a >> shift), Wide.from_ints(b)
    assert ((x + y).to_ints() == (a >> shift) + b).all()
    assert ((x - y).to_ints() == (a >> shift) - b).all()


def _run_of_products(matrix, block):
    """Products, sums and slices, as a filter makes them, in the layout that the matrix prefers."""
    results = []
    for _, part in matrix.groups(block):
        image = matrix.times(part, 25)
        total = image.combined(3, (part, -2), (matrix.times(image, 25), 1), bits=25)
        results += [total[:1], matrix.times(total[1:], 25), matrix.times(total, 38)]
    return [(result.ints.tolist(), result.exponents.tolist()) for result in results]


@pytest.mark.parametrize("count", [2, 15, 16])
@pytest.mark.parametrize("hub", [1, 2047, 2049, 4500])
def test_lanes_match_rows(on_both, count, hub):
    rng, n = np.random.default_rng(hub), max(hub, 37)
    # One long row of the largest entries makes its sums pass 2^62.
    rows, columns = (
        np.r_[np.zeros(hub, int), rng.integers(1, n, 40)],
        np.r_[:hub, rng.integers(0, n, 40)],
    )
    values = np.r_[np.full(hub, 2**35 - 1), rng.integers(-(2**33), 2**33, 40)]
    matrix = fxsvd.sparse(fxsvd.FxArray.from_scaled(values), rows, columns, (n, n))
    ints = rng.integers(-(2**25), 2**25, (count, n))
    ints[0], ints[-1, 1:] = -(2**25), 0
    ints[count // 2] *= count == 2
    block = Block.of(ints, 0, 25)
    native, reference = on_both(lambda: _run_of_products(matrix, block))
    assert native == reference
