import json

import numpy as np
import pytest
import scipy.sparse

from fxsvd import svd, tru
from fxsvd.errors import FxValueError
from fxsvd.numbers.array import FxArray, asarray
from fxsvd.numbers.fx import Fx
from fxsvd.operators.build import as_operator
from fxsvd.operators.constructors import sparse
from fxsvd.profiles.tru.iteration import tru_products, tru_svd


@pytest.fixture(scope="module")
def crate(shared):
    return json.loads((shared / "tru-0.1.json").read_text())


def residues(lines):
    return [[int(word, 16) for word in line.split()] for line in lines]


def test_arithmetic_gives_the_crates_outputs(crate, backend):
    a, b, *expected = FxArray.from_raw(residues(crate["arithmetic"])).T
    found = [tru.add(a, b), tru.sub(a, b), tru.mul(a, b), tru.div(a, abs(b)), tru.sqrt(a)]
    assert [column.raw.tolist() for column in found] == [column.raw.tolist() for column in expected]


@pytest.mark.parametrize("storage", ["dense", "sparse"])
@pytest.mark.filterwarnings("ignore::fxsvd.errors.ConvergenceWarning")
def test_svd_gives_the_crates_outputs(crate, backend, storage):
    for case in crate["svd"]:
        entries = FxArray.from_raw(residues(case["matrix"]))
        rows, columns = entries.scaled.nonzero()
        matrix = as_operator(entries)
        if storage == "sparse":
            matrix = sparse(entries[rows, columns], rows, columns, entries.shape)
        u, sigma, vt = svd(matrix, case["k"], case["iters"], profile="tru-0.1")
        expected = residues(case["u"]), residues([case["sigma"]])[0], residues(case["v"])
        assert (u.T.raw.tolist(), sigma.raw.tolist(), vt.raw.tolist()) == expected, case["name"]


@pytest.mark.filterwarnings("ignore::fxsvd.errors.ConvergenceWarning")
def test_the_crates_faults_are_kept_and_flagged():
    def solve(matrix, k):
        result = svd(matrix, k, 60, profile="tru-0.1")
        assert result.converged is False
        return result.sigma.to_float()

    rng = np.random.default_rng(0)
    assert np.count_nonzero(solve(np.eye(32), 20) == 0) == 7
    assert solve(np.diag([100000, 3, 1]), 3)[0] == pytest.approx(37550.8, abs=0.1)
    assert not solve(1e-6 * rng.normal(size=(5, 5)), 2).any()
    assert solve(rng.normal(size=(20, 3)) @ rng.normal(size=(3, 20)), 8)[3] > 0.01


def test_every_iteration_is_reported():
    seen = []
    products = tru_products(as_operator(np.diag([3.0, 2.0, 1.0])))
    tru_svd(3, *products, 2, 4, lambda i, block: seen.append((i, block.shape)))
    assert seen == [(i, (3, 2)) for i in (1, 2, 3, 4)]


def test_single_numbers_give_fx_and_wrap():
    assert tru.neg(1.5) == Fx(-1.5) and isinstance(tru.neg(1.5), Fx)
    assert tru.add(2**30, 2**30) == Fx.from_scaled(2**63 - (2**64 - 2**32 + 1))
    assert tru.div(1, 0) == tru.sqrt(-4) == Fx(0)
    assert tru.div(1, -1) == Fx.from_scaled(1 - 2**32)


def test_each_product_is_rounded_on_its_own(backend):
    unit, halves = 2.0**-32, [0.5, 0.5, 0.5]
    matrix = np.array([[unit] * 3, [-unit, 0, 0]])
    assert tru.dot([unit] * 3, halves).scaled == 3
    for stored in (matrix, scipy.sparse.csr_array(matrix)):
        assert tru.matvec(stored, halves).scaled.tolist() == [3, -1]
        assert tru.matvec(stored, np.c_[halves, halves]).scaled.tolist() == [[3, 3], [-1, -1]]


def test_orthonormalize_scales_columns_to_a_peak_of_one():
    block = asarray([[2, 3], [2, 1]])
    assert tru.orthonormalize(block).to_float().tolist() == [[1, 1], [1, -1]]
    assert block.to_float().tolist() == [[2, 3], [2, 1]]


@pytest.mark.parametrize(
    "call",
    [
        lambda: tru.add([1, 2], [1, 2, 3]),
        lambda: tru.dot([1, 2], [1]),
        lambda: tru.matvec([[1, 2]], [1]),
        lambda: tru.orthonormalize([1, 2]),
    ],
)
def test_wrong_shapes_are_named(call):
    with pytest.raises(FxValueError, match="shape"):
        call()
