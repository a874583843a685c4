"""Torch tensors as numpy arrays with the same values. Torch is never imported."""

import sys
from typing import Any

from numpy.typing import NDArray

from fxsvd.errors import FxTypeError


def is_tensor(x: object) -> bool:
    """Whether `x` is a torch tensor or parameter. No such thing exists until torch is imported."""
    return isinstance(x, getattr(sys.modules.get("torch"), "Tensor", ()))


def tensor_values(tensor: Any) -> NDArray[Any]:
    """The values of a dense tensor on any device, without its gradient."""
    torch = sys.modules["torch"]
    if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_meta:
        raise FxTypeError(
            "a sparse, quantized or meta tensor holds no plain values; call .to_dense() or "
            ".dequantize(), or give its entries to fxsvd.sparse"
        )
    tensor = tensor.detach()
    # numpy has no bfloat16 and no 8-bit floats. Each of their values is a float32 too.
    if tensor.is_floating_point() and tensor.itemsize < 4 and tensor.dtype != torch.float16:
        tensor = tensor.cpu().float()
    values: NDArray[Any] = tensor.numpy(force=True)
    return values
