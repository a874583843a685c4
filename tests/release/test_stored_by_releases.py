"""What a release stored opens, whole, for ever. Each folder here was written by its release."""

import json
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import fxsvd
from tests.release.write_fixtures import described

INDEXES = {
    path.parent: json.loads(path.read_text()) for path in Path(__file__).parent.glob("*/index.json")
}


def listed(section):
    return [
        pytest.param(folder, name, entry, id=f"{folder.name}/{name}")
        for folder, index in INDEXES.items()
        for name, entry in index[section].items()
    ]


def test_the_first_release_is_pinned_in_every_kind_and_proof():
    index = INDEXES[Path(__file__).parent / "0.1.0"]
    assert {name.split("-")[0] for name in index["contents"]} == {"dense", "sparse", "svd", "eig"}
    proofs = {entry["proof"] for entry in index["witnesses"].values()}
    assert proofs == {"complete", "mass", "cholesky", "none"}


@pytest.mark.parametrize("container", ["json", "bin"])
@pytest.mark.parametrize(("folder", "name", "expected"), listed("contents"))
def test_a_stored_value_opens_whole(folder, name, expected, container):
    assert described(fxsvd.load(folder / f"{name}.{container}")) == expected


@pytest.mark.parametrize("container", ["json", "bin"])
@pytest.mark.parametrize(("folder", "name", "entry"), listed("witnesses"))
def test_a_stored_result_verifies(folder, name, entry, container):
    matrix = fxsvd.read_matrix(folder / f"{entry['matrix']}.{container}")
    assert fxsvd.verify(matrix, fxsvd.load(folder / f"{entry['result']}.{container}")).ok


@pytest.mark.parametrize(("folder", "name", "entry"), listed("witnesses"))
def test_a_stored_witness_passes_and_an_altered_one_fails(folder, name, entry):
    matrix = fxsvd.read_matrix(folder / f"{entry['matrix']}.bin")
    result = fxsvd.load(folder / f"{entry['result']}.bin")
    witness = fxsvd.Witness.from_bytes((folder / f"{name}.witness").read_bytes())
    leading = entry["proof"] != "none"
    assert witness.proof == entry["proof"]
    assert fxsvd.check_witness(matrix, result, witness, leading=leading)
    altered = np.array(witness.elements)
    altered[0] ^= 1
    assert not fxsvd.check_witness(
        matrix, result, replace(witness, elements=altered), leading=leading
    )


def test_a_program_from_the_first_manual_still_runs(tmp_path):
    (tmp_path / "matrix.csv").write_text("2;0,5\n0,5;2\n")
    matrix = fxsvd.read_matrix(tmp_path / "matrix.csv", decimal="comma")
    assert isinstance(matrix, fxsvd.FxArray)
    fxsvd.save(tmp_path / "result.json", fxsvd.svd(matrix, 2))
    assert fxsvd.load(tmp_path / "result.json").sigma.tolist() == [2.5, 1.5]
    A = fxsvd.sparse([Fraction(1, 3), Fraction(2, 3), 4, 2], [0, 0, 1, 2], [1, 1, 2, 0], (3, 3))
    assert fxsvd.svd(A, 3).sigma.tolist() == [4, 2, 1]
    D = fxsvd.diagonal([0.5, 0.25, 1])
    M = D @ (A + 0.5 * A**2) @ D
    result = fxsvd.svd(M, 2)
    assert abs((M @ result.v - result.u * result.sigma).scaled).max() <= 4
