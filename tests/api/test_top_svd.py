import numpy as np
import pytest

import fxsvd
from fxsvd import tru

M = fxsvd.asarray(np.random.default_rng(0).normal(size=(40, 30)))
SQUARE = M[:30]


def pair(m):
    return (lambda x: m @ x), (lambda y: m.T @ y)


@pytest.mark.parametrize("scale", [1e-6, 1, 100])
def test_callbacks_meet_the_contract(shortfalls, scale):
    m = M * scale
    assert shortfalls(m.to_float(), fxsvd.top_svd(m.shape, *pair(m), 4)) == []


@pytest.mark.parametrize("scale", [1e4, 1e8])
def test_large_operators_get_the_stated_accuracy(scale):
    m = M * scale
    found, true = fxsvd.top_svd(m.shape, *pair(m), 4).sigma, fxsvd.svd(m, 4).sigma
    top = float(true[0])
    assert np.abs((found - true).to_float()).max() <= 40**0.5 * top * min(top, 2**26) * 2**-55


def test_the_block_form_and_the_back_ends_give_the_same_bits(on_both):
    native, reference = on_both(lambda: fxsvd.top_svd(30, *pair(SQUARE), 2, block=True).digest())
    assert native == reference == fxsvd.top_svd(30, *pair(SQUARE), 2).digest()


def test_the_seed_keys_the_start():
    same = fxsvd.asarray(np.eye(30))
    assert len({fxsvd.top_svd(30, *pair(same), 1, seed=seed).digest() for seed in (0, 1, 1)}) == 2


def test_steps_larger_than_the_result_do_not_overflow(shortfalls):
    steps = (lambda x: (M @ (x * 4096)) / 4096), (lambda y: (M.T @ (y * 4096)) / 4096)
    assert shortfalls(M.to_float(), fxsvd.top_svd(M.shape, *steps, 2, block=True)) == []


@pytest.mark.filterwarnings("ignore::fxsvd.ConvergenceWarning")
def test_the_crate_profile_matches_the_stored_matrix():
    steps = (lambda x: tru.matvec(SQUARE, x)), (lambda y: tru.matvec(SQUARE.T, y))
    called = fxsvd.top_svd(30, *steps, 3, 9, profile="tru-0.1")
    stored = fxsvd.svd(SQUARE, 3, 9, profile="tru-0.1")
    assert called.digest() == stored.digest()
    assert np.allclose(called.residual.to_float(), stored.residual.to_float())


@pytest.mark.parametrize(
    ("forward", "error", "message"),
    [
        (lambda x: SQUARE.to_float() @ x.to_float(), fxsvd.FxTypeError, "apply_m returned float64"),
        (lambda x: M @ x, fxsvd.FxValueError, r"apply_m returned shape \(40,\)"),
        (lambda x: SQUARE.T @ x, fxsvd.FxValueError, "not the transpose"),
        (None, fxsvd.FxTypeError, "apply_m must be a function"),
    ],
)
def test_bad_callbacks_are_named(forward, error, message):
    with pytest.raises(error, match=message):
        fxsvd.top_svd(30, forward, pair(SQUARE)[1], 2)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("top", [2**18, 2**30])
def test_values_below_the_functions_own_noise_converge(cases, seed, top):
    rng = np.random.default_rng(seed)
    m = fxsvd.asarray(
        cases.with_spectrum(rng, 40, 30, top * 2.0 ** (-rng.uniform(1, 4) * np.arange(30)))
    )
    k = int(rng.integers(3, 25))
    found = fxsvd.top_svd(m.shape, *pair(m), k, block=True).sigma
    error = np.abs((found - fxsvd.svd(m, k).sigma).to_float()).max()
    assert error <= 40**0.5 * top * min(top, 2**26) * 2**-55
