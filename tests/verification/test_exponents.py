"""Matrices whose entries are integers times any power of two."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp

import fxsvd
from fxsvd.api.claims import claim_of
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.sparse import SparseMatrix
from fxsvd.verification.norms import norm_bound

EXPONENTS = [-75, -51, -33, -24]


def integers(rows, columns):
    return np.random.default_rng(0).integers(-(2**51), 2**51, (rows, columns))


def sparse(ints, exponent):
    rows = sp.csr_array(ints)
    matrix = SparseMatrix(ints.shape, rows.indptr.astype(int), rows.indices.astype(int), rows.data)
    matrix.exponent = matrix.T.exponent = exponent
    matrix.T.T = matrix
    return matrix


def composed(ints, exponent):
    identity = DenseMatrix(np.eye(len(ints), dtype=np.int64), 7)
    return identity @ DenseMatrix(ints, exponent - 6) - 0.5 * sparse(ints, exponent + 1)


@pytest.mark.parametrize("exponent", EXPONENTS)
@pytest.mark.parametrize("build", [DenseMatrix, sparse, composed])
def test_verify(make, method, build, exponent):
    ints = integers(9, 9)
    for whole, solve in [(ints, make.triples), ((ints + ints.T) // 2, make.pairs)]:
        matrix, a = build(whole, exponent), whole * 2.0**exponent
        assert fxsvd.verify(matrix, solve(a, 2)).ok
        assert fxsvd.verify(matrix, solve(a, [1, 2])).leading == "refuted"
        assert not fxsvd.verify(build(whole, exponent - 1), solve(a, 2)).ok
        assert 1 <= norm_bound(matrix) / Fraction(np.linalg.norm(a, 2)) < 9


@pytest.mark.parametrize("exponent", EXPONENTS)
@pytest.mark.parametrize("build", [DenseMatrix, sparse])
def test_witness(make, build, exponent):
    ints, proofs = integers(12, 12), set()
    for whole, solve, k in [
        (ints, make.triples, 1),
        (ints, make.triples, 11),
        ((ints + ints.T) // 2, make.pairs, 2),
    ]:
        matrix, result = build(whole, exponent), solve(whole * 2.0**exponent, k)
        witness = fxsvd.witness(matrix, result)
        proofs.add(witness.proof)
        assert fxsvd.check_witness(matrix, result, witness)
        assert not fxsvd.check_witness(build(whole, exponent - 1), result, witness)
    assert {"mass", "gram", "cholesky"} == proofs


def test_the_seed_binds_the_exponent(make):
    ints, result = integers(3, 3), make.triples(np.eye(3), 1)
    assert len({claim_of(DenseMatrix(ints, e), result).seed() for e in (-32, -33, -34)}) == 3
