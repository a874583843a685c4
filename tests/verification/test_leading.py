"""The premises of the proofs in specs/verification.md, checked on the code's own numbers."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp

import fxsvd
from fxsvd.operators.build import as_operator
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.stored import MAX_SIDE
from fxsvd.verification import cholesky, krylov
from fxsvd.verification.claim import Claim
from fxsvd.verification.deflated import Deflated, Projected
from fxsvd.verification.dyadic import Dyadic, times
from fxsvd.verification.leading import WIDEST
from fxsvd.verification.rational import UNIT, ceil_root


def claim_of(a, result):
    return Claim(as_operator(a), result.u.scaled, result.sigma.scaled, result.v.scaled)


def exact(matrix):
    return matrix.numerators() * Fraction(2) ** -matrix.bits


def exact_deflation(claim):
    a, u, sigma, v = (
        x.astype(object) for x in (claim.matrix.scaled, claim.u, claim.values, claim.v)
    )
    return (a << 64) - (u * sigma) @ v.T


@pytest.mark.parametrize("panel", [1, 7, 128])
def test_the_factor_leaves_a_small_remainder(make, backend, monkeypatch, panel):
    monkeypatch.setattr(cholesky, "PANEL", panel)
    a = make.gaussian(25, 20)
    claim = claim_of(a, make.triples(a, 3))
    level = cholesky.Level.of(a.shape, claim.radius)
    factor = cholesky.factorize(Deflated.of(claim), level).factor.astype(object)
    rounded = exact_deflation(claim) >> (96 + level.exponent)
    remainder = level.height**2 * np.eye(20, dtype=object) - rounded.T @ rounded - factor @ factor.T
    assert remainder.min() >= 0 and remainder.max() <= 2 * level.height < 2**48


def test_a_wrong_factor_proves_nothing(make, monkeypatch):
    monkeypatch.setattr(cholesky, "_factor_panel", lambda *_: (-1, 0))
    a = make.gaussian(9, 9)
    report = fxsvd.verify(a, make.triples(a, 2))
    assert (report.ok, report.leading) == (False, "undecided")


@pytest.mark.parametrize("length", [1, 300, 65_000, 3_000_000, MAX_SIDE])
@pytest.mark.parametrize("plan", krylov.PLANS)
def test_all_runs_together_err_less_than_once_in_2_to_the_100(length, plan):
    root = ceil_root(length)
    slips = Fraction(5 * (plan.allowance(root) + 2 * root), 2**plan.probe_bits)
    assert 2 * len(krylov.PLANS) * slips**plan.probes <= Fraction(1, 2**100)


@pytest.mark.parametrize("plan", krylov.PLANS)
@pytest.mark.parametrize("top", [2**20 - 2**10, 2**20, 2**20 + 1, 2**50])
def test_no_run_passes_with_an_eigenvalue_at_the_level(monkeypatch, plan, top):
    monkeypatch.setattr(krylov, "PLANS", [plan])
    matrix = DenseMatrix(np.diag([top, *range(-(2**19), 2**20 - 2**12, 2**16)]), 0)
    run = krylov.stays_below(
        lambda x, _: times(matrix, Dyadic.of(x)), matrix.shape[0], Fraction(2**20), WIDEST, b""
    )
    assert (run.outcome == "passed") == (top < 2**20)


def test_a_rounded_product_is_within_its_bound(make):
    a = make.with_values(30, 20, [1e3, 1, 0.9, 0.8])
    claim = claim_of(a, make.triples(a, 2))
    x = np.random.default_rng(0).integers(-(2**58), 2**58, (20, 3))
    whole, weighted = (y.astype(object) * UNIT for y in (claim.matrix.scaled, claim.v))
    weighted = weighted * claim.values.astype(object) * UNIT
    wanted = (whole.T @ whole - weighted @ weighted.T) @ x.astype(object)
    error = exact(Deflated.of(claim).squared_times(x, -2)) - wanted
    assert 0 < (error**2).sum(axis=0).max() <= (1.12 * 2**0.5 / 4) ** 2


def test_the_projected_matrix_is_exact(make, backend):
    a = make.with_values(7, 5, [1e6, 1, 0.9, 0.8])
    claim = claim_of(a, make.triples(a, 2))
    whole, u, v = (y.astype(object) * UNIT for y in (claim.matrix.scaled, claim.u, claim.v))
    wanted = (np.eye(7, dtype=int) - u @ u.T) @ whole @ (np.eye(5, dtype=int) - v @ v.T)
    projected = Projected(Deflated.of(claim))
    assert (exact(projected.columns(1, 4)) == wanted[:, 1:4]).all()
    assert (exact(projected.squared_times(np.eye(5, dtype=int), 0)) == wanted.T @ wanted).all()


def test_vectors_with_few_significant_bits_are_deflated_in_full(make, method):
    a = np.diag([9.0, 8, 7, 7, 7, 7])
    report = fxsvd.verify(a, make.triples(a, 2))
    assert report.ok and report.method == method


def test_probes_depend_on_the_matrix_and_the_result(make):
    a, b = make.gaussian(5, 5), make.gaussian(5, 5, seed=1)
    claims = [claim_of(x, make.triples(y, 2)) for x, y in [(a, a), (a, b), (b, a)]]
    plan = krylov.PLANS[0]
    probes = [krylov.draw_probes(claim.seed(), 5, plan) for claim in claims]
    assert len({block.tobytes() for block in probes}) == 3
    assert 2 ** (plan.probe_bits - 2) < np.abs(probes).max() <= 2 ** (plan.probe_bits - 1)


def test_triple_65_in_place_of_64_on_the_gnutella_graph(cases):
    a = cases.read_graph("p2p-Gnutella31.txt")
    found = fxsvd.svd(a, 65, profile="fx1")
    picks = [*range(63), 64]
    report = fxsvd.verify(
        a, fxsvd.Svd(u=found.u[:, picks], sigma=found.sigma[picks], v=found.v[:, picks])
    )
    assert (report.ok, report.leading, report.method) == (False, "refuted", "krylov")


def test_values_that_the_contract_cannot_part_are_a_tie():
    a = np.diag([2.0**29, 147, 147 + 2.0**-32, 1])
    exact = fxsvd.Svd(u=np.eye(4, 2), sigma=[2**29, 147], v=np.eye(4, 2))
    assert fxsvd.verify(a, exact).leading == "proved"
    a[2, 2] += 2.0**-14
    assert fxsvd.verify(a, exact).leading == "refuted"


@pytest.mark.parametrize("scale", [1, 2.0**-12, 2.0**12])
def test_empty_rows_and_columns_change_no_verdict(make, randomized, scale):
    a = np.zeros((40, 30))
    a[::4, ::2] = scale * make.gaussian(10, 15)
    sparse, right = sp.csr_array(a), make.triples(a, 3)
    assert Deflated.without_empty_lines(claim_of(sparse, right)).shape == (15, 10)
    report = fxsvd.verify(sparse, right)
    assert (report.ok, report.method, report.margin) == (True, "krylov", 0)
    assert fxsvd.verify(sparse, make.triples(a, [0, 1, 3])).leading == "refuted"


def test_an_empty_line_stays_if_a_vector_uses_it(randomized):
    a = sp.csr_array(np.diag([3.0, 2, 0, 0]))
    vectors = np.eye(4)[:, [0, 3]]
    result = fxsvd.Svd(u=vectors, sigma=[3, 0], v=vectors)
    assert Deflated.without_empty_lines(claim_of(a, result)).shape == (3, 3)
    assert fxsvd.verify(a, result).leading == "refuted"
