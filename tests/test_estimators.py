import doctest

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import decomposition
from sklearn.utils.estimator_checks import check_estimator

from fxsvd import FxValueError
from fxsvd import estimators as module
from fxsvd.estimators import PCA, TruncatedSVD
from fxsvd.exact.native import rounding_mode

RNG = np.random.default_rng(0)
DENSE = RNG.normal(size=(60, 9)) * np.arange(1, 10) + 3
SPARSE = sp.random_array((200, 80), density=0.1, rng=RNG, format="csr")


def fitted(estimator):
    return {name: x for name, x in vars(estimator).items() if name[-1] == "_" and name[0] != "_"}


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, 0, 1e-8 * np.abs(theirs).max())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [TruncatedSVD(), PCA()], ids=repr)
def test_scikit_learns_own_checks_pass(estimator):
    assert any(check["status"] == "passed" for check in check_estimator(estimator))


def test_the_examples_run():
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


@pytest.mark.parametrize(
    "X",
    [DENSE, DENSE.T, DENSE * 1e12, DENSE * 1e-12, SPARSE],
    ids=["tall", "wide", "large", "small", "sparse"],
)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("TruncatedSVD", {"algorithm": "arpack"}),
        ("PCA", {"svd_solver": "arpack"}),
        ("PCA", {"svd_solver": "arpack", "whiten": True}),
    ],
)
def test_they_agree_with_scikit_learns(X, name, options):
    ours, theirs = (getattr(home, name)(4, **options) for home in (module, decomposition))
    scores = ours.fit_transform(X)
    assert_close(scores, theirs.fit_transform(X))
    assert fitted(ours).keys() == fitted(theirs).keys()
    for attribute, value in fitted(theirs).items():
        assert_close(getattr(ours, attribute), value)
    assert (ours.transform(X) == scores).all()
    assert_close(ours.inverse_transform(scores), theirs.inverse_transform(scores))


@pytest.mark.parametrize("count", [None, 0.5, 0.9, 0])
def test_pca_chooses_its_count_as_scikit_learn_does(count):
    ours, theirs = PCA(count).fit(DENSE), decomposition.PCA(count, svd_solver="full").fit(DENSE)
    assert ours.n_components_ == theirs.n_components_
    assert ours.noise_variance_ == pytest.approx(theirs.noise_variance_)


@pytest.mark.parametrize("kind", [TruncatedSVD, PCA])
def test_no_bit_depends_on_layout_back_end_or_neighbours(kind, monkeypatch):
    def bits(X):
        estimator = kind(2).fit(X)
        scores = estimator.transform(X)
        assert (estimator.transform(X[3:4]) == scores[3:4]).all()
        outputs = scores, estimator.inverse_transform(scores), *fitted(estimator).values()
        return [np.asarray(output).tobytes() for output in outputs]

    X = DENSE[:12, :4].copy()
    expected = bits(X)
    assert bits(np.asfortranarray(X)) == expected
    monkeypatch.setenv("FXSVD_BACKEND", "reference")
    assert bits(X) == expected


@pytest.mark.parametrize("mode", ["UPWARD", "DOWNWARD", "TOWARD_ZERO"])
@pytest.mark.parametrize("estimator", [TruncatedSVD(3), PCA(3, whiten=True)], ids=repr)
def test_no_bit_depends_on_the_rounding_mode(estimator, mode):
    # The long table is projected in several bands, which threads share.
    tables = DENSE, DENSE.astype(np.float32), SPARSE, np.tile(DENSE, (600, 1))

    def bits(X):
        scores = estimator.fit_transform(X)
        outputs = scores, estimator.transform(X), estimator.inverse_transform(scores)
        return [np.asarray(output).tobytes() for output in (*outputs, *fitted(estimator).values())]

    expected = list(map(bits, tables))
    rounding_mode.set_rounding_mode(getattr(rounding_mode, mode))
    try:
        found = list(map(bits, tables))
        assert rounding_mode.rounding_mode() == getattr(rounding_mode, mode)
    finally:
        rounding_mode.set_rounding_mode(rounding_mode.NEAREST)
    assert found == expected


def test_a_huge_constant_column_hides_nothing():
    X = np.column_stack([DENSE, np.full(len(DENSE), 1.234567e18)])
    assert_close(PCA(3).fit(X).singular_values_, PCA(3).fit(DENSE).singular_values_)


def test_a_sparse_matrix_far_from_the_origin_is_centred():
    X = DENSE + 1e4
    assert_close(PCA(3).fit(sp.csr_array(X)).components_, PCA(3).fit(X).components_)


def test_data_frames_keep_their_labels():
    frame = pd.DataFrame(DENSE, index=range(5, 65), columns=list("abcdefghi"))
    pca = PCA(2).set_output(transform="pandas")
    scores = pca.fit_transform(frame)
    assert list(scores) == ["pca0", "pca1"] and scores.index.equals(frame.index)
    assert list(pca.feature_names_in_) == list(frame)


@pytest.mark.parametrize("estimator", [PCA("mle"), PCA(10), TruncatedSVD(10)], ids=repr)
def test_counts_that_cannot_be_met_are_refused(estimator):
    with pytest.raises(FxValueError, match="n_components"):
        estimator.fit(DENSE)
