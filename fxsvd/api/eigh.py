"""All eigenpairs of a dense symmetric matrix."""

import math
from typing import Literal

import numpy as np

from fxsvd.api.checks import choice
from fxsvd.api.eig_result import Eig
from fxsvd.api.mirroring import symmetric_dense
from fxsvd.api.origin import Origin, input_digest
from fxsvd.api.symmetry import slack_bits
from fxsvd.errors import FxValueError
from fxsvd.exact.settings import interpret_if_sooner, with_settings
from fxsvd.exact.types import Ints
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.field import ONE
from fxsvd.numbers.sparse_operand import is_sparse
from fxsvd.operators.base import Operator
from fxsvd.operators.build import as_operator, dense_input, dense_or_stack
from fxsvd.operators.types import MatrixLike
from fxsvd.profiles.registry import FX1
from fxsvd.solvers.direct.symmetric import METHODS, check_order, grid_eigenpairs
from fxsvd.solvers.signs import SIGN_RULES

EigenMethod = Literal["qr", "jacobi", "jacobi-pivot"]
SignRule = Literal["sc1", "first"]

# Jacobi's method takes about this many times the multiplications of QR.
JACOBI_WORK = 4


@with_settings
def eigh(A: MatrixLike, *, method: EigenMethod = "qr", sign: SignRule = "sc1") -> Eig:
    """All the eigenvalues and eigenvectors of a symmetric matrix, or of each in a stack.

    Parameters
    ----------
    A : array-like, sparse matrix or Operator
        An n×n matrix, or a dense stack of shape (…, n, n), that is symmetric up to float rounding.
    method : {"qr", "jacobi", "jacobi-pivot"}
        "qr" is the fastest. All meet the same bounds, and each has its own bits.
    sign : {"sc1", "first"}
        Which entry of each vector is made positive: the first largest, or the first above 2^-24.

    Returns
    -------
    Eig
        The pairs, ascending. It unpacks as ``w, v``.

    Raises
    ------
    FxValueError
        If `A` is not square or not symmetric, or its order is over 4096, or 2048 for Jacobi.
    FxOverflowError
        If an entry or an eigenvalue is outside the range of about ±2^31.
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
    scaled = _entries(A, method)
    *stack, order, _ = scaled.shape
    interpret_if_sooner(scaled.size * order * (1 if method == "qr" else JACOBI_WORK))
    matrices = symmetric_dense(scaled, slack_bits(A)).reshape(math.prod(stack), order, order)
    values, vectors = grid_eigenpairs(matrices, method, SIGN_RULES[sign])
    return Eig(
        values=FxArray.adopt(values.reshape(*stack, order)),
        vectors=FxArray.adopt(vectors.reshape(scaled.shape)),
        converged=True,
        profile=FX1.name,
        origin=Origin(
            "eigh", {"method": method, "sign": sign}, input_digest(dense_or_stack(scaled))
        ),
    )


def _entries(A: object, method: str) -> Ints:
    """The scaled integers of `A`, laid out in full once its order is known to be allowed."""
    if isinstance(A, Operator) or is_sparse(A):
        matrix = as_operator(A)
        _check_shape(matrix.shape, method)
        return matrix.on_grid(ONE * np.eye(matrix.shape[0], dtype=np.int64))
    if isinstance(A, np.ndarray | FxArray):
        _check_shape(A.shape, method)  # before a huge array is converted
    scaled = dense_input("A", A)
    _check_shape(scaled.shape, method)
    return scaled


def _check_shape(shape: tuple[int, ...], method: str) -> None:
    if len(shape) < 2 or shape[-1] != shape[-2] or shape[-1] == 0:
        raise FxValueError(
            f"A has shape {shape}; eigh needs a square matrix that is not empty, or a stack of them"
        )
    check_order(shape[-1], method)
