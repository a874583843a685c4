"""All eigenpairs of a dense symmetric matrix."""

import math
from typing import Any, Literal, cast

import numpy as np

from fxsvd.api.checks import choice, eigen_profile_named
from fxsvd.api.eig_result import Eig
from fxsvd.api.mirroring import SLACK_BITS, symmetric_dense
from fxsvd.api.origin import Origin, input_digest
from fxsvd.api.symmetry import slack_bits, symmetric_operator
from fxsvd.errors import FxValueError
from fxsvd.exact.block import FULL, identity
from fxsvd.exact.settings import interpret_if_sooner, with_settings
from fxsvd.exact.types import Ints
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.field import ONE
from fxsvd.numbers.sparse_operand import is_sparse
from fxsvd.operators.base import Operator, unsupported
from fxsvd.operators.build import (
    as_operator,
    dense_input,
    dense_or_stack,
    kept_as_given,
)
from fxsvd.operators.grid import log_norms
from fxsvd.operators.kept.stack import KeptStack, keep_each
from fxsvd.operators.stack import Stack
from fxsvd.operators.types import MatrixLike
from fxsvd.profiles.fx2.eigen.whole import kept_eigenpairs
from fxsvd.profiles.registry import DEFAULT_PROFILE, ProfileName
from fxsvd.solvers.direct.symmetric import METHODS, check_order, grid_eigenpairs
from fxsvd.solvers.signs import SIGN_RULES

EigenMethod = Literal["qr", "jacobi", "jacobi-pivot"]
SignRule = Literal["sc1", "first"]

# Jacobi's method takes about this many times the multiplications of QR.
JACOBI_WORK = 4


@with_settings
def eigh(
    A: MatrixLike,
    *,
    method: EigenMethod = "qr",
    sign: SignRule = "sc1",
    profile: ProfileName = DEFAULT_PROFILE,
) -> Eig:
    """All the eigenvalues and eigenvectors of a symmetric matrix, or of each in a stack.

    Parameters
    ----------
    A : array-like, sparse matrix or Operator
        An n×n matrix, or a dense stack of shape (…, n, n), that is symmetric up to float rounding.
    method : {"qr", "jacobi", "jacobi-pivot"}
        "qr" is the fastest. All meet the same bounds, and each has its own bits.
    sign : {"sc1", "first"}
        Which entry of each vector is made positive: the first largest, or the first above 2^-24.
    profile : {"fx2", "fx1"}
        "fx2" solves `A` as given. "fx1" rounds it to the grid first, as release 0.1.0 did.

    Returns
    -------
    Eig
        The pairs, ascending. It unpacks as ``w, v``.

    Raises
    ------
    FxValueError
        If `A` is not square or not symmetric, or its order is over 4096, or 2048 for Jacobi.
    FxOverflowError
        If an eigenvalue, or under "fx1" an entry, is outside the range of about ±2^31.
    FxPrecisionError
        If the grid would cost `A` over 1% of its norm.

    Examples
    --------
    >>> import fxsvd
    >>> w, v = fxsvd.eigh([[6, 2], [2, 3]])
    >>> w.to_float()
    array([2., 7.])
    """
    choice("method", method, tuple(METHODS))
    choice("sign", sign, tuple(SIGN_RULES))
    solve = _as_given if eigen_profile_named(profile).as_given else _on_grid
    if isinstance(A, np.ndarray | FxArray | Operator) or is_sparse(A):
        _check_shape(cast(Any, A).shape, method)  # before a huge matrix is converted
    given, values, vectors = solve(A, method, SIGN_RULES[sign])
    return Eig(
        values=FxArray.adopt(values),
        vectors=FxArray.adopt(vectors),
        converged=True,
        profile=profile,
        origin=Origin("eigh", {"method": method, "sign": sign}, input_digest(given)),
    )


def _as_given(A: object, method: str, sign_rule: int) -> tuple[Operator | Stack, Ints, Ints]:
    """The kept input, and the values and vectors of its symmetric form."""
    given = kept_as_given(A)
    _check_shape(given.shape, method)
    _choose_backend(given.shape, method)
    if isinstance(given, Stack):
        assert isinstance(given, KeptStack)
        ints, exponents = given.scaled, given.exponents.reshape(given.shape[:-2])
    elif given.on_cluster:
        raise unsupported("an eigensolver")
    elif given.entries is not None:
        ints, exponents = (
            given.entries.dense_rows(0, given.shape[0]),
            np.array(given.entries.exponent),
        )
    else:
        return given, *kept_eigenpairs(*_laid_out(given), method, sign_rule, given.noise)
    ints = symmetric_dense(ints, slack_bits(A), exponents)
    return given, *kept_eigenpairs(ints, exponents, method, sign_rule)


def _laid_out(composed: Operator) -> tuple[Ints, Ints]:
    """The kept integers and exponent of the symmetric part of an operator that passes the probe.

    Its roundings are relative to its noise, so its entries are not judged pair by pair.
    """
    image = symmetric_operator(composed, SLACK_BITS).applied(
        identity(composed.shape[0], FULL), FULL
    )
    composed.check_cancellation(max(log_norms(image)))
    ints, exponent = image.aligned()
    return keep_each(ints + ints.T, exponent - 1)


def _on_grid(A: object, method: str, sign_rule: int) -> tuple[Operator | Stack, Ints, Ints]:
    """The input rounded to the grid, and the values and vectors of its symmetric form."""
    if isinstance(A, Operator) or is_sparse(A):
        matrix = as_operator(A)
        scaled = matrix.on_grid(ONE * np.eye(matrix.shape[0], dtype=np.int64))
    else:
        scaled = dense_input("A", A)
    _check_shape(scaled.shape, method)
    _choose_backend(scaled.shape, method)
    matrices = symmetric_dense(scaled, slack_bits(A)).reshape(-1, *scaled.shape[-2:])
    values, vectors = grid_eigenpairs(matrices, method, sign_rule)
    return dense_or_stack(scaled), values.reshape(scaled.shape[:-1]), vectors.reshape(scaled.shape)


def _choose_backend(shape: tuple[int, ...], method: str) -> None:
    interpret_if_sooner(math.prod(shape) * shape[-1] * (1 if method == "qr" else JACOBI_WORK))


def _check_shape(shape: tuple[int, ...], method: str) -> None:
    if len(shape) < 2 or shape[-1] != shape[-2] or shape[-1] == 0:
        raise FxValueError(
            f"A has shape {shape}; eigh needs a square matrix that is not empty, or a stack of them"
        )
    check_order(shape[-1], method)
