from dataclasses import replace

import numpy as np
import pytest

import fxsvd

A = np.array([[6, 2, 0], [2, 3, 1], [0, 1, 5]])


@pytest.mark.parametrize("solve", [lambda a: fxsvd.svd(a, 2), fxsvd.eigh], ids=["svd", "eigh"])
def test_results_are_equal_when_their_bits_are(solve, tmp_path):
    result = solve(A)
    fxsvd.save(tmp_path / "result.fx", result)
    same = [solve(A), fxsvd.load(tmp_path / "result.fx"), replace(result, origin=None)]
    assert same == [result] * 3 and len({result, *same}) == 1
    assert result != solve(A[None]) and result != tuple(result)
    for index in range(len(tuple(result))):
        changed = solve(A)
        tuple(changed)[index][-1] += 2.0**-32
        assert changed != result


def test_results_of_other_kinds_or_sizes_differ():
    assert fxsvd.svd(A, 2) != fxsvd.svd(A, 3) != fxsvd.eigh(A)
