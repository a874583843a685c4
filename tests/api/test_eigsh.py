"""The pairs at the ends of a spectrum, against numpy."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import fxsvd
from fxsvd.exact.settings import settings
from fxsvd.profiles.fx2.eigen.pairs import Pairs

UNIT = 2.0**-32
RANKS = {"LM": np.abs, "LA": np.positive, "SA": np.negative}
every_end = pytest.mark.parametrize("which", list(RANKS))


def assert_meets_contract(a, k, which, spectrum=None):
    result, rank = fxsvd.eigsh(a, k, which), RANKS[which]
    if spectrum is None:
        spectrum = np.linalg.eigvalsh(a.toarray() if sp.issparse(a) else a)
    w, v = (part.to_float() for part in result)
    norm, root = np.abs(spectrum).max(), len(spectrum) ** 0.5
    expected = np.sort(rank(spectrum))[-k:]
    assert result.converged and (np.diff(w) >= 0).all()
    assert np.abs(np.sort(rank(w)) - expected).max() <= UNIT + 2.0**-46 * norm
    residual = np.linalg.norm(a @ v - v * w, axis=0).max()
    assert residual <= min(UNIT + (8 + root) * UNIT * norm, float(result.residual))
    assert np.abs(v.T @ v - np.eye(k)).max() <= (4 + root) * UNIT
    return result


def rotated(values, seed=0):
    q = np.linalg.qr(np.random.default_rng(seed).normal(size=(len(values),) * 2)).Q
    a = (q * values) @ q.T
    return (a + a.T) / 2


def diagonal_with(values):
    return sp.diags_array(np.random.default_rng(0).permutation(values)).tocsr()


def path(n):
    return sp.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(n, n)).tocsr()


@given(st.integers(1, 150), st.data(), st.sampled_from(list(RANKS)), st.integers(-12, 20))
def test_indefinite_matrices_at_any_scale(n, data, which, scale):
    x = np.random.default_rng(n).normal(size=(n, n))
    assert_meets_contract((x + x.T) * 2.0**scale, data.draw(st.integers(1, n)), which)


@every_end
@pytest.mark.parametrize("k", [1, 5, 6])
def test_a_bipartite_graph_has_both_signs_of_each_value(which, k):
    assert_meets_contract(path(400), k, which)


@every_end
def test_every_copy_is_found_at_either_end(which):
    values = np.r_[np.ones(30), -np.ones(21), np.linspace(-0.98, 0.99, 700)]
    assert_meets_contract(diagonal_with(values), 56, which, values)


def test_a_crowded_end_is_not_missed_beside_a_lone_value():
    values = np.r_[1, np.linspace(-1.001, 0.3, 3000)]
    assert assert_meets_contract(diagonal_with(values), 1, "LM", values).values[0] < -1


@every_end
@pytest.mark.parametrize("a", [np.zeros((20, 20)), -3 * np.eye(200), np.ones((150, 150))])
def test_spectra_of_one_or_two_points(which, a):
    assert_meets_contract(a, 12, which)


def test_the_bottom_of_a_steep_spectrum_is_reached_by_spanning_the_space():
    a, orders = rotated(np.logspace(0, -14, 400)), []
    assert_meets_contract(a, 3, "SA")
    fxsvd.eigsh(a, 3, "SA", progress=lambda step: orders.append(step.columns))
    assert orders[-1] == 400


@every_end
def test_close_values_at_the_top_of_the_range(which):
    rng = np.random.default_rng(1)
    close = 1 + 1e-13 * rng.random(12)
    values = 1e9 * np.r_[close, -close[:7], rng.uniform(-0.5, 0.5, 150)]
    assert_meets_contract(diagonal_with(values), 20, which, values)


def test_a_filter_recovers_from_a_far_end_that_was_misjudged(monkeypatch):
    monkeypatch.setattr("fxsvd.profiles.fx2.eigen.pairs.SURVEYED_ORDER", 1)
    locks, lock = [], Pairs.lock
    monkeypatch.setattr(Pairs, "lock", lambda *given: locks.append(lock(*given)) or locks[-1])
    values = np.r_[np.linspace(0, 1, 6000), -1]
    assert_meets_contract(diagonal_with(values), 2, "LA", values)
    assert False in locks


@every_end
def test_tiny_matrices_keep_their_vectors(which):
    a = rotated(np.linspace(-1, 1.5, 60))
    small, large = (fxsvd.eigsh(a * scale, 3, which).vectors.to_float() for scale in (2.0**-24, 1))
    assert np.abs(small - large).max() < 1e-7


@every_end
def test_the_bits_depend_on_the_values_alone(which):
    a = (path(90) + sp.diags_array(np.arange(90.0) % 7 - 3)).tocsr()
    expected = fxsvd.eigsh(a, 3, which)
    assert fxsvd.eigsh(a.toarray().astype(np.float32), 3, which) == expected
    with settings(backend="reference"):
        assert fxsvd.eigsh(a, 3, which) == expected


@every_end
def test_a_composed_operator(which):
    a, d = path(300), np.linspace(1, 2, 300)
    composed = fxsvd.diagonal(d) @ fxsvd.operator(a) @ fxsvd.diagonal(d) - 0.25 * fxsvd.diagonal(d)
    formed = fxsvd.eigsh(d[:, None] * a.toarray() * d - np.diag(d) / 4, 4, which)
    assert np.abs(fxsvd.eigsh(composed, 4, which).values.scaled - formed.values.scaled).max() <= 1


def test_k_is_cut_to_the_order():
    assert fxsvd.eigsh([[2, 1], [1, 2]], 5).values.tolist() == [1, 3]
    assert fxsvd.eigsh([[2, 1], [1, 2]], 0).vectors.shape == (2, 0)


@every_end
def test_a_bound_that_runs_out_warns(which):
    with pytest.warns(fxsvd.ConvergenceWarning):
        result = fxsvd.eigsh(path(5000), 2, which, 1)
    w, v = (part.to_float() for part in result)
    assert not result.converged
    assert np.linalg.norm(path(5000) @ v - v * w, axis=0).max() <= float(result.residual)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (([[1, 2], [3, 4]], 1), fxsvd.FxValueError, "not symmetric"),
        ((np.ones((2, 3)), 1), fxsvd.FxValueError, "square"),
        ((np.eye(2), 1, "SM"), fxsvd.FxValueError, "choose from 'LM', 'LA', 'SA'"),
        ((np.eye(2) * 1e-11, 1, "LA"), fxsvd.FxPrecisionError, r"multiply the matrix by 2\*\*36"),
        ((np.eye(2) * -1e10, 1, "SA"), fxsvd.FxOverflowError, r"multiply the matrix by 2\*\*-3"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, error, words):
    with pytest.raises(error, match=words):
        fxsvd.eigsh(*arguments)
