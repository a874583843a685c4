"""The native back end, and the one place that imports its kernels for the rest of the package.

Importing numba takes longer than a small job does, so each group is imported on first use.
"""

from collections.abc import Callable
from functools import cached_property

from fxsvd.exact.interface import (
    BlockPrimitives,
    ElementwiseKernels,
    ExactProducts,
    Group,
    LanePrimitives,
    Result,
)
from fxsvd.exact.panel_interface import PanelAlgebra, PanelProducts


class NativeBackend:
    """Compiled kernels on machine integers. `Backend` describes its members."""

    @cached_property
    def blocks(self) -> BlockPrimitives:
        from fxsvd.exact.native import blocks

        return blocks

    @cached_property
    def products(self) -> ExactProducts:
        from fxsvd.exact.native import multipliers

        return multipliers

    @cached_property
    def panel_products(self) -> PanelProducts:
        from fxsvd.exact.native import panel_products

        return panel_products

    @cached_property
    def panel_algebra(self) -> PanelAlgebra:
        from fxsvd.exact.native import panel_algebra

        return panel_algebra

    @cached_property
    def lanes(self) -> LanePrimitives:
        from fxsvd.exact.native import lanes

        return lanes

    @cached_property
    def elementwise(self) -> ElementwiseKernels:
        from fxsvd.exact.native import elementwise

        return elementwise

    def entry_point(self, function: Callable[..., Result]) -> Callable[..., Result]:
        from fxsvd.exact.native.compiler import compile_kernel

        return compile_kernel(function)

    def choose(self, reference: Group, load_native: Callable[[], Group]) -> Group:
        return load_native()
