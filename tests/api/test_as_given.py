"""The default profile solves the matrix as given, at any scale and in any form."""

import re
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp

import fxsvd
from benchmarks.cases.generators import normalized

UNIT = 2.0**-32
RNG = np.random.default_rng(0)
SMALL = RNG.normal(size=(9, 6))
# The first is solved directly, and the second by iterating.
SHAPES = [(9, 6), (200, 130)]


def test_a_small_matrix_has_vectors_as_good_as_any(shortfalls):
    a = 1e-8 * np.random.default_rng(0).normal(size=(400, 300))
    assert shortfalls(a, fxsvd.svd(a, 10), as_given=True) == []


def test_a_factor_keeps_entries_that_the_grid_would_spoil():
    result = fxsvd.svd(fxsvd.operator(np.diag([1e9, 10])) @ fxsvd.diagonal([1e-9, 0.05]), 2)
    # The contract allows a unit, and 2^-46 of the product of the factors' norms.
    assert np.abs(result.sigma.to_float() - [1, 0.5]).max() <= UNIT + 2.0**-46 * 1e9 * 0.05


def test_a_scalar_keeps_its_precision_at_any_size():
    scaled = 1e-7 * fxsvd.operator([[3e8]])
    assert fxsvd.svd(scaled, 1).sigma.tolist() == (scaled @ [1]).tolist() == [30]
    assert fxsvd.svd(2**40 * fxsvd.diagonal([2**-20] * 3) ** 2, 3).sigma.tolist() == [1, 1, 1]


def test_standardized_columns_give_what_the_formed_matrix_does():
    datasets = pytest.importorskip("sklearn.datasets")
    x = datasets.load_breast_cancer().data
    weights = 1 / x.std(0)
    found = fxsvd.svd(fxsvd.operator(x) @ fxsvd.diagonal(weights), 30).sigma.to_float()
    allowed = UNIT + 2.0**-46 * np.linalg.norm(x, 2) * weights.max()
    assert np.abs(found - np.linalg.svd(x * weights, compute_uv=False)).max() <= allowed


def test_a_float32_orthogonal_matrix(shortfalls):
    a = np.linalg.qr(np.random.default_rng(0).normal(size=(600, 600)))[0].astype(np.float32)
    assert shortfalls(a.astype(float), fxsvd.svd(a, 5, 5), as_given=True) == []


def test_a_float32_graph_of_many_components():
    ends = np.random.default_rng(0).integers(10_000, size=(2, 7500))
    edges = sp.coo_array((np.ones(7500), ends), shape=(10_000, 10_000))
    a = sp.csr_array(normalized(edges + edges.T + sp.eye_array(10_000))).astype(np.float32)
    labels = sp.csgraph.connected_components(a)[1]
    # Each component has one value near 1, and its others are far below.
    tops = []
    for label in np.flatnonzero(np.bincount(labels) < 100):
        nodes = np.flatnonzero(labels == label)
        if len(nodes) > 2:
            tops.append(np.linalg.norm(a[nodes][:, nodes].toarray().astype(float), 2))
    result, wanted = fxsvd.svd(a, 8), np.sort(tops)[::-1][:8]
    # Values within 2^-24 of the first left out are tied, and only as exact as their residuals.
    assert result.converged
    assert np.abs(result.sigma.to_float() - wanted).max() <= UNIT + 4 * 100 * UNIT


@pytest.mark.parametrize(
    ("a", "error"),
    [
        (fxsvd.diagonal([2**-20] * 3) ** 2, fxsvd.FxPrecisionError),
        (1e-300 * SMALL, fxsvd.FxPrecisionError),
        (1e-13 * RNG.normal(size=SHAPES[1]), fxsvd.FxPrecisionError),
        (1e-13 * sp.csr_array(SMALL), fxsvd.FxPrecisionError),
        (1e300 * SMALL, fxsvd.FxOverflowError),
        (1e12 * RNG.normal(size=SHAPES[1]), fxsvd.FxOverflowError),
        (1e12 * sp.csr_array(SMALL), fxsvd.FxOverflowError),
        (1e12 * np.stack([SMALL, SMALL]), fxsvd.FxOverflowError),
        (np.array([[2**62, 1], [0, 1]]), fxsvd.FxOverflowError),
        (1e40 * fxsvd.operator(SMALL), fxsvd.FxOverflowError),
    ],
)
def test_a_refusal_names_the_factor_that_fits(a, error):
    with pytest.raises(error) as caught:
        fxsvd.svd(a, 2)
    exponent = int(re.search(r"by 2\*\*(-?\d+)", str(caught.value))[1])
    assert fxsvd.svd(a * 2.0**exponent, 2).sigma.to_float().max() >= 0.25


def test_boolean_duplicates_mean_what_toarray_does():
    a = sp.coo_array(([True] * 3, ([0, 0, 1], [1, 1, 0])))
    for profile in ("fx2", "fx1"):
        assert fxsvd.svd(a, 2, profile=profile).sigma.tolist() == [1, 1]
    assert (fxsvd.asarray([1, 1]) @ a).tolist() == (fxsvd.operator(a) @ [1, 1]).tolist() == [1, 1]


def untidy(a):
    """Each entry as two terms, in no order, and with a stored zero in every other place."""
    rows, columns = np.tile(np.indices(a.shape).reshape(2, -1), 2)
    order = np.random.default_rng(0).permutation(len(rows))
    values = np.append(0.25 * a, 0.75 * a)
    return sp.coo_array((values[order], (rows[order], columns[order])), shape=a.shape)


def compressed(entries):
    """Rows that keep their duplicates, which scipy's own conversion would add up."""
    order = np.argsort(entries.row, kind="stable")
    starts = np.searchsorted(entries.row[order], np.arange(entries.shape[0] + 1))
    return sp.csr_array((entries.data[order], entries.col[order], starts), shape=entries.shape)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("density", [0.1, 0.9])
def test_equal_values_give_equal_bits(shape, density):
    a = RNG.integers(1, 100, shape) * (RNG.random(shape) < density)
    forms = [a.astype(kind) for kind in ("i1", "u1", ">i4", "u8", "f2", "f4", ">f8", "g", "O")]
    forms += [a.tolist(), a.astype(str).tolist(), np.asfortranarray(a), a[::-1].copy()[::-1]]
    forms += [fxsvd.asarray(a), list(fxsvd.asarray(a)), fxsvd.operator(fxsvd.asarray(a.T)).T]
    forms += [fxsvd.operator(a), fxsvd.operator(a.T).T, fxsvd.operator(sp.csr_array(a.T)).T]
    forms += [sp.csr_array(a), sp.csc_array(a), sp.coo_matrix(a), untidy(a)]
    forms += [compressed(untidy(a)), compressed(untidy(a.T)).T]
    forms += [fxsvd.sparse(fxsvd.asarray(a[a > 0]), *a.nonzero(), shape)]
    results = [fxsvd.svd(form, 3) for form in forms]
    assert len({(result.digest(), result.origin.input_digest) for result in results}) == 1
    assert (results[0].iterations > 0) == (shape == SHAPES[1])


def test_each_matrix_of_a_stack_is_kept_by_itself():
    fractions = np.array([[[Fraction(1, 3), 1]], [[Fraction(1, 3 << 20), 2**-20]]], object)
    for stack in (np.stack([SMALL * 1e8, SMALL * 1e-7, SMALL * 0]), fractions):
        together = fxsvd.svd(stack, 2)
        for index, a in enumerate(stack):
            alone = fxsvd.svd(a, 2)
            assert all((x[index] == y).all() for x, y in zip(together, alone, strict=True))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_zero_matrix_has_zero_values_and_orthonormal_vectors(shape, form):
    a = form(np.zeros(shape))
    result = fxsvd.svd(a, 3)
    assert result.sigma.tolist() == [0, 0, 0] and fxsvd.verify(a, result).ok


def test_an_empty_stack_gives_an_empty_result():
    assert fxsvd.svd(np.zeros((0, 4, 3)), 2).u.shape == (0, 4, 2)


def spoiled(shape, place, value, kind=float):
    a = np.ones(shape, kind)
    a[place] = value
    return a


@pytest.mark.parametrize(
    ("a", "error", "message"),
    [
        (spoiled((3, 4), (2, 1), np.nan), fxsvd.FxValueError, r"2, 1"),
        (spoiled((200, 130), (7, 5), np.inf, "f4"), fxsvd.FxValueError, r"7, 5"),
        (spoiled((130, 200), (5, 7), np.inf).T, fxsvd.FxValueError, r"7, 5"),
        (spoiled((2, 3, 4), (1, 2, 3), -np.inf, "f2"), fxsvd.FxValueError, r"1, 2, 3"),
        (sp.csr_array(spoiled((3, 4), (2, 1), np.nan)), fxsvd.FxValueError, r"2, 1"),
        (untidy(spoiled((3, 4), (2, 1), np.inf)), fxsvd.FxValueError, r"2, 1"),
        ([[1, None]], fxsvd.FxTypeError, r"0, 1"),
        ([["1", "x"]], fxsvd.FxValueError, r"0, 1"),
        (np.eye(2) * 1j, fxsvd.FxTypeError, "complex"),
        (sp.csr_array(np.eye(2) * 1j), fxsvd.FxTypeError, "complex"),
    ],
)
def test_a_bad_entry_is_refused_with_its_place(a, error, message):
    with pytest.raises(error, match=message):
        fxsvd.svd(a, 1)
    if np.ndim(a) < 3:
        with pytest.raises(error, match=message):
            fxsvd.operator(a)


def test_the_rank_allows_for_keeping():
    # Keeping rounds the entries beside the large one, by far more than a unit of the grid.
    a = np.outer(RNG.normal(size=60), RNG.normal(size=40))
    a[0, 0] = 2e9
    result = fxsvd.svd(a, 10)
    assert result.sigma.scaled[2] > 1000 and result.rank() == 2
    claim = {"u": np.eye(1024, 2), "sigma": [2**30, 2**-12], "v": np.eye(1024, 2)}
    assert [fxsvd.Svd(**claim, profile=name).rank() for name in ("fx2", "fx1")] == [1, 2]


def test_the_rank_of_a_matrix_that_the_caller_rounded():
    a = RNG.normal(size=(90, 3)) @ RNG.normal(size=(3, 70))
    assert fxsvd.svd(a, 8).rank() == fxsvd.svd(fxsvd.asarray(a), 8).rank() == 3


def test_pinv_inverts_each_matrix_of_a_stack_as_given():
    stack = np.stack([SMALL, SMALL * 0.01]).reshape(2, 1, 9, 6)
    exact = np.linalg.pinv(stack)
    # Each σ is within a unit, so its reciprocal is within a unit times the square of the norm.
    allowed = 4 * UNIT * (1 + np.linalg.norm(exact, 2, axis=(2, 3), keepdims=True)) ** 2
    assert (np.abs(fxsvd.pinv(stack).to_float() - exact) <= allowed).all()
    on_grid = fxsvd.asarray(SMALL)
    assert (fxsvd.pinv(SMALL, profile="fx1") == fxsvd.pinv(on_grid, profile="fx1")).all()
    with pytest.raises(fxsvd.FxValueError, match="no pseudoinverse"):
        fxsvd.pinv(SMALL, profile="tru-0.1")
