"""Sequential loops that are written once and run on both back ends.

A `@kernel` is plain Python over integers, arrays and the helpers of `scalar`. The native back end
compiles it for int64. The reference back end interprets it on Python integers, which cannot wrap,
so a test that holds the two together also shows that no int64 overflowed.
"""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from fxsvd.exact.backend import current_backend
from fxsvd.exact.settings import backend_name

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make `function` an entry point that runs on the current back end.

    It takes integers and C-contiguous arrays by position, writes into arrays that it is given, and
    returns nothing, an integer or a tuple of integers. It may call any plain function of the
    package that it names as a global; those are compiled with it. It may not call another kernel.

    It is written in loops, with no closure or comprehension. numba is slow to compile expressions
    on whole arrays, assignments to slices and all of numpy but `np.zeros` and `np.empty`.
    """

    forms: dict[str, Callable[..., Result]] = {}

    @wraps(function)
    def run(*arguments: Arguments.args, **_: Arguments.kwargs) -> Result:
        if (name := backend_name()) not in forms:
            forms[name] = current_backend().entry_point(function)
        return forms[name](*arguments)

    return run
