import sys
from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fxsvd
from fxsvd.cli import main
from fxsvd.exact import device as devices
from fxsvd.exact import reference
from fxsvd.exact.device import STAND_INS, check_known_answers, open_device
from fxsvd.exact.device_products import Device, DeviceMultiplier, device_gram
from fxsvd.exact.factor import Factor
from fxsvd.numbers.field import LIMIT


def numpy_with(**changes):
    names = ("asarray", "astype", "float64", "int64", "matmul", "stack", "zeros")
    library = SimpleNamespace(**{name: getattr(np, name) for name in names} | changes)
    return Device("altered", library, np.asarray, nullcontext)


def entries(rng, shape, width, extreme):
    most = min(1 << width, LIMIT)
    if extreme:
        return rng.choice([most, most - 1, -most, -1], shape, p=[0.05, 0.85, 0.05, 0.05])
    return rng.integers(-most, most, shape, endpoint=True)


@pytest.mark.parametrize("name", STAND_INS)
@given(
    depth=st.sampled_from([1, 2, 3, 64, 65, 1024]),
    widths=st.tuples(st.integers(0, 63), st.integers(0, 63)),
    shift=st.integers(0, 40),
    flags=st.tuples(st.booleans(), st.booleans()),
)
def test_products_are_exact(name, depth, widths, shift, flags):
    rng, (transposed, extreme), shift = np.random.default_rng(depth), flags, min(shift, widths[1])
    vectors, matrix = (
        entries(rng, shape, width, extreme)
        for shape, width in zip([(2, depth), (depth, 3)], widths, strict=True)
    )
    factor = Factor.of(
        np.asfortranarray(matrix) if transposed else matrix, widths[1] - shift, shift
    )
    found = DeviceMultiplier(open_device(name), factor).product(vectors, widths[0])
    known = reference.dense_product(Factor(vectors, widths[0]), factor)
    assert (found.to_ints() == known.to_ints()).all()
    assert ((found.words[:-1] >> 52) == 0).all()
    gram = reference.dense_product(factor.T, factor, lower=True)
    assert (device_gram(open_device(name), factor).to_ints() == gram.to_ints()).all()


@pytest.mark.parametrize("name", STAND_INS)
@pytest.mark.parametrize("shape", [(320, 200), (1500, 90), (200, 320)])
def test_a_device_gives_the_same_digest(name, shape, monkeypatch):
    a = np.random.default_rng(0).standard_normal(shape) / np.arange(1, shape[1] + 1)
    expected = fxsvd.svd(a, 4, profile="fx1")
    monkeypatch.setenv("FXSVD_DEVICE", name)
    matrix = fxsvd.operator(fxsvd.asarray(a))
    assert isinstance(matrix.multiplier(25)[0], DeviceMultiplier)
    assert expected.iterations > 0
    assert fxsvd.svd(matrix, 4, profile="fx1").digest() == expected.digest()


def test_the_matrix_goes_to_the_device_once():
    sent = []
    device = numpy_with(asarray=lambda x: sent.append(x.shape) or x)
    multiplier = DeviceMultiplier(device, Factor(np.ones((30, 20), np.int64), 40))
    for _ in range(3):
        multiplier.product(np.ones((2, 30), np.int64), 51)
    assert sent == [(30, 20), (2, 30), (2, 30), (2, 30)]


def in_float32(a, b):
    return (a.astype(np.float32) @ b.astype(np.float32)).astype(np.float64)


@pytest.mark.parametrize(
    "matmul",
    [
        in_float32,
        lambda a, b: in_float32(a, b) if len(a) >= 64 else a @ b,
        lambda a, b: ((a @ b).view(np.int64) & ~1).view(np.float64),
    ],
    ids=["float32", "float32 when large", "one bit short"],
)
def test_an_inexact_device_is_refused(matmul, monkeypatch):
    check_known_answers(numpy_with())
    monkeypatch.setattr(devices, "_cuda", lambda *_: numpy_with(matmul=matmul))
    monkeypatch.setenv("FXSVD_DEVICE", "cuda:7")
    with pytest.raises(fxsvd.FxDeviceError, match="known-answer test"):
        fxsvd.operator(np.eye(3)) @ np.ones(3)


def test_cuda_is_reached_through_cupy(monkeypatch):
    chosen = []
    cuda = SimpleNamespace(
        runtime=SimpleNamespace(getDeviceCount=lambda: 2),
        Device=lambda number: nullcontext(chosen.append(number)),
        compiler=SimpleNamespace(CompileException=SyntaxError),
    )
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=cuda, asnumpy=np.asarray))
    monkeypatch.setitem(sys.modules, "array_api_compat.cupy", np)
    open_device.__wrapped__("cuda:1")
    assert set(chosen) == {1}
    with pytest.raises(fxsvd.FxDeviceError, match="finds 2 devices"):
        open_device.__wrapped__("cuda:2")
    for fault in (ImportError("libcublas.so.12"), RuntimeError("CUBLAS_STATUS"), SyntaxError()):
        library = numpy_with(matmul=Mock(side_effect=fault)).xp
        monkeypatch.setitem(sys.modules, "array_api_compat.cupy", library)
        with pytest.raises(fxsvd.FxDeviceError, match=f"CUDA failed on device 0 .{fault}"):
            open_device.__wrapped__("cuda")


def test_a_missing_extra_and_an_unknown_name(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(fxsvd.FxImportError, match=r"pip install 'fxsvd\[gpu\]'"):
        open_device.__wrapped__("cuda")
    with pytest.raises(fxsvd.FxValueError, match="FXSVD_DEVICE to cpu, cuda"):
        open_device("gpu")


def test_vectors_check_takes_a_device(monkeypatch, capsys):
    def run(name):
        with pytest.raises(SystemExit) as stop:
            main(["vectors", "check", "--only", "subspace/formed-gram", "--device", name])
        return stop.value.code, "".join(capsys.readouterr())

    code, text = run("array-api-strict")
    assert code == 0 and "array-api-strict passed" in text and "1 of 1 match" in text
    monkeypatch.setattr(devices, "_cuda", lambda *_: numpy_with(matmul=in_float32))
    code, text = run("cuda:7")
    assert code == 1 and "failed its known-answer test" in text
