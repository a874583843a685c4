"""What the eigensolvers return."""

from collections.abc import Iterator
from dataclasses import dataclass

from fxsvd.api.origin import Origin
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.encoding import digest_arrays
from fxsvd.numbers.fx import Fx


@dataclass(frozen=True, eq=False, kw_only=True)
class Eig:
    """Eigenpairs of a symmetric matrix, or of each in a stack. It unpacks as `w, v`."""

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

    def __iter__(self) -> Iterator[FxArray]:
        return iter((self.values, self.vectors))

    def digest(self) -> str:
        """The SHA-256, in hex, of the values and vectors alone."""
        return digest_arrays("eig", self.values, self.vectors)
