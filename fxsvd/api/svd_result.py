"""What the SVD returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fxsvd.api.checks import choice
from fxsvd.api.origin import Origin
from fxsvd.errors import FxValueError
from fxsvd.numbers.array import FxArray, asarray
from fxsvd.numbers.encoding import digest_arrays
from fxsvd.solvers import derived


@dataclass(frozen=True, eq=False, kw_only=True)
class Svd:
    """Singular triples of a matrix, or of each in a stack. It unpacks as `u, s, vt`.

    `Svd(u=, sigma=, v=)` builds one from anything that `asarray` takes.
    """

    u: FxArray
    """The left vectors, as columns: (…, m, k)."""
    sigma: FxArray
    """The singular values, descending: (…, k)."""
    v: FxArray
    """The right vectors, as columns: (…, n, k)."""
    converged: bool | None = None
    """For a stack, whether every matrix converged."""
    iterations: int | None = None
    """For a stack, the most that any matrix took."""
    residual: FxArray | None = None
    """For each triple, the larger of ‖A·v − σ·u‖ and ‖Aᵀ·u − σ·v‖: (…, k)."""
    profile: str | None = None
    origin: Origin | None = None

    def __post_init__(self) -> None:
        for name in ("u", "sigma", "v"):
            object.__setattr__(self, name, asarray(getattr(self, name)))
        u, sigma, v = self.u.shape, self.sigma.shape, self.v.shape
        if min(len(u), len(v)) < 2 or not u[:-2] + u[-1:] == sigma == v[:-2] + v[-1:]:
            raise FxValueError(
                f"u, sigma and v have shapes {u}, {sigma} and {v}, and need (m, k), (k,) and "
                "(n, k); if you have vt, pass v=vt.T"
            )

    @property
    def vt(self) -> FxArray:
        """The right vectors, as rows: (…, k, n)."""
        return self.v.mT

    def __iter__(self) -> Iterator[FxArray]:
        return iter((self.u, self.sigma, self.vt))

    def digest(self) -> str:
        """The SHA-256, in hex, of `u`, `sigma` and `v` alone."""
        return digest_arrays("svd", self.u, self.sigma, self.v)

    def reconstruct(self) -> FxArray:
        """U·Σ·Vᵀ, exact and rounded once."""
        return derived.reconstruct(self.u, self.sigma, self.v)

    def embedding(self, side: str = "u", *, unit_rows: bool = False) -> FxArray:
        """U·√Σ, or V·√Σ for side "v". `unit_rows` scales each nonzero row to length 1."""
        choice("side", side, ("u", "v"))
        return derived.embedding(getattr(self, side), self.sigma, unit_rows)

    def rank(self, tol: object = None) -> Any:
        """How many values exceed `tol`, by default the most that rounding makes of a zero."""
        return derived.rank(self.sigma, (self.u.shape[-2], self.v.shape[-2]), tol)

    def effective_rank(self) -> Any:
        """The exponential of the entropy of σ/Σσ."""
        return derived.effective_rank(self.sigma)
