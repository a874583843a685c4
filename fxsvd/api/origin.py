"""What a result records of the call that made it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Origin:
    """Enough to repeat a call. No digest of a result depends on it."""

    solver: str
    parameters: dict[str, int | str | None]
    input_digest: str | None = None
    """The digest of the matrix, where the solver took one."""
    scale: int = 0
    """The matrix was multiplied by 2^scale as it was read."""
