"""The steps of LOBPCG that a profile may vary, as `fx1` takes them."""

from fxsvd.exact.block import Block
from fxsvd.exact.logarithm import lg
from fxsvd.exact.types import Ints
from fxsvd.operators.base import Entries, Operator
from fxsvd.profiles.fx1.contract import allowed_in_value
from fxsvd.profiles.fx1.norm import norm_estimate
from fxsvd.solvers.direct.symmetric import grid_eigenpairs
from fxsvd.solvers.signs import SC1

POWER_STEPS = 24
# Ritz values are kept to this many bits below the norm.
VALUE_BITS = 60


class LobpcgRules:
    def for_products(self, matrix: Operator) -> Operator:
        """The same operator, in the form that multiplies blocks soonest."""
        return matrix

    def diagonal(self, entries: Entries) -> Ints:
        """What the Jacobi preconditioner inverts."""
        return entries.diagonal()

    def all_pairs(self, entries: Entries) -> tuple[Ints, Ints]:
        """The values and vectors that `eigh` gives."""
        stack = entries.dense_rows(0, entries.shape[0])[None]
        (values,), (vectors,) = grid_eigenpairs(stack, "qr", SC1)
        return values, vectors

    def norm(self, matrix: Operator, vector: Block) -> tuple[int, int]:
        """An estimate and its exponent. It raises if no right result could come of such a norm."""
        norm, exponent = norm_estimate(matrix, matrix, vector, POWER_STEPS, VALUE_BITS)
        matrix.check_cancellation(lg(norm, exponent))
        return norm, exponent

    def allowed(self, top: int) -> int:
        """The `lg` of the error that may be left in a value, given that of the norm."""
        return allowed_in_value(top)

    def growth(self, iteration: int, spread: int, norm: int, columns: int, n: int) -> int:
        """How many vectors the block gains. `spread` is from the last wanted value to its last."""
        return 0
