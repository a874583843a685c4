"""What block Lanczos must get right beyond the contract's usual cases."""

import gc

import numpy as np
import pytest
import scipy.sparse as sp

import fxsvd
from fxsvd.operators.kept.storage import Storage


def diagonal_with(values):
    return sp.diags_array(np.random.default_rng(0).permutation(values)).tocsr()


@pytest.mark.parametrize("copies", [7, 8, 9, 17, 60])
def test_every_copy_of_a_value_is_found(copies):
    values = np.r_[2, np.ones(copies), np.linspace(0.99, 0, 900)]
    result = fxsvd.svd(diagonal_with(values), copies + 3)
    assert result.iterations > 0
    assert np.abs(result.sigma.to_float() - values[: copies + 3]).max() <= 2.0**-32


@pytest.mark.parametrize("lead", [2.0**-20, 2.0**-23])
def test_a_lone_value_above_a_large_cluster(lead):
    values = np.r_[1 + lead, np.ones(50_000), np.linspace(0.5, 0, 1000)]
    assert fxsvd.svd(diagonal_with(values), 1).sigma.to_float()[0] == 1 + lead


@pytest.mark.parametrize("power", [2, 3, 4])
def test_a_long_run_down_a_steep_spectrum_stays_orthonormal(iterating, shortfalls, power):
    a = np.eye(252, 228) / np.arange(1, 229) ** power
    assert shortfalls(a, fxsvd.svd(1 * fxsvd.operator(a), 156), as_given=True) == []


@pytest.mark.parametrize("spread", [1e-9, 1e-12, 1e-14])
def test_close_values_at_the_top_of_the_range(iterating, cases, shortfalls, spread):
    rng = np.random.default_rng(1)
    values = 1e9 * np.r_[1 + spread * rng.random(30), rng.random(120) / 2]
    a = cases.with_spectrum(rng, 200, 150, values)
    result = fxsvd.svd(a, 35)
    assert shortfalls(a, result, as_given=True) == [] and fxsvd.verify(a, result).ok


@pytest.mark.parametrize("k", [1, 10, 40])
@pytest.mark.parametrize("kind", ["flat", "decaying", "path", "components"])
def test_a_bound_that_suffices_for_fx1_suffices(cases, kind, k):
    rng, n = np.random.default_rng(k), 600
    a = {
        "flat": lambda: rng.normal(size=(n, n)),
        "decaying": lambda: rng.normal(size=(n, n)) / np.arange(1, n + 1),
        "path": lambda: sp.eye_array(n, k=1) + sp.eye_array(n, k=-1),
        "components": lambda: cases.normalized(
            sp.random_array((n, n), density=0.7 / n, rng=rng) + sp.eye_array(n)
        ),
    }[kind]()
    assert fxsvd.svd(a, k, fxsvd.svd(a, k, profile="fx1").iterations).converged


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, lambda a: 2 * fxsvd.operator(a) ** 2])
def test_a_solve_leaves_no_matrix_for_the_collector(form):
    def storages():
        return sum(issubclass(type(held), Storage) for held in gc.get_objects())

    a = np.random.default_rng(0).normal(size=(200, 200))
    gc.collect()
    gc.disable()
    try:
        before = storages()
        fxsvd.svd(form(a), 2)
        assert storages() == before
    finally:
        gc.enable()


@pytest.mark.parametrize(("m", "n", "density"), [(9000, 100, 0.3), (600, 500, 1), (500, 700, 1)])
def test_one_value_of_a_flat_spectrum(shortfalls, m, n, density):
    """Such a matrix may take half a panel, but not if its space is small enough to be spanned."""
    rng = np.random.default_rng(0)
    a = rng.normal(size=(m, n)) * (rng.random((m, n)) < density)
    assert shortfalls(a, fxsvd.svd(a, 1), as_given=True) == []
