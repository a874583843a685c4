"""The caller's matrix, result and options as the claim that every check is about."""

from decimal import Decimal
from fractions import Fraction
from typing import cast, get_args

from fxsvd.api.checks import choice
from fxsvd.api.eig_result import Eig
from fxsvd.api.svd_result import Svd
from fxsvd.api.symmetry import slack_bits, symmetric_operator
from fxsvd.errors import FxTypeError, FxValueError
from fxsvd.exact.types import Ints
from fxsvd.numbers.fx import Fx
from fxsvd.numbers.messages import shown
from fxsvd.numbers.reals import exact_ratio
from fxsvd.operators import forms
from fxsvd.operators.base import Operator
from fxsvd.operators.build import as_kept, as_operator
from fxsvd.operators.stored import StoredMatrix
from fxsvd.operators.streamed import StreamedMatrix
from fxsvd.operators.types import Which
from fxsvd.profiles.registry import PROFILES
from fxsvd.verification.claim import Claim
from fxsvd.verification.dyadic import require_exact
from fxsvd.verification.witness.relation import VERSIONS

Number = float | Fraction | Decimal | Fx | str | None


def exact_tolerance(tol: Number) -> Fraction | None:
    if tol is None:
        return None
    exact = Fraction(*exact_ratio(tol))
    if not 0 <= exact < 1:
        raise FxValueError(f"tol is {tol}; give a number that is at least 0 and below 1")
    return exact


def is_about_given(result: Svd | Eig, version: int = VERSIONS[-1]) -> bool:
    """Whether `result` is about its matrix as given, or else about that matrix on the grid.

    `version` is that of its witness. The first was only ever made for a matrix on the grid.
    """
    if result.profile in PROFILES:
        return PROFILES[result.profile].as_given
    return version != VERSIONS[0]


def check_type(result: object) -> None:
    if not isinstance(result, Svd | Eig):
        raise FxTypeError(
            f"result is a {type(result).__name__}; pass an Svd or an Eig, such as "
            "fxsvd.Svd(u=u, sigma=s, v=vt.T)"
        )


def claimed_end(result: Svd | Eig, which: Which | None) -> Which | None:
    """The eigenvalues that `result` must hold: those asked for, or recorded, or the smallest."""
    if isinstance(result, Svd):
        if which is not None:
            raise FxValueError(f"which is {shown(which)}, but an Svd has no choice; leave it out")
        return None
    if which is None:
        recorded = result.origin.parameters if result.origin else {}
        which = cast(Which, recorded.get("which", "SA"))
    choice("which", which, get_args(Which))
    return which


def claim_of(
    A: object,
    result: Svd | Eig,
    which: Which | None = None,
    whole: bool = False,
    version: int = VERSIONS[-1],
) -> Claim:
    """What `result` says of `A`. `whole` and `version` are for a witness."""
    check_type(result)
    u, values, v = _parts(result)
    if values.ndim != 1:
        raise FxValueError(
            f"the result's values have shape {values.shape}; a witness is of one matrix, so take "
            "a stack one at a time"
        )
    end = claimed_end(result, which)
    return Claim(_matrix(A, result, whole, version), u, values, v, end)


def _matrix(A: object, result: Svd | Eig, whole: bool, version: int) -> Operator:
    """The matrix that `result` is about. Every check takes the caller's `A` through here.

    With `whole`, a streamed matrix must be loaded. Otherwise it is if its budget allows.
    """
    given = as_kept(A) if is_about_given(result, version) else as_operator(A)
    matrix = forms.with_exact_products(given)
    require_exact(matrix)
    _check_shapes(matrix.shape, *(part.shape for part in _parts(result)))
    # A composed operator is not tested for symmetry, since the bounds concern its symmetric part.
    if isinstance(result, Eig) and isinstance(matrix, StoredMatrix):
        matrix = forms.with_exact_products(symmetric_operator(given, slack_bits(A)))
    if isinstance(matrix, StreamedMatrix) and (whole or matrix.fits):
        return matrix.loaded("a witness")
    return matrix


def _parts(result: Svd | Eig) -> tuple[Ints, Ints, Ints]:
    """U, the values and V, in units."""
    if isinstance(result, Svd):
        return result.u.scaled, result.sigma.scaled, result.v.scaled
    return result.vectors.scaled, result.values.scaled, result.vectors.scaled


def _check_shapes(
    shape: tuple[int, int], u: tuple[int, ...], values: tuple[int, ...], v: tuple[int, ...]
) -> None:
    if (u, v) != ((shape[0], *values), (shape[1], *values)) or values[0] > min(shape):
        raise FxValueError(
            f"a result with {values[0]} values and vectors of shapes {u} and {v} cannot belong to "
            f"a {shape[0]}×{shape[1]} matrix; pass the matrix that it was computed from"
        )
