"""What is derived from an SVD is right, or is refused: it never vanishes into the grid."""

import re

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import fxsvd
from fxsvd import FxArray, FxPrecisionError, Svd
from fxsvd.solvers import inverse_check

UNIT = 2.0**-32


def advised_scale(job, match):
    """The factor that the refusal of `job` names."""
    with pytest.raises(FxPrecisionError, match=match) as refusal:
        job()
    return 2.0 ** int(re.search(r"by 2\*\*(-?\d+)", str(refusal.value).split(";")[1])[1])


@pytest.mark.parametrize(
    "a",
    [np.full((1000, 1), 1e7), np.full((1, 100_000), 1e4), np.array([[2e-7, 1e-7], [1e-7, 3e-7]])],
    ids=["large", "wide", "small"],
)
def test_pinv_names_the_scale_that_saves_it(a):
    a = a * advised_scale(lambda: fxsvd.pinv(a), "lstsq")
    inverse = fxsvd.pinv(a)
    product = inverse @ a if len(a) >= a.shape[1] else a @ inverse
    assert np.abs(product.to_float() - np.eye(min(a.shape))).max() <= 2**-16


def test_pinv_of_an_ill_conditioned_matrix_needs_a_tol(cases):
    a = cases.with_spectrum(np.random.default_rng(0), 5, 4, [100, 10, 1, 1e-6])
    with pytest.raises(FxPrecisionError, match=r"at index \[1\].*about 2\*\*2\d, so raise tol"):
        fxsvd.pinv([np.eye(5, 4), a])
    assert np.allclose(fxsvd.pinv(a, 1e-3).to_float(), np.linalg.pinv(a, rtol=1e-5), 0, 1e-8)


def test_pinv_is_held_to_the_operator_and_not_to_its_rounding():
    with pytest.raises(FxPrecisionError):
        fxsvd.pinv(2.0**-16 * fxsvd.operator([[30.4 * 2.0**-16]]))


@given(st.integers(0, 999), st.integers(1, 9), st.integers(1, 9), st.integers(-20, 24))
def test_pinv_inverts_or_refuses(cases, seed, m, n, scale):
    rng = np.random.default_rng(seed)
    sigma = 2.0 ** (scale - rng.uniform(0, min(20, scale + 22), min(m, n)) * (seed % 3 > 0))
    a = fxsvd.asarray(cases.with_spectrum(rng, m, n, sigma))
    try:
        inverse = fxsvd.pinv(a)
    except FxPrecisionError:
        assert max(sigma.max(), 1 / sigma.min(), sigma.max() / sigma.min()) > 2**14
    else:
        projector = np.linalg.pinv(a.to_float()) @ a.to_float()
        assert np.abs((inverse @ a).to_float() - projector).max() <= 2**-16 + 8 * UNIT


def test_the_bound_for_a_wide_matrix_clears_only_good_rows():
    a = fxsvd.asarray(np.random.default_rng(0).normal(size=(3, 500)))
    result, inverse = fxsvd.svd(a, 3), fxsvd.pinv(a)
    arguments = fxsvd.operator(a), inverse, result.u * result.sigma, result.v, 3
    assert inverse_check._doubtful_rows(*arguments).tolist() == []
    inverse[77, 1] += 2.0**-16
    assert inverse_check._doubtful_rows(*arguments).tolist() == [77]


def flat(order, sigma):
    vector = np.full((order, 1), order**-0.5)
    return Svd(u=vector, sigma=[sigma], v=vector)


def test_a_reconstruction_that_would_vanish_is_refused():
    sigma = 100 * UNIT
    sigma *= advised_scale(flat(256, sigma).reconstruct, "1% of the reconstruction")
    assert (flat(256, sigma).reconstruct() == sigma / 256).all()


def test_a_tiny_matrix_on_the_grid_is_reconstructed():
    a = FxArray.from_scaled([[3, 1], [-2, 5]])
    assert (fxsvd.svd(a, 2, profile="fx1").reconstruct() == a).all()


def test_an_embedding_that_would_vanish_is_refused():
    # These are some rows of a vector of 2^26 equal entries, a little over 2^-13 each.
    rows = np.full((100, 1), 1.06 * 2.0**-13)
    tiny = Svd(u=rows, sigma=[UNIT], v=[[1]])
    scale = advised_scale(tiny.embedding, "1% of the embedding")
    found = Svd(u=rows, sigma=[scale * UNIT], v=[[1]]).embedding().to_float()
    assert np.allclose(found, rows * (scale * UNIT) ** 0.5, rtol=1e-5)
    assert (tiny.embedding(unit_rows=True) == 1).all()


def test_a_rank_that_rounding_leaves_in_doubt_is_refused():
    a = 1e-8 * sp.eye_array(100)
    result = fxsvd.svd(a, 3, profile="fx1")
    assert fxsvd.svd(a * advised_scale(result.rank, "pass tol"), 3).rank() == 3
    assert result.rank(tol=0) == 3
    with pytest.raises(FxPrecisionError):
        fxsvd.pinv(a)


def test_an_effective_rank_of_rounded_values_is_refused():
    a = FxArray.from_scaled([[1, 1], [0, 1]])
    scale = advised_scale(fxsvd.svd(a, 2, profile="fx1").effective_rank, "1% of its sum")
    shares = np.array([5**0.5 + 1, 5**0.5 - 1]) / 20**0.5
    found = fxsvd.svd(a.to_float() * scale, 2).effective_rank()
    assert abs(float(found) - np.exp(-shares @ np.log(shares))) < 2 * UNIT
