"""Sequential loops that are written once and run on both back ends.

A `@kernel` is plain Python over integers, arrays and the helpers of `scalar`. The native back end
compiles it for int64. The reference back end interprets it on Python integers, which cannot wrap,
so a test that holds the two together also shows that no int64 overflowed.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

from fxsvd.exact.backend import is_native

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make `function` an entry point that runs on the current back end.

    It takes integers and C-contiguous arrays by position, writes into arrays that it is given, and
    returns nothing, an integer or a tuple of integers. It may call any plain function of the
    package that it names as a global; those are compiled with it. It may not call another kernel.
    """

    @cache
    def compiled() -> Callable[..., Result]:
        from fxsvd.exact.native.compiler import compile_kernel

        return compile_kernel(function)

    @wraps(function)
    def run(*arguments: Arguments.args, **_: Arguments.kwargs) -> Result:
        return compiled()(*arguments) if is_native() else _interpret(function, arguments)

    return run


def _interpret(function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
    copies = [_unbounded(argument) for argument in arguments]
    result = function(*copies)
    for array, copy in zip(arguments, copies, strict=True):
        if isinstance(array, np.ndarray) and array.flags.writeable and (array != copy).any():
            array[...] = copy
    return result


def _unbounded(argument: Any) -> Any:
    if isinstance(argument, np.ndarray):
        return argument.astype(object)
    return int(argument) if isinstance(argument, np.integer) else argument
