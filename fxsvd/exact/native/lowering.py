"""Writing fewer LLVM instructions for a kernel's commonest statements.

LLVM would delete most of the surplus. But each instruction is first made as a Python object, then
printed and parsed, and that is much of the time that compiling takes.
"""

from functools import cache, cached_property
from typing import Any

from numba import types
from numba.core import cgutils, ir
from numba.core.compiler_machinery import register_pass
from numba.core.datamodel import default_manager
from numba.core.ir_utils import build_definitions
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering
from numba.np.arrayobj import load_item, store_item


@cache
def _holds_array(kind: Any) -> bool:
    return bool(default_manager[kind].contains_nrt_meminfo())


class _LightLower(Lower):  # type: ignore[misc]
    # numba takes every value apart, even an int, in search of arrays whose references it counts.

    def incref(self, kind: Any, value: Any) -> None:
        if _holds_array(kind):
            super().incref(kind, value)

    def decref(self, kind: Any, value: Any) -> None:
        if _holds_array(kind):
            super().decref(kind, value)

    def delvar(self, name: str) -> None:
        if _holds_array(self.typeof(name)) and name not in self._borrowed:
            super().delvar(name)

    # A caller holds its arguments until the call ends, so the callee need not count them too.

    def lower_assign(self, kind: Any, statement: Any) -> Any:
        if statement.target.name in self._borrowed:
            return self.fnargs[statement.value.index]
        return super().lower_assign(kind, statement)

    @cached_property
    def _borrowed(self) -> set[str]:
        """The arrays that are arguments, under names that never take another value."""
        return {
            name
            for name, (value, *others) in build_definitions(self.blocks).items()
            if isinstance(value, ir.Arg)
            and not others
            and isinstance(self.typeof(name), types.Array)
            and self.typeof(name) == self.fndesc.argtypes[value.index]
        }

    # To reach one entry, numba copies the array's description to the stack and reads it back.

    def lower_getitem(
        self, kind: Any, expression: Any, array: Any, index: Any, signature: Any
    ) -> Any:
        if not self._picks_entry(array, index):
            return super().lower_getitem(kind, expression, array, index, signature)
        array_kind = self.typeof(array.name)
        entry = load_item(self.context, self.builder, array_kind, self._pointer(array, index))
        return self.context.cast(self.builder, entry, array_kind.dtype, kind)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        if not self._picks_entry(array, index):
            return super().lower_setitem(array, index, value, signature)
        array_kind = self.typeof(array.name)
        entry = self._cast_var(value, array_kind.dtype)
        return store_item(
            self.context, self.builder, array_kind, entry, self._pointer(array, index)
        )

    def _picks_entry(self, array: Any, index: Any) -> bool:
        """Whether `index` is an int64 for each axis of an array, and needs no check of bounds."""
        kind, index_kind = self.typeof(array.name), self.typeof(index.name)
        axes = index_kind if isinstance(index_kind, types.BaseTuple) else [index_kind]
        return (
            isinstance(kind, types.Array)
            and isinstance(kind.dtype, types.Number)
            and [types.unliteral(axis) for axis in axes] == [types.intp] * kind.ndim
            and not self.context.enable_boundscheck
        )

    def _pointer(self, array: Any, index: Any) -> Any:
        builder, kind, indices = self.builder, self.typeof(array.name), self.loadvar(index.name)
        model, described = default_manager[kind], self.loadvar(array.name)
        data, shape, strides = (
            model.get(builder, described, f) for f in ("data", "shape", "strides")
        )
        is_tuple = isinstance(self.typeof(index.name), types.BaseTuple)
        return cgutils.get_item_pointer2(
            self.context,
            builder,
            data,
            cgutils.unpack_tuple(builder, shape),
            cgutils.unpack_tuple(builder, strides),
            kind.layout,
            cgutils.unpack_tuple(builder, indices, kind.ndim) if is_tuple else [indices],
            wraparound=True,
        )


@register_pass(mutates_CFG=True, analysis_only=False)
class LowerLightly(NativeLowering):  # type: ignore[misc]
    """What takes the place of numba's pass from its own IR to LLVM's."""

    _name = "fxsvd_lower_lightly"
    lowering_class = _LightLower
