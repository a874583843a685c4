"""Every triple by default, results as tuples, and checks of stacks."""

from dataclasses import replace

import numpy as np
import pytest

import fxsvd

STACK = np.random.default_rng(0).normal(size=(2, 3, 5, 4))


@pytest.mark.parametrize("A", [STACK, STACK[0, 0], STACK[0, 0].T])
def test_without_k_every_triple_is_found(A):
    result = fxsvd.svd(A)
    assert result == fxsvd.svd(A, 4) and result.origin.parameters["k"] == 4


def test_a_result_is_indexed_as_numpys_is():
    result, pairs = fxsvd.svd(STACK[0, 0]), fxsvd.eigh(np.eye(2))
    assert len(result) == 3 and result[1] is result.sigma and (result[-1] == result.vt).all()
    assert result[:2] == (result.u, result.sigma)
    assert len(pairs) == 2 and pairs[1] is pairs.vectors
    with pytest.raises(IndexError):
        result[3]


@pytest.mark.parametrize("profile", ["fx1", "fx2"])
def test_a_stack_is_verified_matrix_by_matrix(profile):
    result = fxsvd.svd(STACK, 2, profile=profile)
    report = fxsvd.verify(STACK, result, recompute=True)
    assert report.ok and report.recomputed and report.leading == "proved"
    assert report.members[4] == fxsvd.verify(
        STACK[1, 1], fxsvd.svd(STACK[1, 1], 2, profile=profile)
    )
    assert report.residual == max(each.residual for each in report.members)
    sigma = result.sigma.copy()
    sigma[1, 2, 0] += 1e-6
    report = fxsvd.verify(STACK, replace(result, sigma=sigma))
    assert not report and report.reason.startswith("matrix [1, 2]: ") and "no: " in repr(report)
    with pytest.raises(fxsvd.FxValueError, match="pass the stack"):
        fxsvd.verify(STACK[0], result)


def test_a_stack_of_eigenpairs_is_verified():
    squares = STACK[0, :, :4] + STACK[0, :, :4].mT
    assert fxsvd.verify(squares, fxsvd.eigh(squares)).ok
