"""What the package knows of a profile without loading its rules."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fxsvd.profiles.rules import Rules


@dataclass(frozen=True, kw_only=True)
class Profile:
    """A name for every bit of a result. Nothing else in the package compares such names."""

    name: str
    """What callers pass, what results record, and its folder in `vectors/`."""
    summary: str
    """For the command's help. It follows the name in a sentence."""
    fixed_iterations: bool
    """Whether it runs exactly `iters` iterations, and so needs them, in place of converging."""
    runs_on_cluster: bool
    accurate: bool
    """Whether it meets the accuracy contract. If so, the float oracle checks its new vectors."""
    as_given: bool = False
    """Whether it solves the matrix as given, kept to 2^-51, in place of that matrix on the grid."""
    load_rules: Callable[[], "Rules"]
    """The rules bring in the whole engine, which the command's help must not wait for."""

    @cached_property
    def rules(self) -> "Rules":
        return self.load_rules()
