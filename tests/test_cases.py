"""The check of the accuracy contract notices each kind of fault."""

import numpy as np
import pytest

from benchmarks import cases

A = np.diag([3.0, 2, 1])
U, SIGMA = np.eye(3, 2), np.array([3.0, 2])
TURNED = U @ [[np.cos(1e-4), -np.sin(1e-4)], [np.sin(1e-4), np.cos(1e-4)]]


@pytest.mark.parametrize(
    ("found", "clause"),
    [
        ((U, SIGMA + 1e-9, U), "values"),
        ((TURNED, SIGMA, TURNED), "vectors"),
        ((U, SIGMA, -U), "residual"),
        ((U * (1 + 1e-8), SIGMA, U), "orthonormal"),
        ((U[:, ::-1], SIGMA[::-1], U[:, ::-1]), "descending"),
        ((-U, SIGMA, -U), "signs"),
        ((U[:, :1], SIGMA[:1], U[:, :1]), "shapes"),
    ],
)
def test_each_clause_can_fail(found, clause):
    assert cases.shortfalls(A, 2, (U, SIGMA, U)) == []
    assert clause in cases.shortfalls(A, 2, found)


def test_a_small_scale_excuses_poor_vectors_only_on_the_grid():
    found = TURNED, 1e-8 * SIGMA, TURNED
    assert cases.shortfalls(1e-8 * A, 2, found) == []
    assert cases.shortfalls(1e-8 * A, 2, found, as_given=True) == ["vectors"]


def test_what_needs_absent_data_is_left_out(monkeypatch, tmp_path, capsys):
    for module in (cases.data, cases.accuracy):
        monkeypatch.setattr(module, "DATA", tmp_path)
    assert cases.real_cases() == {}
    chosen = cases.built(cases.workloads(0), ["head, flat", "Gnutella graph"])
    assert [name for name, _, _ in chosen] == ["head, flat"]
    assert "skipped Gnutella graph" in capsys.readouterr().err
