"""The steps that a witness for a claim must satisfy (specs/witness.md, section 3)."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxTypeError, FxValueError
from fxsvd.exact.types import BigInts
from fxsvd.numbers.field import FRACTION_BITS
from fxsvd.operators.dense import DenseMatrix
from fxsvd.verification.cholesky import REMAINDER_BITS, Level
from fxsvd.verification.claim import Claim
from fxsvd.verification.dyadic import peak
from fxsvd.verification.norms import Explicit
from fxsvd.verification.rational import FINE_BITS, UNIT, root_above
from fxsvd.verification.report import MAX_DEFECT
from fxsvd.verification.residuals import Tolerance
from fxsvd.verification.witness.gram import MAX_SUM, Gram
from fxsvd.verification.witness.limbs import LIMB_BITS, Relation, Term, Value, limbs_for

Proof = Literal["none", "complete", "mass", "gram", "cholesky"]
VERSIONS = (1, 2)
FACTOR = "L"
NARROW_LIMBS = REMAINDER_BITS // LIMB_BITS


@dataclass(frozen=True)
class Statement:
    """A claim, its limits, and the argument for `leading`. These fix the relation."""

    claim: Claim
    limits: Tolerance
    proof: Proof
    version: int = VERSIONS[-1]

    def __post_init__(self) -> None:
        if not isinstance(self.claim.matrix, Explicit):
            raise FxTypeError(
                f"a witness needs a dense or sparse matrix, not {self.claim.matrix!r}; "
                "fxsvd.verify checks composed operators"
            )
        if self.defect > MAX_DEFECT:
            raise FxValueError(
                "tol is too loose for a witness to prove anything; keep k·tol to 1/4"
            )

    @property
    def matrix(self) -> Explicit:
        assert isinstance(self.claim.matrix, Explicit)
        return self.claim.matrix

    @property
    def fine_limits(self) -> tuple[int, int]:
        """r̂ and ŝ. Only these and `limits.value`, which the seed binds, may reach the relation."""
        return self.limits.residual // UNIT**2, self.limits.skew // UNIT**2

    @property
    def total(self) -> Fraction:
        """The largest ρ that the limits allow."""
        return root_above(2 * len(self.claim.values) * self.fine_limits[0] ** 2 * UNIT**4)

    @property
    def defect(self) -> Fraction:
        """The largest δ that the limits allow."""
        return len(self.claim.values) * self.fine_limits[1] * UNIT**2

    @property
    def threshold(self) -> Fraction:
        """The norm that D may have in a right result that uses all of the limits."""
        claim = self.claim
        noise = 6 * self.total + 3 * claim.reach * self.defect
        return claim.radius + noise + UNIT / 256 + claim.reach / 2**45

    @property
    def level(self) -> Level:
        return Level.of(self.matrix.shape, self.threshold)

    @cached_property
    def gram(self) -> Gram:
        return Gram(self.claim, self.matrix, self.claim.radius + self.claim.tie(self.limits.value))

    @property
    def bound(self) -> Fraction:
        """How far from the centre a proof of `leading` lets a value that is left out lie."""
        if self.proof == "mass":
            return self.threshold
        return (self.gram.level if self.proof == "gram" else self.level).bound

    @property
    def margin(self) -> Fraction | None:
        """How far past the last value the proof lets one that is left out lie."""
        if self.proof in ("none", "complete"):
            return None if self.proof == "none" else Fraction(0)
        return self.bound - self.claim.radius

    @property
    def sigma_error(self) -> Fraction:
        """ε of Theorem 1, at the most that the limits allow."""
        return root_above(self.total**2 / (1 - self.defect))

    @property
    def is_coherent(self) -> bool:
        """Whether this kind of proof can apply to this claim, in this version."""
        # Version 1 knew no eigenvalues but the smallest.
        if self.version not in VERSIONS or (self.version == 1 and self.claim.which in ("LA", "LM")):
            return False
        if self.claim.complete:
            return self.proof == "complete"
        for_sizes = ("mass",) if self.version == 1 else ("mass", "gram")
        return self.proof in ("none", "cholesky") or (
            self.proof in for_sizes and self.claim.by_size
        )

    def seed(self) -> bytes:
        """The statement as the challenges' hash takes it."""
        limits = [*self.fine_limits, *([self.limits.value // UNIT**2] if self.version > 1 else [])]
        text = " ".join(map(str, [self.proof, *limits]))
        return f"fxsvd witness {self.version}\0".encode() + self.claim.seed() + f"{text}\n".encode()

    @cached_property
    def relation(self) -> Relation:
        return _Builder(self).relation


class _Builder:
    def __init__(self, statement: Statement) -> None:
        self.statement, self.relation = statement, Relation()
        claim, given = statement.claim, self.relation.given
        self.k = len(claim.values)
        if self.k == 0:
            return
        # The bits by which A is finer than the grid. Whatever is in A's units is lifted to match.
        self.extra = max(-statement.matrix.exponent - FRACTION_BITS, 0)
        self.values = claim.values.astype(object) << self.extra
        self.entries = self._entries()
        self.one = given("one", 1)
        self.a = self._given_matrix("A", self.entries)
        self.u = given("U", claim.u)
        self.v = self.u if claim.eigen else given("V", claim.v)
        self.sigma = given("Σ", np.diag(self.values))
        left, gram_u = self._side("U", self.a, self.v, self.u)
        right, gram_v = (left, gram_u) if claim.eigen else self._side("V", self.a.T, self.u, self.v)
        if statement.version > 1:
            self._second_order(left, right)
        if statement.proof == "mass":
            self._mass(left, gram_u, gram_v)
        elif statement.proof == "gram":
            self._gram()
        elif statement.proof == "cholesky":
            self._cholesky()

    def _entries(self) -> NDArray[Any]:
        """A's stored entries, as multiples of 2^-(32 + extra)."""
        matrix = self.statement.matrix
        lift = matrix.exponent + FRACTION_BITS + self.extra
        fits = peak(matrix.scaled).bit_length() + lift <= 63
        entries: NDArray[Any] = matrix.scaled if fits else matrix.scaled.astype(object)
        return np.asarray(entries << lift)

    def _given_matrix(self, name: str, entries: NDArray[Any]) -> Value:
        """A public matrix that is stored as A is."""
        matrix = self.statement.matrix
        if isinstance(matrix, DenseMatrix):
            return self.relation.given(name, entries)
        rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        return self.relation.given(name, entries, matrix.shape, (rows, matrix.indices))

    def _identity(self, order: int) -> Value:
        places = np.arange(order)
        return self.relation.given("I", np.ones(order, np.int64), (order, order), (places, places))

    def _copy(self, value: Value) -> Term:
        return Term("scale", self.one, value)

    def _side(self, name: str, matrix: Value, x: Value, y: Value) -> tuple[Value, Value]:
        given, define = self.relation.given, self.relation.define
        most, skew = self.statement.fine_limits
        most <<= self.extra
        terms = [Term("product", matrix, x), -Term("product", y, self.sigma)]
        residual = define(f"R_{name}", terms, limbs_for(most))
        squares = given("residual limit", np.full((1, self.k), most**2, object))
        terms = [self._copy(squares), -Term("dots", residual, residual)]
        define(f"room of R_{name}", terms, limbs_for(most**2), signed=False)

        identity = np.eye(self.k, dtype=object) << FINE_BITS
        gram = define(f"G_{name}", [Term("product", y.T, y)], limbs_for(2**FINE_BITS + skew))
        low, high = given("Gram floor", identity - skew), given("Gram ceiling", identity + skew)
        for side, upper, lower in (("below", gram, low), ("above", high, gram)):
            terms = [self._copy(upper), -self._copy(lower)]
            define(f"room {side} G_{name}", terms, limbs_for(2 * skew), signed=False)
        return residual, gram

    def _second_order(self, left: Value, right: Value) -> None:
        """The tests of specs/verification.md, section 4, from the residuals R and S."""
        given, define = self.relation.given, self.relation.define
        # The couplings count multiples of 2^-(96 + extra), and so do these.
        limit = self.statement.limits.value // UNIT**2 << FRACTION_BITS + self.extra
        values = self.values << FINE_BITS
        eigen = self.statement.claim.eigen
        sides = [(self.u, left)] if eigen else [(self.u, left), (self.v, right)]
        # An SVD sums over both sides, which gives twice the couplings and four times their squares.
        copies = len(sides)
        squares, largest = [], 0
        for sign, name in [(1, "P")] if eigen else [(1, "P+"), (-1, "P-")]:
            signed = zip(sides, (1, sign), strict=False)
            terms = [Term("product", vectors.T, rest, each) for (vectors, rest), each in signed]
            most = copies**2 * limit * (limit + np.abs(sign * values[:, None] - values))
            couplings = self._coupling(name, terms, most)
            squares.append(Term("dots", couplings, couplings))
            largest += self.k * most.max()
        if not self.statement.claim.by_size:
            return
        residual, skew = self.statement.fine_limits
        gamma = 2**FINE_BITS - self.k * skew
        terms = [Term("dots", rest, rest) for _, rest in sides]
        limbs = limbs_for(copies * (residual << self.extra) ** 2)
        whole = define("squared residuals", terms, limbs)
        most = (copies**2 * gamma * limit * (limit + 2 * np.abs(values[None]))) >> FINE_BITS
        terms = [
            self._copy(given("outside limit", most)),
            -Term("scale", given("γ" if eigen else "2γ", copies * gamma), whole),
            *squares,
        ]
        define("room outside", terms, limbs_for(most.max() + largest), signed=False)

    def _coupling(self, name: str, terms: list[Term], most: BigInts) -> Value:
        """Define the couplings, and show that their squares are within `most`."""
        given, define = self.relation.given, self.relation.define
        couplings = define(name, terms, limbs_for(math.isqrt(most.max())))
        terms = [
            self._copy(given(f"limit of {name}", most)),
            -Term("entrywise", couplings, couplings),
        ]
        define(f"room of {name}", terms, limbs_for(most.max()), signed=False)
        return couplings

    def _gram(self) -> None:
        relation, gram = self.relation, self.statement.gram
        order, height = min(self.a.shape), gram.level.height
        rounded = self._given_matrix("rounded A", gram.rounded)
        rounded = rounded if gram.is_tall else rounded.T
        claimed = relation.given("X", gram.claimed)
        bits = gram.level.remainder_bits
        factor = relation.triangle(FACTOR, order, bits, "lower", signed=True)
        remainder = relation.triangle("E", order, bits, "symmetric", signed=False)
        terms = [
            Term("scale", relation.given("T²", height**2), self._identity(order)),
            -Term("product", rounded.T, rounded),
            Term("product", claimed, claimed.T),
            -Term("product", factor, factor.T),
        ]
        relation.equate(remainder, terms, 3 * MAX_SUM + height**2 + 2**bits)

    def _mass(self, residual: Value, gram_u: Value, gram_v: Value) -> None:
        given, define = self.relation.given, self.relation.define
        sigma = self.values[:, None]
        limbs = self.sigma.limbs + gram_u.limbs
        h = define("H", [Term("product", self.sigma, gram_u)], limbs)
        j = define("J", [Term("product", gram_v, self.sigma)], limbs)
        claimed = define("h", [Term("dots", h, j)], 2 * limbs + 2)
        terms = [Term("dots", self.u, residual), Term("dots", gram_u, self.sigma)]
        shared = define("q", terms, limbs + 1)
        entries = given("entries", self.entries.reshape(-1, 1))
        most = math.floor(self.statement.threshold**2 / UNIT**6 * 4**self.extra)
        terms = [
            self._copy(given("mass limit", most)),
            -Term("dots", entries, entries, shift=8),
            Term("product", shared, given("2σ", 2 * sigma), shift=4),
            -Term("product", claimed, given("ones", np.ones((self.k, 1), np.int64))),
        ]
        define("room of the mass", terms, limbs_for(most), signed=False)

    def _cholesky(self) -> None:
        given, define = self.relation.given, self.relation.define
        claim, level = self.statement.claim, self.statement.level
        rows, columns = self.a.shape
        a, u, v = (self.a, self.u, self.v) if rows >= columns else (self.a.T, self.v, self.u)
        order = min(rows, columns)
        identity = self._identity(order)
        # D is lifted until the bits that rounding drops are whole limbs.
        dropped_bits = level.exponent + 3 * FRACTION_BITS + self.extra
        lift = -dropped_bits % LIMB_BITS
        dropped = (dropped_bits + lift) // LIMB_BITS

        weights = given("weights", np.diag(np.array(claim.weights, object) << lift + self.extra))
        weighted = define("W", [Term("product", v, weights)], v.limbs + weights.limbs)
        terms = [
            Term("scale", given("lift", 1 << lift), a, shift=4),
            -Term("product", u, weighted.T),
        ]
        if not claim.by_size:
            centre = given("centre", claim.centre << lift + self.extra)
            terms.append(-Term("scale", centre, identity, shift=4))
        rounded = replace(define("D", terms, dropped + NARROW_LIMBS), dropped=dropped)
        factor = self.relation.advice(FACTOR, (order, order), NARROW_LIMBS)
        terms = [
            Term("scale", given("T²", level.height**2), identity),
            -Term("product", rounded.T, rounded),
            -Term("product", factor, factor.T),
        ]
        define("E", terms, NARROW_LIMBS, signed=False)
