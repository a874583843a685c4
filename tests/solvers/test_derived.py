import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest

from fxsvd.errors import FxOverflowError, FxValueError
from fxsvd.numbers.array import FxArray, asarray
from fxsvd.numbers.field import LIMIT, ONE
from fxsvd.numbers.fx import Fx
from fxsvd.numbers.units import nearest
from fxsvd.solvers import derived
from fxsvd.solvers.derived import effective_rank, embedding, pseudoinverse, rank, reconstruct

SPECTRA = [[LIMIT // 2, 3 << 40, 12345, 100], [5 << 32, 1 << 32, 77 << 20, 0], [90, 80, 70, 60]]


def triples(m, n, spectrum):
    rng = np.random.default_rng(m)
    u, v = (np.linalg.qr(rng.normal(size=(rows, len(spectrum))))[0] for rows in (m, n))
    return asarray(u), FxArray.from_scaled(spectrum), asarray(v)


def ints(array):
    return array.scaled.astype(object)


@pytest.mark.parametrize("spectrum", [*SPECTRA[:2], [2000, 80, 70, 60]])
@pytest.mark.parametrize("shape", [(9, 5), (4, 300)])
def test_reconstruction_is_exact_and_rounded_once(backend, monkeypatch, shape, spectrum):
    monkeypatch.setattr(derived, "_BAND", 1)
    u, sigma, v = triples(*shape, spectrum)
    exact = (ints(u) * ints(sigma)) @ ints(v).T * Fraction(1, ONE**3)
    assert (reconstruct(u, sigma, v) == asarray(exact)).all()


@pytest.mark.parametrize("spectrum", SPECTRA)
def test_the_pseudoinverse_is_good_to_half_a_unit(backend, spectrum):
    u, sigma, v = triples(7, 5, spectrum)
    exact = (ints(v) * [Fraction(1, x) if x else 0 for x in spectrum]) @ ints(u).T
    assert np.abs(ints(pseudoinverse(u, sigma, v, tol=0)) - exact).max() < 0.5 + 2**-28


def test_the_pseudoinverse_drops_what_rank_does_not_count():
    eye, sigma = asarray(np.eye(2)), FxArray.from_scaled([4 * ONE, 1])
    assert pseudoinverse(eye, sigma, eye).tolist() == [[0.25, 0], [0, 0]]
    assert not np.any(pseudoinverse(eye, sigma, eye, tol=4))
    with pytest.raises(FxOverflowError, match=r"\[1, 1\].*raise tol"):
        pseudoinverse(eye, sigma, eye, tol=0)


@pytest.mark.parametrize("spectrum", [*SPECTRA, [LIMIT, 3, 2, 0]])
@pytest.mark.parametrize("unit_rows", [False, True])
def test_embeddings_are_good_to_half_a_unit(on_both, spectrum, unit_rows):
    u, sigma, _ = triples(12, 4, spectrum)
    tiny = FxArray.from_scaled([[0, 1, -1, 0], [0, 0, 0, 0], [0, 0, 0, 9], [1, 2**31, 0, -1]])
    u = np.vstack([u, tiny])
    native, reference = on_both(lambda: embedding(u, sigma, unit_rows).scaled.tolist())
    assert native == reference
    with mpmath.workprec(200):
        for found, row in zip(native, ints(u), strict=True):
            exact = mpmath.matrix([x * mpmath.sqrt(s) for x, s in zip(row, spectrum, strict=True)])
            exact *= ONE / (mpmath.norm(exact) or 1) if unit_rows else 2**-16
            assert mpmath.norm(exact - mpmath.matrix(found), mpmath.inf) < 0.501


def specified_row(row, spectrum, unit_rows):
    """One row of an embedding, step by step as specs/derived.md has it."""
    exponents = [(124 - s.bit_length()) // 2 for s in spectrum]
    terms = [
        (x, x * math.isqrt(s * 4**e), e) for x, s, e in zip(row, spectrum, exponents, strict=True)
    ]
    if not unit_rows or not any(product for _, product, _ in terms):
        return [nearest(product, 2 ** (e + 16)) for _, product, e in terms]
    top = max(x.bit_length() - e for x, product, e in terms if product)
    parts = [math.trunc(Fraction(product, 2 ** max(top + e + 14, 0))) for _, product, e in terms]
    reciprocal = 2**108 // math.isqrt(sum(part**2 for part in parts))
    return [nearest(part * reciprocal, 2**76) for part in parts]


@pytest.mark.parametrize("spectrum", SPECTRA)
@pytest.mark.parametrize("unit_rows", [False, True])
def test_embeddings_have_the_specified_bits(spectrum, unit_rows):
    rng = np.random.default_rng(0)
    rows = rng.integers(-(2**46), 2**46, (300, 4)) >> rng.integers(0, 60, (300, 4))
    found = embedding(FxArray.from_scaled(rows), FxArray.from_scaled(spectrum), unit_rows)
    assert found.scaled.tolist() == [specified_row(x, spectrum, unit_rows) for x in rows.tolist()]


def test_embeddings_at_the_end_of_the_range(backend):
    u = FxArray.from_scaled([[LIMIT, 0], [1, -LIMIT]])
    assert (embedding(u, asarray([1, 1])) == u).all()
    assert embedding(u, FxArray.from_scaled([LIMIT, 1]), True)[0].tolist() == [1, 0]
    with pytest.raises(FxOverflowError, match=r"index \[1, 1\]"):
        embedding(u, asarray([1, 1.001]))


def test_a_long_embedding_is_the_same_in_pieces():
    u, sigma, _ = triples(8, 4, SPECTRA[0])
    whole = embedding(np.tile(u, (20_000, 1)), sigma, True)
    assert (whole == np.tile(embedding(u, sigma, True), (20_000, 1))).all()


def test_rank_sees_through_the_rounding_of_the_input():
    rng = np.random.default_rng(0)
    a = asarray(rng.normal(size=(60, 3)) @ rng.normal(size=(3, 40)))
    sigma = asarray(np.linalg.svd(a.to_float(), compute_uv=False))
    assert rank(sigma, a.shape) == 3 < rank(sigma, a.shape, tol=0)
    assert rank(sigma, a.shape, tol=sigma[1]) == 1 and rank(sigma, a.shape, tol=1e30) == 0
    for tol in (-1, float("nan")):
        with pytest.raises(FxValueError, match="tol"):
            rank(sigma, a.shape, tol)


@pytest.mark.parametrize("spectrum", [*SPECTRA, [LIMIT] * 300, [50] * 7, [LIMIT, 1]])
def test_effective_rank_is_the_exponential_of_the_entropy(spectrum):
    with mpmath.workprec(200):
        shares = [mpmath.mpf(x) / sum(spectrum) for x in spectrum if x]
        exact = mpmath.exp(-sum(p * mpmath.log(p) for p in shares))
        assert effective_rank(FxArray.from_scaled(spectrum)).scaled == mpmath.nint(exact * ONE)


def test_no_triples():
    u, sigma, v = asarray(np.zeros((3, 0))), asarray([]), asarray(np.zeros((2, 0)))
    assert (
        reconstruct(u, sigma, v).tolist() == pseudoinverse(u, sigma, v).T.tolist() == [[0, 0]] * 3
    )
    assert embedding(u, sigma, True).shape == (3, 0)
    assert (rank(sigma, (3, 2)), effective_rank(sigma), effective_rank(asarray([0]))) == (
        0,
        Fx(0),
        0,
    )


def test_each_member_of_a_stack_gets_its_own_result():
    members = [triples(6, 5, spectrum) for spectrum in SPECTRA]
    stack = [np.stack(parts) for parts in zip(*members, strict=True)]
    for job in (
        reconstruct,
        pseudoinverse,
        lambda u, sigma, v: embedding(u, sigma, True),
        lambda u, sigma, v: rank(sigma, (6, 5)),
        lambda u, sigma, v: effective_rank(sigma),
    ):
        assert np.array_equal(job(*stack), [job(*member) for member in members])


def test_a_negative_value_is_refused():
    with pytest.raises(FxValueError, match=r"\[1\]: sigma is -1"):
        embedding(asarray(np.eye(2)), asarray([1, -1]))
