"""numba's compiler, less the work that kernels do not need. Each change here only saves time."""

import gc
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba.core import ir
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions, get_definition, guard
from numba.core.typed_passes import NativeLowering, NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes, IRProcessing

from fxsvd.exact.native.lowering import LowerLightly
from fxsvd.exact.native.stand_ins import STAND_INS

# Kernels check their own divisors, and numba's check would keep loops from being vectorized.
OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
# These passes serve closures, comprehensions and expressions on whole arrays. Kernels have loops.
_UNNEEDED = (InlineClosureLikes, NopythonRewrites)


class Pipeline(CompilerBase):  # type: ignore[misc]
    """What compiles a kernel, and each function that it calls."""

    def define_pipelines(self) -> list[Any]:
        self.state.typingctx = _remembering(self.state.typingctx)
        manager = DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.add_pass_after(_UseStandIns, IRProcessing)
        manager.passes = [
            (LowerLightly if step is NativeLowering else step, description)
            for step, description in manager.passes
            if step not in _UNNEEDED
        ]
        manager.finalize()
        return [manager]

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        # Most objects that compiling makes live to its end, so one collection after it will do.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


class _RememberingTypes:
    """numba's typing context, which would try every form of `+` afresh at each sum in each pass."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._signatures: dict[object, Any] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, given: Any, named: Any) -> Any:
        key = function, tuple(given), tuple(dict(named).items())
        if self._signatures.get(key) is None:
            self._signatures[key] = self._context.resolve_function_type(function, given, named)
        return self._signatures[key]


_remembering = cache(_RememberingTypes)


@register_pass(mutates_CFG=False, analysis_only=False)
class _UseStandIns(FunctionPass):  # type: ignore[misc]
    _name = "fxsvd_use_stand_ins"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        code = state.func_ir
        for block in code.blocks.values():
            for statement in block.find_insts(ir.Assign):
                named = _named(code, statement.value)
                for original, stand_in in STAND_INS:
                    if named is original:
                        statement.value = ir.Global(statement.target.name, stand_in, statement.loc)
        code._definitions = build_definitions(code.blocks)
        return True


def _named(code: Any, value: Any) -> object:
    """The global or the member of numpy that `value` is, if it is one."""
    if isinstance(value, ir.Global):
        return value.value
    if isinstance(value, ir.Expr) and value.op == "getattr":
        owner = guard(get_definition, code, value.value)
        if isinstance(owner, ir.Global) and owner.value is np:
            return getattr(np, value.attr, None)
    return None
