"""Matrices as the solvers see them: a shape and block products."""

from fxsvd.operators.algebra import OperatorAlgebra
from fxsvd.operators.base import Operator

# `A + B` makes a subclass of `Operator`, so the class gets its algebra after both are defined.
Operator._algebra = OperatorAlgebra()
