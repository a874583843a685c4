import numpy as np
import pytest
import scipy.io
import scipy.linalg
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from fxsvd.api.eigh import eigh
from fxsvd.api.mirroring import symmetric_dense, symmetric_sparse
from fxsvd.errors import FxOverflowError, FxPrecisionError, FxValueError
from fxsvd.numbers.array import FxArray, asarray
from fxsvd.numbers.convert import fitting_scale
from fxsvd.numbers.field import LIMIT
from fxsvd.operators.sparse import SparseMatrix
from fxsvd.solvers.direct import jacobi, symmetric, symmetric_qr
from fxsvd.solvers.direct.arithmetic import WORKING_ONE
from fxsvd.solvers.direct.norm_bound import tight_shift

UNIT = 2.0**-32
H = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]]) / 2
each_method = pytest.mark.parametrize("method", list(symmetric.METHODS))


def with_spectrum(values, seed=0):
    q = np.linalg.qr(np.random.default_rng(seed).normal(size=(len(values),) * 2))[0]
    a = (q * values) @ q.T
    return np.triu(a) + np.triu(a, 1).T


def tridiagonal(diagonal, beside):
    return np.diag(diagonal) + np.diag(beside, 1) + np.diag(beside, -1)


def check_contract(matrix, method, expected=None, profile="fx2"):
    a = asarray(matrix).to_float()
    result = eigh(asarray(matrix), method=method, profile=profile)
    w, v = (x.to_float() for x in result)
    expected = np.linalg.eigvalsh(a) if expected is None else np.sort(expected)
    norm, rounding = np.abs(expected).max(), np.sqrt(len(a)) * UNIT
    assert result.converged
    assert np.abs(w - expected).max() <= UNIT + 2.0**-46 * norm
    assert np.linalg.norm(a @ v - v * w, axis=0).max() <= UNIT + (8 * UNIT + rounding) * norm
    assert np.abs(v.T @ v - np.eye(len(a))).max() <= 4 * UNIT + rounding
    assert (np.diff(w) >= 0).all() and (v[np.abs(v).argmax(axis=0), range(len(a))] > 0).all()


def edge_cases():
    cycle, x = np.roll(np.eye(12), 1, axis=0), np.array([1, -2, 4, 2, 0, -5])
    yield np.zeros((5, 5)), np.zeros(5)
    yield [[-6]], [-6]
    yield H @ np.diag([6, 6, 2, 1]) @ H, [6, 6, 2, 1]
    yield 2 * np.eye(12) - cycle - cycle.T, 2 - 2 * np.cos(np.arange(12) * np.pi / 6)
    yield np.outer(x, x), [50, 0, 0, 0, 0, 0]
    yield tridiagonal([2] * 7, [-1] * 6), 2 - 2 * np.cos(np.arange(1, 8) * np.pi / 8)
    yield tridiagonal([1, *[2] * 28, 1], [-1] * 29), 2 - 2 * np.cos(np.arange(30) * np.pi / 30)
    yield np.diag([0, 0, 0, 5, 8]), [0, 0, 0, 5, 8]
    yield tridiagonal([3, 3, 3, 3, 2], [2, 0, 2, 0]), [5, 5, 1, 1, 2]
    yield [[-9, -12], [-12, -16]], [-25, 0]
    yield [[1000, UNIT], [UNIT, -1000]], [-1000, 1000]
    yield np.full((60, 60), 1e7), [6e8, *[0] * 59]
    for n in (8, 32, 64):
        j = np.arange(1, n + 1)
        yield np.minimum.outer(j, j), 0.25 / np.sin((2 * j - 1) * np.pi / (4 * n + 2)) ** 2


spectra = st.lists(
    st.sampled_from([0, 1, 1, -1, 1 + 1e-12, 1e-5, -1e-9, 1e-14]) | st.floats(-1, 1),
    min_size=1,
    max_size=11,
)


@each_method
def test_whole_eigenvalues_are_exact(backend, method):
    w, _ = eigh([[6, 2, 0, 0], [2, 3, 0, 0], [0, 0, 12, 1], [0, 0, 1, 12]], method=method)
    assert w.tolist() == [2, 7, 11, 13]


@each_method
def test_edge_cases(method):
    for matrix, expected in edge_cases():
        check_contract(matrix, method, expected)


@each_method
@settings(max_examples=40)
@given(spectra, st.integers(-32, 30))
def test_small_spectra_on_both_back_ends(on_both, method, values, exponent):
    a = asarray(with_spectrum(np.array(values) * 2.0**exponent))
    # fx2 may refuse a norm of up to 50 units, of which the grid could lose over 1%.
    for profile in ["fx1", "fx2"] if np.linalg.norm(a.to_float(), 2) > 51 * UNIT else ["fx1"]:
        check_contract(a, method, profile=profile)
        native, reference = on_both(lambda p=profile: eigh(a, method=method, profile=p).digest())
        assert native == reference


@each_method
def test_indefinite_repeated_and_graded_spectra(method):
    signs = np.resize([1, -1], 101)
    for values in (np.linspace(-2e9, 2e9, 101), 2e9 * signs, signs * np.logspace(9, -12, 101)):
        check_contract(with_spectrum(values), method)


@each_method
def test_public_matrices(shared, method):
    tables = [np.loadtxt(path, skiprows=1) for path in (shared / "data").glob("*.dat")]
    matrices = [tridiagonal(table[:, 1], table[:-1, 2]) for table in tables]
    for name in ("494_bus", "LFAT5", "bcsstk01"):
        matrices.append(sp.csr_array(scipy.io.mmread(shared / "data" / f"{name}.mtx")).toarray())
    assert len(matrices) == 9
    for a in matrices:
        # At the top of the range the bound is tightest beside the working precision.
        check_contract(np.ldexp(a, fitting_scale(a)), method)
        if len(a) < 400 and np.abs(a).max() < 1e9:
            check_contract(a, method)


@pytest.mark.parametrize(
    ("method", "order"), [("qr", 1024), ("jacobi", 256), ("jacobi-pivot", 256)]
)
def test_a_large_flat_spectrum_keeps_its_bits(method, order):
    h = scipy.linalg.hadamard(order) / np.sqrt(order)
    values = np.random.default_rng(0).choice([-(2.0**30), 2.0**30], order)
    found = eigh((h * values) @ h, method=method).values
    assert np.abs(found.scaled - asarray(np.sort(values)).scaled).max() < 2 ** (62 - 48)


@given(spectra, st.integers(-20, 30))
def test_the_tight_shift_is_safe_and_tight(values, exponent):
    a = asarray(with_spectrum(np.array([*values, 1]) * 2.0**exponent)).scaled
    assert 0.3 < np.linalg.norm(a, 2) / 2.0 ** tight_shift(a) / WORKING_ONE < 1.06


@each_method
@settings(max_examples=15)
@given(spectra)
def test_the_tight_shift_overflows_nothing(on_both, monkeypatch, method, values):
    monkeypatch.setattr(symmetric.METHODS[method], "LOOSE_ORDER", 0)
    a = asarray(with_spectrum(np.array(values) * 0.99 * 2**30))
    check_contract(a, method)
    native, reference = on_both(lambda: eigh(a, method=method).digest())
    assert native == reference


def test_working_precision():
    a = asarray(with_spectrum(np.resize([1e6, 1e-3, 0, -5], 40))).scaled
    values, vectors, shift = symmetric.eigenpairs(a)
    a, w, v = a.astype(object) << -shift, values.astype(object), vectors.astype(object)
    assert abs(a @ v - v * w).max() < WORKING_ONE**2 >> 55
    assert abs(v.T @ v - np.diag([WORKING_ONE**2] * 40)).max() < WORKING_ONE**2 >> 54


@each_method
def test_a_stack_gives_each_matrix_its_own_bits(method):
    x = np.random.default_rng(0).normal(size=(2, 60, 9, 9))
    stack = x + x.mT
    w, v = eigh(stack, method=method)
    for index in np.ndindex(2, 60):
        alone = eigh(stack[index], method=method)
        assert (w[index] == alone.values).all() and (v[index] == alone.vectors).all()
    assert eigh(stack[:, :0], method=method).vectors.shape == (2, 0, 9, 9)


@each_method
def test_short_calls_and_threads_change_no_bit(monkeypatch, method):
    a = with_spectrum(np.arange(70.0))
    whole = eigh(a, method=method).digest()
    monkeypatch.setattr(symmetric, "_WORTH_SHARING", 0)
    monkeypatch.setattr(symmetric_qr, "_ENTRIES_A_CALL", 30_000)
    monkeypatch.setattr(jacobi, "_ENTRIES_A_CALL", 30_000)
    monkeypatch.setenv("FXSVD_THREADS", "3")
    assert eigh(a, method=method).digest() == whole


def test_input_types_give_the_same_bits():
    a = H @ np.diag([7.0, 3, 2, 1]) @ H
    before, strided = a.copy(), np.repeat(a, 2, axis=1)[:, ::2]
    forms = [a, a.astype(np.float32), a.tolist(), np.asfortranarray(a), strided, asarray(a)]
    assert len({eigh(form).digest() for form in forms}) == 1
    assert np.array_equal(a, before)


def test_sign_rules():
    a = [[6, 2], [2, 3]]
    assert np.sign(eigh(a).vectors.scaled).tolist() == [[-1, 1], [1, 1]]
    assert np.sign(eigh(a, sign="first").vectors.scaled).tolist() == [[1, 1], [-1, 1]]
    assert (eigh([[5, -3], [-3, 5]]).vectors[0] > 0).all()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_float_rounding_is_not_asymmetry(dtype):
    q = np.linalg.qr(np.random.default_rng(0).normal(size=(50, 50)))[0].astype(dtype)
    a = (q * np.linspace(1, 1e9, 50, dtype=dtype)) @ q.T
    assert not np.array_equal(a, a.T)
    assert eigh(a).digest() == eigh(a.T).digest()


@pytest.mark.parametrize(
    ("matrix", "options", "error", "message"),
    [
        ([[1, 2, 0], [3, 1, 9], [0, 5, 1]], {}, FxValueError, r"A\[1, 2\] is 9.*A\[2, 1\] is 5"),
        ([np.eye(2), [[0, 2e9], [-2e9, 0]]], {}, FxValueError, r"A\[1, 0, 1\]"),
        ([[1, 1e-8], [0, 1]], {}, FxValueError, "not symmetric"),
        (np.ones((2, 3)), {}, FxValueError, r"shape \(2, 3\)"),
        ([1, 2], {}, FxValueError, r"shape is \(2,\)"),
        ([1, 2], {"profile": "fx1"}, FxValueError, "square"),
        (np.ones((0, 0)), {}, FxValueError, "empty"),
        (np.broadcast_to(1.0, (10**6, 10**6)), {}, FxValueError, "limit of 4096"),
        (np.broadcast_to(1.0, (3000, 3000)), {"method": "jacobi"}, FxValueError, "limit of 2048"),
        ([[np.nan]], {}, FxValueError, "nan"),
        (1e-10 * np.eye(2), {}, FxPrecisionError, "lose"),
        ([np.eye(2), np.full((2, 2), -1.5e9)], {}, FxOverflowError, r"index \[1\].*2\*\*-1"),
        ([np.eye(2), np.full((2, 2), -1.5e9)], {"profile": "fx1"}, FxOverflowError, "matrix 1"),
        ([[1]], {"method": "lu"}, FxValueError, "jacobi-pivot"),
        ([[1]], {"sign": "last"}, FxValueError, "first"),
    ],
)
def test_refusals(matrix, options, error, message):
    with pytest.raises(error, match=message):
        eigh(matrix, **options)


@each_method
def test_the_edge_of_the_range(backend, method):
    a = FxArray.from_scaled([[0, LIMIT - 64], [LIMIT - 64, 0]])
    assert eigh(a, method=method, profile="fx1").values.scaled.tolist() == [64 - LIMIT, LIMIT - 64]
    # fx2 keeps 51 bits, which hold the limit itself.
    assert eigh(a, method=method).values.scaled.tolist() == [-LIMIT, LIMIT]


@given(st.integers(0, 999), st.sampled_from([0, 1, 2]))
def test_sparse_symmetry_is_the_dense_rule(seed, noise):
    rng = np.random.default_rng(seed)
    half = rng.integers(-9, 9, (6, 6)) * (rng.random((6, 6)) < 0.2)
    a = half + half.T + noise * (rng.random((6, 6)) < 0.1)
    csr = sp.csr_array(a)
    matrix = SparseMatrix(
        (6, 6), *(x.astype(np.int64) for x in (csr.indptr, csr.indices, csr.data))
    )
    try:
        expected = symmetric_dense(a)
    except FxValueError as dense_error:
        with pytest.raises(FxValueError) as sparse_error:
            symmetric_sparse(matrix)
        assert str(sparse_error.value) == str(dense_error)
        return
    found = symmetric_sparse(matrix)
    assert np.array_equal(expected, np.rint((a + a.T) / 2)) and found.scaled.all()
    assert np.array_equal(
        sp.csr_array((found.scaled, found.indices, found.indptr), (6, 6)).toarray(), expected
    )
