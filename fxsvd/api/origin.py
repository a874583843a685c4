"""What a result records of the call that made it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from fxsvd.exact.settings import interpret_if_sooner, with_settings
from fxsvd.exact.types import Ints
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.encoding import digest_arrays
from fxsvd.operators.base import Operator
from fxsvd.operators.dense import DenseMatrix

Digest = str | Callable[[], str] | None

# Hashing a matrix this small would cost as much as solving it, and keeping a copy costs little.
DEFERRED_ENTRIES = 1024


class _DeferredDigest:
    """A field that may be given as a function, which is called when the field is first read."""

    def __get__(self, origin: object, _: object = None) -> str | None:
        digest: Digest = vars(origin)["_digest"] if origin is not None else None
        if callable(digest):
            digest = vars(origin)["_digest"] = digest()
        return digest

    def __set__(self, origin: object, digest: Digest) -> None:
        vars(origin)["_digest"] = digest


@dataclass(frozen=True)
class Origin:
    """Enough to repeat a call. No digest of a result depends on it."""

    solver: str
    parameters: dict[str, int | str | None]
    input_digest: _DeferredDigest = _DeferredDigest()
    """The digest of the matrix, operator or stack. Callbacks have none."""
    scale: int = 0
    """The matrix was multiplied by 2^scale as it was read."""


def input_digest(given: Ints | Operator) -> Digest:
    """The digest of an operator, or of the scaled integers of a matrix or a stack."""
    scaled = given.scaled if type(given) is DenseMatrix else given
    if not isinstance(scaled, Operator) and scaled.size <= DEFERRED_ENTRIES:
        return partial(_array_digest, scaled.copy())
    return given.digest() if isinstance(given, Operator) else _array_digest(given)


@with_settings
def _array_digest(scaled: Ints) -> str:
    if scaled.ndim > 2:
        return digest_arrays("stack", FxArray.adopt(scaled))
    interpret_if_sooner(scaled.size // 16)
    return DenseMatrix(scaled).digest()
