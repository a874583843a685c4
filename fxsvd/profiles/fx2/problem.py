"""What a search needs to know of its problem, be it singular triples or eigenpairs.

Either way it looks for the largest eigenvalues θ of a symmetric G that has none below zero, and
ranks them as σ = √θ.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

from fxsvd.exact.panel_interface import Floats
from fxsvd.exact.types import BigInts, Ints
from fxsvd.operators.base import Operator
from fxsvd.profiles.fx2.filter import Polynomial
from fxsvd.profiles.fx2.lanczos import Run, Symmetric
from fxsvd.profiles.fx2.locked import Locked
from fxsvd.profiles.fx2.projected import Ritz
from fxsvd.profiles.fx2.schedule import Work
from fxsvd.profiles.fx2.tolerance import Contract
from fxsvd.solvers.memory import BlockNeed, check_need

# The projected matrix is held, and so are a copy that is reduced and its reflections.
PROJECTED_COPIES = 3


class Plan(NamedTuple):
    """How a run takes its products."""

    deflated: bool = False
    fine: bool = False
    polynomial: Polynomial | None = None
    hunting: bool = False
    """Whether it looks only for more copies of a value."""
    whole: bool = False
    """Whether it goes on until its basis spans the space."""
    narrow: bool = False
    """Whether its panels have only NARROW_LANES vectors."""


class Problem(ABC):
    matrix: Operator
    contract: Contract
    locked: Locked
    work: Work
    can_deflate: bool
    filters_early: bool
    """Whether a filter repays starting again before a restart. G = MᵀM is of degree 2 already."""
    first_plan = Plan()

    @property
    def lift(self) -> int:
        """An unfiltered run's operator is G less this multiple of the identity."""
        return 0

    @property
    def bases(self) -> list[Floats]:
        """Every basis that has a vector at each locked place."""
        return [self.locked.vectors]

    @abstractmethod
    def operator(self, plan: Plan) -> Symmetric: ...

    def check_room_to_span(self, dimension: int) -> None:
        """Raise if a basis of the whole space does not fit the memory, or the matrix's budget."""
        cells = dimension * (self.locked.n + PROJECTED_COPIES * dimension)
        need = BlockNeed(-(-cells // sum(self.matrix.shape)), cells, dimension)
        check_need(self.matrix, need, self.contract.k)

    def observe(self, run: Run, ritz: Ritz) -> None:
        """Learn what an unfiltered run shows of the spectrum, before its pairs are judged."""
        return

    @abstractmethod
    def lock(self, vectors: Floats, squares: list[int], residuals: list[int], plan: Plan) -> bool:
        """Add a run's Ritz vectors to `locked`, with their σ. Returns False if it refuses them."""

    @abstractmethod
    def projection(self, vectors: Ints) -> BigInts:
        """XᵀGX from fine products, in the unit's square, for the unit vectors in these rows."""
