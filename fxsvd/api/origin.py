"""What a result records of the call that made it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from fxsvd.exact.settings import interpret_if_sooner, with_settings
from fxsvd.operators.base import Operator
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.kept.matrix import SmallMatrix
from fxsvd.operators.stack import Stack

Digest = str | Callable[[], str] | None

# Hashing a matrix this small would cost as much as solving it, and keeping a copy costs little.
DEFERRED_ENTRIES = 1024
# The reference back end hashes about this many entries in the time of one multiplication.
ENTRIES_HASHED_FOR_A_PRODUCT = 16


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


def input_digest(given: Operator | Stack) -> Digest:
    """The digest of an operator or a stack, or for a small one a function that finds it."""
    if math.prod(given.shape) <= DEFERRED_ENTRIES:
        if isinstance(given, SmallMatrix):  # Nobody else holds its integers.
            return partial(_later_digest, given)
        if isinstance(given, DenseMatrix | Stack):
            return partial(_later_digest, given.copy())
    return given.digest()


@with_settings
def _later_digest(given: Operator | Stack) -> str:
    interpret_if_sooner(math.prod(given.shape) // ENTRIES_HASHED_FOR_A_PRODUCT)
    return given.digest()
