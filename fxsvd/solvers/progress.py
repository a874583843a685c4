"""What an iterative solver reports after each iteration."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Progress:
    """What a solver passes to its `progress` function after each iteration.

    Examples
    --------
    >>> import fxsvd
    >>> steps = []
    >>> result = fxsvd.lobpcg(fxsvd.diagonal(range(1, 101)), 2, progress=steps.append)
    >>> steps[-1].iteration == result.iterations, steps[-1].converged, steps[-1].wanted
    (True, 2, 2)
    """

    iteration: int
    """Counted from 1. `fx2` reports at each test of convergence, so its numbers repeat and skip."""
    converged: int
    """How many of the wanted vectors meet their tolerance."""
    wanted: int
    columns: int
    """The vectors that the solver now carries."""
    digest: Callable[[], str] = field(repr=False, compare=False)
    """Gives the SHA-256, in hex, of those vectors. A port compares it to find where it diverges."""


Watcher = Callable[[Progress], object] | None
