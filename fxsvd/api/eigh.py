"""All eigenpairs of a dense symmetric matrix."""

import math

import numpy as np

from fxsvd.api.checks import choice
from fxsvd.api.eig_result import Eig
from fxsvd.api.origin import Origin, input_digest
from fxsvd.api.symmetry import slack_bits, symmetric_dense
from fxsvd.errors import FxValueError
from fxsvd.exact.settings import interpret_if_sooner, with_settings
from fxsvd.exact.types import Ints
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.field import ONE
from fxsvd.numbers.sparse_operand import is_sparse
from fxsvd.operators.base import Operator
from fxsvd.operators.build import as_operator, dense_input, dense_or_stack
from fxsvd.profiles.registry import FX1
from fxsvd.solvers.direct.symmetric import METHODS, check_order, grid_eigenpairs
from fxsvd.solvers.signs import SIGN_RULES


@with_settings
def eigh(A: object, *, method: str = "qr", sign: str = "sc1") -> Eig:
    """The eigenvalues, ascending, and eigenvectors of a symmetric matrix or a stack (…, n, n).

    `method` is "qr", the fastest, or "jacobi" or "jacobi-pivot". Each has its own bits.
    `sign` makes positive each vector's first largest entry ("sc1") or its first entry above
    2^-24 ("first").

    A matrix is refused if it is not symmetric up to float rounding, if the grid would cost it
    over 1% of its norm, if its order is over 4096 (2048 for Jacobi), or if an eigenvalue is out
    of range.
    """
    choice("method", method, tuple(METHODS))
    choice("sign", sign, tuple(SIGN_RULES))
    scaled = _entries(A, method)
    *stack, order, _ = scaled.shape
    interpret_if_sooner(scaled.size * order * (1 if method == "qr" else 4))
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
