"""What the SVD returns."""

from dataclasses import dataclass
from typing import Any, Literal

from fxsvd.api.checks import choice
from fxsvd.api.decomposition import Decomposition
from fxsvd.api.origin import Origin
from fxsvd.errors import FxValueError
from fxsvd.numbers.array import FxArray, asarray
from fxsvd.numbers.encoding import digest_arrays
from fxsvd.numbers.types import RealLike
from fxsvd.profiles.registry import PROFILES
from fxsvd.solvers import derived


@dataclass(frozen=True, eq=False, kw_only=True)
class Svd(Decomposition):
    """Singular triples of a matrix, or of each in a stack. It acts as the tuple `u, s, vt`.

    `Svd(u=, sigma=, v=)` builds one from anything that `asarray` takes. Two results are equal when
    those three have the same bits, as their digests then do, however they were reached.

    Examples
    --------
    >>> import fxsvd
    >>> result = fxsvd.svd([[0, 3], [4, 0]], 1)
    >>> result.sigma
    FxArray([4])
    >>> result == Svd(u=[[0], [1]], sigma=[4], v=[[1], [0]])
    True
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

    def _arrays(self) -> tuple[FxArray, ...]:
        return self.u, self.sigma, self.vt

    def digest(self) -> str:
        """The SHA-256, in hex, of `u`, `sigma` and `v` alone."""
        return digest_arrays("svd", self.u, self.sigma, self.v)

    def reconstruct(self) -> FxArray:
        """The matrix that these triples make up.

        Returns
        -------
        FxArray
            U·Σ·Vᵀ, exact and rounded once, of shape (…, m, n).

        Raises
        ------
        FxPrecisionError
            If rounding would lose over 1% of its norm.
        FxOverflowError
            If an entry is outside the range.

        Examples
        --------
        >>> Svd(u=[[0], [1]], sigma=[4], v=[[1], [0]]).reconstruct()
        FxArray([[0, 0],
                 [4, 0]])
        """
        return derived.reconstruct(self.u, self.sigma, self.v)

    def embedding(self, side: Literal["u", "v"] = "u", *, unit_rows: bool = False) -> FxArray:
        """A vector of k coordinates for each row, or each column, of the matrix.

        Parameters
        ----------
        side : {"u", "v"}
            "u" embeds the rows, and "v" the columns.
        unit_rows : bool
            Whether to scale each vector that is not zero to length 1.

        Returns
        -------
        FxArray
            U·√Σ, of shape (…, m, k), or V·√Σ.

        Raises
        ------
        FxPrecisionError
            If rounding would lose over 1% of its norm.
        FxValueError
            If a singular value is negative.

        Examples
        --------
        >>> Svd(u=[[0], [1]], sigma=[4], v=[[1], [0]]).embedding("v")
        FxArray([[2],
                 [0]])
        """
        choice("side", side, ("u", "v"))
        return derived.embedding(getattr(self, side), self.sigma, unit_rows)

    def rank(self, tol: RealLike | None = None) -> Any:
        """How many of the k singular values count as nonzero.

        Parameters
        ----------
        tol : number, optional
            Values above it count. By default it is the most that rounding an m×n matrix to the
            grid, and solving it, can make of a zero: about √(m·n)/2 units. Under "fx2" it
            also has √(m·n)·2^-51·σ₁, for the entries that were kept to 2^-51 of the largest.

        Returns
        -------
        int, or an array of them for a stack

        Raises
        ------
        FxPrecisionError
            If the default `tol` would leave out a value that is over 1% of the largest.
        FxValueError
            If `tol` is negative.

        Examples
        --------
        >>> import numpy as np
        >>> Svd(u=np.eye(3), sigma=[4, 1, 0], v=np.eye(3)).rank()
        2
        """
        as_given = self.profile in PROFILES and PROFILES[self.profile].as_given
        return derived.rank(self.sigma, (self.u.shape[-2], self.v.shape[-2]), tol, as_given)

    def effective_rank(self) -> Any:
        """How many singular values matter, as a number from 1 to k.

        Returns
        -------
        Fx, or an FxArray for a stack
            The exponential of the entropy of σ/Σσ, or 0 if every value is 0.

        Raises
        ------
        FxPrecisionError
            If half a unit in each value comes to over 1% of their sum.
        FxValueError
            If a singular value is negative.

        Examples
        --------
        >>> import numpy as np
        >>> Svd(u=np.eye(3), sigma=[4, 4, 0], v=np.eye(3)).effective_rank()
        Fx('2')
        """
        return derived.effective_rank(self.sigma)
