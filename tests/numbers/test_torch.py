"""Torch is no dependency, so these run only where it happens to be installed."""

import numpy as np
import pytest

import fxsvd

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "float8_e4m3fn"])
def test_parameters_convert_exactly(dtype):
    values = torch.linspace(-3, 5, 24).reshape(4, 6).to(getattr(torch, dtype))
    weight, exact = torch.nn.Parameter(values), np.array(values.tolist())
    assert (fxsvd.asarray(weight) == exact).all()
    assert (fxsvd.asarray([weight[0], weight[1]]) == exact[:2]).all()
    assert fxsvd.svd(weight.T, 2) == fxsvd.svd(exact.T, 2)
    assert (fxsvd.lstsq(weight, weight[:, 0]).x == fxsvd.lstsq(exact, exact[:, 0]).x).all()


def test_a_symmetric_parameter_has_eigenpairs():
    weight = torch.nn.Parameter(torch.tensor([[2, 1], [1, 2]], dtype=torch.bfloat16))
    assert fxsvd.eigh(weight).values.tolist() == [1, 3]


def test_a_sparse_tensor_is_refused():
    with pytest.raises(fxsvd.FxTypeError, match="to_dense"):
        fxsvd.asarray(torch.eye(2).to_sparse())
