"""Compiling the plain functions that kernels call, each once and no further than LLVM's IR.

Left to itself, numba optimizes each such function and makes machine code of it, and does both again
inside every caller, all the way up. It also starts afresh for each combination of a caller's
options. Only a kernel's machine code ever runs, so here that is the only one made.
"""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, fold_arguments, infer_global
from numba.extending import lower_builtin

from fxsvd.exact.native.pipeline import OPTIONS, Pipeline


def define_callee(function: Callable[..., Any], form: Callable[..., Any]) -> None:
    """Make compiled code run `form` where it calls `function`."""
    parameters = inspect.signature(form)

    class Call(AbstractTemplate):  # type: ignore[misc]
        def generic(self, given: Any, named: Any) -> Any:
            kinds = fold_arguments(
                parameters,
                given,
                named,
                lambda _, __, kind: types.unliteral(kind),
                lambda _, __, default: types.Omitted(default),
                None,
            )
            return _compiled(form, kinds).signature.replace(pysig=parameters)

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        compiled = _compiled(form, signature.args)
        context.add_linking_libs([compiled.library])
        return context.call_internal(builder, compiled.fndesc, signature, values)

    infer_global(function)(Call)
    lower_builtin(function, types.VarArg(types.Any))(call)


@cache
def _compiled(form: Callable[..., Any], kinds: tuple[Any, ...]) -> Any:
    flags = compiler.Flags()
    options = OPTIONS | {"nopython": True, "no_cpython_wrapper": True}
    cpu_target.options.parse_as_flags(flags, options)
    flags.no_compile = True
    target = cpu_target.target_context
    library = _LinkedOnly(target.codegen(), form.__qualname__)
    return compiler.compile_extra(
        cpu_target.typing_context, target, form, kinds, None, flags, {}, library, Pipeline
    )


class _LinkedOnly(JITCodeLibrary):  # type: ignore[misc]
    """A function's IR with that of its callees, which is only ever linked into a kernel."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
