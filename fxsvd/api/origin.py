"""What a result records of the call that made it."""

from dataclasses import dataclass

from fxsvd.numbers.array import FxArray
from fxsvd.numbers.encoding import digest_arrays
from fxsvd.operators.dense import DenseMatrix


@dataclass(frozen=True)
class Origin:
    """Enough to repeat a call. No digest of a result depends on it."""

    solver: str
    parameters: dict[str, int | str | None]
    input_digest: str | None = None
    """The digest of the matrix, operator or stack. Callbacks have none."""
    scale: int = 0
    """The matrix was multiplied by 2^scale as it was read."""


def input_digest(array: FxArray) -> str:
    """The digest of a dense matrix or of a stack."""
    return digest_arrays("stack", array) if array.ndim > 2 else DenseMatrix(array.scaled).digest()
