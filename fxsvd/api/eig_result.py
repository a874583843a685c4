"""What the eigensolvers return."""

from dataclasses import dataclass

from fxsvd.api.decomposition import Decomposition
from fxsvd.api.origin import Origin
from fxsvd.numbers.array import FxArray, asarray
from fxsvd.numbers.encoding import digest_arrays
from fxsvd.numbers.fx import Fx


@dataclass(frozen=True, eq=False, kw_only=True)
class Eig(Decomposition):
    """Eigenpairs of a symmetric matrix, or of each in a stack. It acts as the tuple `w, v`.

    `Eig(values=, vectors=)` builds one from anything that `asarray` takes. Two results are equal
    when those two have the same bits, as their digests then do, however they were reached.

    Examples
    --------
    >>> import fxsvd
    >>> fxsvd.eigh([[3, 0], [0, 2]]) == Eig(values=[2, 3], vectors=[[0, 1], [1, 0]])
    True
    """

    values: FxArray
    """The eigenvalues, ascending: (…, k)."""
    vectors: FxArray
    """Orthonormal eigenvectors, as columns: (…, n, k)."""
    converged: bool | None = None
    iterations: int | None = None
    """The iterations that an iterative solver took."""
    residual: Fx | None = None
    """The largest ‖A·v - w·v‖, from an iterative solver."""
    profile: str | None = None
    origin: Origin | None = None

    def __post_init__(self) -> None:
        for name in ("values", "vectors"):
            object.__setattr__(self, name, asarray(getattr(self, name)))

    def _arrays(self) -> tuple[FxArray, ...]:
        return self.values, self.vectors

    def digest(self) -> str:
        """The SHA-256, in hex, of the values and vectors alone."""
        return digest_arrays("eig", self.values, self.vectors)
