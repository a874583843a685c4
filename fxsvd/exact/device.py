"""What `FXSVD_DEVICE` names, and the array library that takes exact dense products there."""

import hashlib
import importlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from typing import Any

import numpy as np

from fxsvd.errors import FxDeviceError, FxImportError, FxValueError
from fxsvd.exact import reference
from fxsvd.exact.device_products import Device, DeviceMultiplier
from fxsvd.exact.factor import Factor
from fxsvd.exact.settings import CPU, device_name
from fxsvd.exact.types import Ints

# Array libraries on the processor, which run the code that a GPU runs.
STAND_INS = ("numpy", "array-api-strict")
# numba's simulator runs the CUDA kernels of panels, and numpy stands in for CuPy beside it.
SIMULATOR = "cuda-simulator"
# The vectors, depth and length of each test product. A library picks its routine by shape.
_TEST_SHAPES = ((1, 2, 1), (1, 256, 64), (4, 16, 4), (128, 512, 256))
_DISTINCT = 4


def current_device() -> Device | None:
    """The chosen device, tested, or None for the package's own kernels."""
    name = device_name()
    return None if name == CPU else open_device(name)


def panel_device() -> str | None:
    """The chosen device's name, if it runs CUDA kernels. An array library has no rounded terms."""
    name = device_name()
    if name == CPU or name in STAND_INS:
        return None
    if name != SIMULATOR and cuda_number(name) is None:
        raise _unknown(name)
    return name


def cuda_number(name: str) -> int | None:
    """Which GPU the name means, if it means one."""
    found = re.fullmatch(r"cuda(?::([0-9]{1,4}))?", name)
    return int(found[1] or 0) if found else None


def _unknown(name: str) -> FxValueError:
    choices = ", ".join((CPU, "cuda", "cuda:N", SIMULATOR, *STAND_INS))
    return FxValueError(f"the device is {name!r}; set FXSVD_DEVICE to {choices}")


@cache
def open_device(name: str) -> Device:
    if (number := cuda_number(name)) is not None:
        device = _cuda(name, number)
    elif name == SIMULATOR or name in STAND_INS:
        try:
            library = np if name == SIMULATOR else importlib.import_module(name.replace("-", "_"))
        except ImportError:
            raise FxImportError(f"the device {name} is missing; run: pip install {name}") from None
        device = Device(name, library, np.from_dlpack, nullcontext)
    else:
        raise _unknown(name)
    check_known_answers(device)
    return device


def _cuda(name: str, number: int) -> Device:
    try:
        cupy = importlib.import_module("cupy")
        # CuPy's own namespace lacks parts of the standard, such as `astype`, in some releases.
        library = importlib.import_module("array_api_compat.cupy")
    except ImportError as error:
        raise FxImportError(
            f"the device {name} needs CuPy ({error}); run: pip install 'fxsvd[gpu]'"
        ) from None
    try:
        count = cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise FxDeviceError(f"CUDA cannot start ({error}); set FXSVD_DEVICE to cpu") from None
    if number >= count:
        raise FxDeviceError(f"there is no {name}: CUDA finds {count} devices, numbered from 0")
    return Device(name, library, cupy.asnumpy, partial(_on_cuda, cupy, number))


@contextmanager
def _on_cuda(cupy: Any, number: int) -> Iterator[None]:
    """Work on one device. CuPy loads cuBLAS and NVRTC at their first use, which can fail here."""
    try:
        with cupy.cuda.Device(number):
            yield
    except (RuntimeError, ImportError, OSError, cupy.cuda.compiler.CompileException) as error:
        raise FxDeviceError(
            f"CUDA failed on device {number} ({error}); if one of its libraries is missing, run: "
            "pip install 'fxsvd[gpu]'; or set FXSVD_DEVICE to cpu"
        ) from error


def check_known_answers(device: Device) -> None:
    """Refuse a device that gets any of a few hard products wrong."""
    for count, depth, length in _TEST_SHAPES:
        for width in (25, 63):
            left = _hard_entries("left", (min(count, _DISTINCT), depth), width)
            right = _hard_entries("right", (min(length, _DISTINCT), depth), width).T
            known = reference.dense_product(Factor(left, width), Factor(right, width)).to_ints()
            # Repeated rows and columns make a large product whose answer is cheap to know.
            down, across = count // len(left), length // right.shape[1]
            multiplier = DeviceMultiplier(device, Factor.of(np.tile(right, across), width))
            found = multiplier.product(np.tile(left, (down, 1)), width).to_ints()
            if not np.array_equal(found, np.tile(known, (down, across))):
                raise FxDeviceError(
                    f"the device {device.name} failed its known-answer test: a {count}×{depth} by "
                    f"{depth}×{length} product of {width}-bit integers is wrong, so its float64 "
                    "products are not exact; turn off reduced precision, or set FXSVD_DEVICE to cpu"
                )


def _hard_entries(seed: str, shape: tuple[int, int], width: int) -> Ints:
    """Rows of random bits, after one whose limbs are so full that its sums use all 53 bits."""
    noise = hashlib.shake_256(seed.encode()).digest(8 * shape[0] * shape[1])
    entries: Ints = np.frombuffer(noise, "<i8").astype(np.int64).reshape(shape) >> 63 - width
    entries[0] = (1 << width) - 1 - (entries[0] & 7)
    return entries
