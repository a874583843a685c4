"""Truncated SVD and symmetric eigenproblems in fixed point, with the same bits on every machine."""

import importlib
from typing import TYPE_CHECKING

from fxsvd.errors import (
    ConvergenceError,
    ConvergenceWarning,
    FxDeviceError,
    FxError,
    FxFormatError,
    FxImportError,
    FxMemoryError,
    FxOverflowError,
    FxPrecisionError,
    FxTypeError,
    FxValueError,
    FxZeroDivisionError,
)

__version__ = "0.2.0"

# Each name is imported on first use, so that a process pays only for what it calls.
_HOMES = {
    "Fx": "numbers.fx",
    "FxArray": "numbers.array",
    "asarray": "numbers.array",
    "Operator": "operators.base",
    "diagonal": "operators.constructors",
    "operator": "operators.constructors",
    "sparse": "operators.constructors",
    "Progress": "solvers.progress",
    "Svd": "api.svd_result",
    "dense_svd": "api.svd",
    "pinv": "api.svd",
    "svd": "api.svd",
    "lstsq": "api.lstsq",
    "mean": "api.statistics",
    "norm": "api.statistics",
    "var": "api.statistics",
    "top_svd": "api.top_svd",
    "Eig": "api.eig_result",
    "eigh": "api.eigh",
    "eigsh": "api.eigsh",
    "lobpcg": "api.lobpcg",
    "Report": "verification.report",
    "ReadWarning": "files.options",
    "Witness": "api.witness",
    "WitnessReport": "verification.witness.verdict",
    "check_witness": "api.witness",
    "verify": "api.verify",
    "witness": "api.witness",
    "witness_relation": "api.witness",
    "read_matrix": "files.read",
    "load": "files.stored",
    "save": "files.stored",
}

if TYPE_CHECKING:
    from fxsvd import tru
    from fxsvd.api.eig_result import Eig
    from fxsvd.api.eigh import eigh
    from fxsvd.api.eigsh import eigsh
    from fxsvd.api.lobpcg import lobpcg
    from fxsvd.api.lstsq import lstsq
    from fxsvd.api.statistics import mean, norm, var
    from fxsvd.api.svd import dense_svd, pinv, svd
    from fxsvd.api.svd_result import Svd
    from fxsvd.api.top_svd import top_svd
    from fxsvd.api.verify import verify
    from fxsvd.api.witness import Witness, check_witness, witness, witness_relation
    from fxsvd.files.options import ReadWarning
    from fxsvd.files.read import read_matrix
    from fxsvd.files.stored import load, save
    from fxsvd.numbers.array import FxArray, asarray
    from fxsvd.numbers.fx import Fx
    from fxsvd.operators.base import Operator
    from fxsvd.operators.constructors import diagonal, operator, sparse
    from fxsvd.solvers.progress import Progress
    from fxsvd.verification.report import Report
    from fxsvd.verification.witness.verdict import WitnessReport
else:

    def __getattr__(name: str) -> object:
        if name == "tru":
            return importlib.import_module("fxsvd.tru")
        if name not in _HOMES:
            raise AttributeError(f"module 'fxsvd' has no attribute {name!r}")
        value = globals()[name] = getattr(importlib.import_module(f"fxsvd.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "ConvergenceError",
    "ConvergenceWarning",
    "Eig",
    "Fx",
    "FxArray",
    "FxDeviceError",
    "FxError",
    "FxFormatError",
    "FxImportError",
    "FxMemoryError",
    "FxOverflowError",
    "FxPrecisionError",
    "FxTypeError",
    "FxValueError",
    "FxZeroDivisionError",
    "Operator",
    "Progress",
    "ReadWarning",
    "Report",
    "Svd",
    "Witness",
    "WitnessReport",
    "asarray",
    "check_witness",
    "dense_svd",
    "diagonal",
    "eigh",
    "eigsh",
    "load",
    "lobpcg",
    "lstsq",
    "mean",
    "norm",
    "operator",
    "pinv",
    "read_matrix",
    "save",
    "sparse",
    "svd",
    "top_svd",
    "tru",
    "var",
    "verify",
    "witness",
    "witness_relation",
]
