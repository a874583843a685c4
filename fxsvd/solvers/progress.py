"""What an iterative solver reports after each iteration."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Progress:
    iteration: int
    converged: int
    """How many of the wanted vectors meet their tolerance."""
    wanted: int
    columns: int
    """The vectors that the solver now carries."""
    digest: Callable[[], str] = field(repr=False, compare=False)
    """Gives the SHA-256, in hex, of those vectors. A port compares it to find where it diverges."""


Watcher = Callable[[Progress], object] | None
