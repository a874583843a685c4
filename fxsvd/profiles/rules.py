"""The steps of a call that each profile defines, in the order that they run."""

from abc import ABC, abstractmethod

import numpy as np

from fxsvd.errors import FxError
from fxsvd.exact.threads import map_threads
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.messages import position
from fxsvd.operators.base import Operator
from fxsvd.operators.callback import Callbacks
from fxsvd.operators.stack import Stack
from fxsvd.solvers.direct.svd import GridTriples
from fxsvd.solvers.driver import Solution, zero_triples
from fxsvd.solvers.memory import check_stack_result
from fxsvd.solvers.progress import Watcher


class Rules(ABC):
    """A profile's side of `svd` and `top_svd`. The arguments have been checked already."""

    @abstractmethod
    def matrix_from(self, A: object) -> Operator | Stack:
        """The caller's input as the matrix, or the stack, that this profile solves."""

    def prepare_callbacks(self, matrix: Callbacks) -> None:
        """Whatever must be learned of the caller's two functions before `solve` uses them."""
        return

    def matvec(self, matrix: FxArray, x: FxArray) -> FxArray:
        """The product that callbacks written for this profile use."""
        product: FxArray = matrix @ x
        return product

    @abstractmethod
    def solve(self, matrix: Operator, k: int, iters: int | None, watcher: Watcher) -> Solution:
        """The k leading triples. k may be 0, or past the shorter side."""

    def solve_together(self, stack: Stack, k: int) -> GridTriples | None:
        """What `solve` gives for each of a flattened stack, if one direct call can find it all."""
        return None

    def solve_stack(self, stack: Stack, k: int, iters: int | None) -> Solution:
        """Each matrix solved alone. It has converged if all have, in the most iterations of any."""
        *outer, m, n = stack.shape
        k, flat = min(k, m, n), stack.flattened()
        check_stack_result(len(flat), m, n, k)
        if len(flat) == 0 or k == 0:
            return Solution(zero_triples(m, n, k, *outer), True, 0)

        def solve_one(index: int) -> Solution:
            try:
                return self.solve(flat.matrix(index), k, iters, None)
            except FxError as error:
                raise type(error)(f"matrix {list(position(index, outer))}: {error}") from None

        converged, iterations = True, 0
        if (triples := self.solve_together(flat, k)) is None:
            found, flags, counts = zip(*map_threads(solve_one, range(len(flat))), strict=True)
            triples = GridTriples(*map(np.stack, zip(*found, strict=True)))
            converged, iterations = all(flags), max(counts)
        shaped = GridTriples(*(part.reshape(*outer, *part.shape[1:]) for part in triples))
        return Solution(shaped, converged, iterations)
