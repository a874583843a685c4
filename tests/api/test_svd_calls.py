"""What a call to `svd` accepts, returns and reports."""

import pickle
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
import scipy.sparse as sp

import fxsvd
from fxsvd.profiles.registry import PROFILES

RNG = np.random.default_rng(7)
FLAT = RNG.normal(size=(260, 190))
# Its leading values lie so close that either profile takes several iterations.
SLOW = sp.diags_array(np.arange(1, 1501) / 512).tocsr()
THIN = sp.random_array((400, 300), density=0.01, rng=RNG)


def test_every_type_and_layout_gives_the_same_bits(profile):
    # Only "fx1" takes a matrix for the same as its rounding to the grid.
    a = (FLAT if profile == "fx1" else np.round(FLAT * 2**20) / 2**20).astype(np.float32)
    padded = np.zeros((520, 190))
    padded[::2] = a
    forms = [a, a.astype(float), a.tolist(), np.asfortranarray(a), padded[::2], sp.csr_array(a)]
    forms += [fxsvd.asarray(a), fxsvd.asarray(a.T).T, fxsvd.operator(a)]
    results = [fxsvd.dense_svd(form, 3, profile=profile) for form in forms]
    assert len({(result.digest(), result.origin.input_digest) for result in results}) == 1


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "lil", "dok"])
def test_sparse_formats_match_the_dense_form(form):
    assert fxsvd.svd(THIN.asformat(form), 4).digest() == fxsvd.svd(THIN.toarray(), 4).digest()


@pytest.mark.parametrize("a", [FLAT[:60, :40], FLAT[:20, :70], THIN.tocsr()[:150, :100]])
def test_the_back_ends_agree_at_every_iteration(iterating, on_both, profile, a):
    def trace():
        digests = []
        result = fxsvd.svd(
            a, 3, profile=profile, progress=lambda step: digests.append(step.digest())
        )
        assert len(digests) == result.iterations > (profile == "fx1")
        return [*digests, result.digest(), result.residual.scaled.tolist()]

    native, reference = on_both(trace)
    assert native == reference


def test_a_larger_bound_changes_nothing(profile):
    free = fxsvd.svd(SLOW, 5, profile=profile)
    assert free.converged and free.iterations > 1
    for iters in (free.iterations, 10**9):
        assert fxsvd.svd(SLOW, 5, iters, profile=profile).digest() == free.digest()


@pytest.mark.parametrize("iters", [0, 1])
def test_a_bound_that_runs_out_warns_and_tells_the_truth(profile, iters):
    with pytest.warns(fxsvd.ConvergenceWarning, match="raise iters"):
        result = fxsvd.svd(SLOW, 5, iters, profile=profile)
    u, sigma, v = (np.asarray(part) for part in (result.u, result.sigma, result.v))
    assert (result.converged, result.iterations) == (False, iters)
    assert np.abs(v.T @ v - np.eye(5)).max() < 1e-8
    a = SLOW
    sides = np.linalg.norm(a.T @ u - v * sigma, axis=0), np.linalg.norm(a @ v - u * sigma, axis=0)
    assert np.allclose(result.residual.to_float(), np.maximum(*sides))


def test_without_a_bound_failure_is_an_error_with_the_partial_result(monkeypatch, profile):
    monkeypatch.setattr(PROFILES[profile].rules.method, "default_iters", 1)
    with pytest.raises(fxsvd.ConvergenceError) as caught:
        fxsvd.svd(SLOW, 5, profile=profile)
    assert caught.value.result.converged is False and caught.value.result.u.shape == (1500, 5)


def test_the_residual_bounds_that_of_the_result(on_grid, profile):
    a = on_grid(FLAT)
    result = fxsvd.svd(a, 5, profile=profile)
    u, sigma, v = (np.asarray(part) for part in (result.u, result.sigma, result.v))
    true = np.linalg.norm(a.T @ u - v * sigma, axis=0)
    assert (true <= result.residual.to_float()).all()
    assert (result.residual.to_float() <= 4 * true).all()


@pytest.mark.parametrize(("shape", "k", "cut"), [((5, 3), 9, 3), ((5, 3), 0, 0)])
def test_k_is_cut(shape, k, cut):
    u, sigma, vt = fxsvd.dense_svd(np.ones(shape), k)
    assert (u.shape, sigma.shape, vt.shape) == ((shape[0], cut), (cut,), (cut, shape[1]))


def test_empty_rows_and_columns_still_give_k_orthonormal_vectors():
    a = sp.csr_array(([3.0, 4.0], ([5, 9000], [70000, 2])), shape=(10**5, 10**5))
    result = fxsvd.svd(a, 4)
    assert result.sigma.tolist() == [4, 3, 0, 0] and fxsvd.verify(a, result).ok


@pytest.mark.parametrize(
    ("shape", "profile"), [*product([(6, 9), (200, 220)], ["fx2", "fx1"]), ((7, 7), "tru-0.1")]
)
@pytest.mark.filterwarnings("ignore::fxsvd.ConvergenceWarning")
def test_a_stack_gives_each_matrix_its_own_bits(shape, profile):
    stack = np.random.default_rng(1).normal(size=(2, 2, *shape))
    together = fxsvd.dense_svd(stack, 3, 30, profile=profile)
    for index in np.ndindex(2, 2):
        alone = fxsvd.dense_svd(stack[index], 3, 30, profile=profile)
        for name in ("u", "sigma", "v", "residual"):
            assert (getattr(together, name).scaled[index] == getattr(alone, name).scaled).all()


def test_an_interrupt_in_the_callback_stops_the_run(profile):
    def interrupt(step):
        assert (step.iteration, step.wanted) == (1, 5)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fxsvd.svd(FLAT, 5, profile=profile, progress=interrupt)


def test_the_input_is_not_modified():
    exact = fxsvd.asarray(FLAT)
    before = exact.scaled.copy()
    fxsvd.svd(exact, 5)
    assert (exact.scaled == before).all()


def test_pinv():
    a = np.array([[2, 4, 0], [1, 2, 0], [0, 0, 3], [0, 0, 1]])
    for form in (a, sp.csr_array(a)):
        assert np.abs(fxsvd.pinv(form).to_float() - np.linalg.pinv(a)).max() < 1e-9


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ((FLAT, -1), {}, fxsvd.FxValueError, "k must"),
        ((FLAT, 1.5), {}, fxsvd.FxTypeError, "k must"),
        ((FLAT, True), {}, fxsvd.FxTypeError, "k must"),
        ((FLAT, 1, -1), {}, fxsvd.FxValueError, "iters must"),
        ((FLAT, 1), {"profile": "fx0"}, fxsvd.FxValueError, "profile"),
        ((FLAT, 1), {"profile": "tru-0.1"}, fxsvd.FxValueError, "pass iters"),
        ((FLAT, 1, 5), {"profile": "tru-0.1"}, fxsvd.FxValueError, "square"),
        ((FLAT, 1), {"progress": 3}, fxsvd.FxTypeError, "progress"),
        ((FLAT[0], 1), {}, fxsvd.FxValueError, "two dimensions"),
        (([[1, 2], [3]], 1), {}, fxsvd.FxValueError, "ragged|length"),
        ((FLAT * 1e-12, 1), {}, fxsvd.FxPrecisionError, r"2\*\*"),
        ((FLAT * np.nan, 1), {}, fxsvd.FxValueError, "nan|NaN"),
        ((sp.eye_array(1 << 22), 10**6), {}, fxsvd.FxMemoryError, "lower k"),
    ],
)
def test_bad_input_names_its_cause(arguments, options, error, message):
    with pytest.raises(error, match=message):
        fxsvd.svd(*arguments, **options)


def test_a_new_process_solves_a_small_matrix_without_the_compiler(monkeypatch):
    program = (
        "import sys, fxsvd; result = fxsvd.svd([[3, 2, 2], [2, 3, -2]], 2);"
        "print(result.digest(), result.origin.input_digest, 'numba' in sys.modules)"
    )
    monkeypatch.delenv("FXSVD_BACKEND", raising=False)
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    a = fxsvd.asarray([[3, 2, 2], [2, 3, -2]])
    result, digest = fxsvd.svd(a, 2), fxsvd.operator(a.to_float()).digest()
    a[0, 0] = 9
    assert output.stdout.split() == [result.digest(), digest, "False"]
    assert pickle.loads(pickle.dumps(result)).origin.input_digest == digest
