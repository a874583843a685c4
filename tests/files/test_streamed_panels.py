"""`fx2` on streamed matrices, against the same matrices in memory."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse

import fxsvd
from fxsvd.operators import budget, forms
from fxsvd.operators.kept.tiled import TiledStorage
from fxsvd.operators.mapped import MappedArray

ROOMY = "1GB"


@pytest.fixture
def small_tiles(monkeypatch):
    """Ragged tiles, whatever the budget."""
    monkeypatch.setattr(budget.Budget, "tile_entries", lambda _, sparse: 3501 if sparse else 17001)


def decaying(shape, ratio=0.6):
    rng = np.random.default_rng(0)
    left, right = rng.standard_normal((shape[0], 30)), rng.standard_normal((30, shape[1]))
    return left * ratio ** np.arange(30) @ right


def streamed(folder, array, memory=ROOMY, name="a.npy"):
    np.save(folder / name, array)
    return fxsvd.operator(np.load(folder / name, mmap_mode="r"), memory=memory)


def outcome(matrix, k=3, iters=None):
    result = fxsvd.svd(matrix, k, iters, profile="fx2")
    return result.digest(), result.origin, result.residual.scaled.tolist()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(333, 210), (410, 531), (1500, 90), (90, 1500), (140, 70)])
def test_dense_is_solved_as_given(tmp_path, small_tiles, shape, order):
    a = (decaying(shape) * 2.0**-25).copy(order)
    matrix = streamed(tmp_path, a)
    assert isinstance(matrix.kept.storage, TiledStorage)
    assert outcome(matrix) == outcome(a)
    assert outcome(matrix.T) == outcome(a.T)


def test_a_steep_spectrum_and_a_run_cut_short(tmp_path, small_tiles):
    a = decaying((300, 260), 0.05)
    assert outcome(streamed(tmp_path, a), 8) == outcome(a, 8)
    a = np.diag(1 - np.linspace(0, 0.03, 400) ** 2)
    with pytest.warns(fxsvd.ConvergenceWarning):
        assert outcome(streamed(tmp_path, a), 2, 1) == outcome(a, 2, 1)


@pytest.mark.parametrize("dtype", ["?", "i1", "u8", ">i4", "f2", "f4", ">f8", "g"])
def test_every_tile_is_rounded_once_at_the_wholes_exponent(tmp_path, small_tiles, dtype):
    a = np.abs(9 * decaying((260, 70))).astype(dtype)
    if dtype == "u8":
        a[0, 0], a[-1, -2:] = 2**64 - 1, (2**63, 2**13 - 2**11)
    assert streamed(tmp_path, a).digest() == fxsvd.operator(a).digest()


@pytest.mark.parametrize(
    ("shape", "density"), [((900, 400), 0.02), ((400, 900), 0.002), ((90, 1600), 0.4)]
)
def test_stored_sparse_files_with_empty_lines(tmp_path, small_tiles, shape, density):
    rng = np.random.default_rng(1)
    a = decaying(shape) * (rng.random(shape) < density) * 0.9 ** np.arange(shape[1])
    a[10:80] = 0
    fxsvd.save(path := tmp_path / "a.fx", scipy.sparse.csr_array(a))
    expected = outcome(fxsvd.read_matrix(path))
    assert outcome(fxsvd.read_matrix(path, memory=ROOMY)) == expected
    assert outcome(streamed(tmp_path, a)) == outcome(a)


@pytest.mark.parametrize("as_given", [False, True])
def test_whether_a_file_is_streamed_changes_nothing(tmp_path, as_given):
    np.save(path := tmp_path / "a.npy", decaying((500, 400)))
    found, whole = (fxsvd.read_matrix(path, as_given=as_given, memory=m) for m in ("8MB", None))
    assert outcome(found) == outcome(whole)
    assert fxsvd.verify(found, fxsvd.svd(whole, 3, profile="fx2")).ok


def test_a_scale_is_exact_and_zeros_have_none(tmp_path, small_tiles):
    for a in (decaying((300, 200)) * 2.0**200, np.zeros((300, 200))):
        np.save(path := tmp_path / "a.npy", a)
        assert outcome(fxsvd.read_matrix(path, scale=-203, as_given=True, memory=ROOMY)) == outcome(
            a * 2.0**-203
        )


def test_composed_operators_and_exact_products(tmp_path, small_tiles):
    a, x = decaying((300, 300)) / 1000, np.arange(300)

    def walk(matrix):
        return fxsvd.diagonal(np.linspace(1, 2, 300)) @ (matrix + 0.3 * matrix @ matrix.T)

    matrix, whole = streamed(tmp_path, a), fxsvd.operator(a)
    assert outcome(walk(matrix)) == outcome(walk(whole))
    assert (matrix @ x == whole @ x).all() and (walk(matrix) @ x == walk(whole) @ x).all()
    exact, expected = (forms.with_exact_products(forms.kept(m)) for m in (matrix, whole))
    lines = np.arange(300)
    for view in (exact, exact.T.T, exact.restricted(lines, lines), exact.loaded("a test")):
        assert (view.exponent, view.digest()) == (expected.exponent, expected.digest())


@pytest.mark.parametrize(("shape", "others", "each"), [((600, 400), 3, 1), ((400, 600), 4, 2)])
def test_passes(tmp_path, monkeypatch, shape, others, each):
    def counted(name, owner):
        original, calls = getattr(owner, name), []
        monkeypatch.setattr(owner, name, lambda *a: (calls.append(a), original(*a))[1])
        return calls

    reads, steps = counted("values", MappedArray), counted("gram_product", TiledStorage)
    outcome(streamed(tmp_path, decaying(shape), "8MB"))
    # One finds the exponent, one surveys and hashes, and one gives the left vectors. The tiles of
    # the wide matrix cut across the digest's leaves, so it is hashed in a pass of its own.
    entries = sum(len(rows) * len(columns) for _, rows, columns in reads)
    assert steps and entries == (others + each * len(steps)) * shape[0] * shape[1]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(1500, 1000), (8000, 150), (400, 3000)])
def test_the_budget_is_kept(tmp_path, shape, order):
    a = decaying(shape, 0.9).copy(order)
    expected = outcome(a, 2)
    outcome(streamed(tmp_path, a, "8MB"), 2)  # so that no kernel is loaded while memory is traced
    matrix = streamed(tmp_path, a, "8MB")
    tracemalloc.start()
    try:
        assert outcome(matrix, 2) == expected
        assert tracemalloc.get_traced_memory()[1] < 8e6 < a.nbytes
    finally:
        tracemalloc.stop()


def test_a_basis_past_the_budget_is_refused(tmp_path):
    matrix = streamed(tmp_path, decaying((500, 500)), "2MB")
    with pytest.raises(fxsvd.FxMemoryError, match=r"Lanczos basis .* it is 2 MB; lower k"):
        outcome(matrix, 40)
