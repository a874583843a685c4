"""Sharing out kernels that need floats to round to nearest, which a caller may have changed.

Flush-to-zero needs no such care: every float in these kernels is zero or far above the subnormals.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from fxsvd.exact.native.compiler import compile_kernel
from fxsvd.exact.native.floats import set_rounding
from fxsvd.exact.threads import map_ranges

Result = TypeVar("Result")

TOWARD_ZERO, NEAREST, UPWARD, DOWNWARD = range(4)
# A sum with 1 rounds three quarters of a last place. It is a variable so that Python cannot fold
# the sums below as it compiles them.
_part_of_a_place = 0.75 * 2.0**-52


def rounding_mode() -> int:
    """This thread's mode, found by trying it. x86 has two mode registers, which can differ."""
    rounds_up, rounds_down = 1.0 + _part_of_a_place > 1.0, -1.0 - _part_of_a_place < -1.0
    if rounds_up:
        return NEAREST if rounds_down else UPWARD
    return DOWNWARD if rounds_down else TOWARD_ZERO


@compile_kernel
def set_rounding_mode(mode: int) -> None:
    set_rounding(mode)


def rounding_to_nearest(task: Callable[..., Result], *arguments: object) -> Result:
    """Run `task` with this thread's mode set for it, and put the mode back afterwards."""
    if (mode := rounding_mode()) == NEAREST:
        return task(*arguments)
    set_rounding_mode(NEAREST)
    try:
        return task(*arguments)
    finally:
        set_rounding_mode(mode)


def map_rounding_to_nearest(
    task: Callable[[int, int], Result], count: int, cost: float, step: int
) -> list[Result]:
    """`map_ranges`, with each piece run by `rounding_to_nearest`."""
    return map_ranges(partial(rounding_to_nearest, task), count, cost, step)
