"""The shared workloads and public data, which live beside the checkout."""

import importlib
import sys
from pathlib import Path
from typing import Any

SHARED = Path(__file__).resolve().parents[2] / "shared"


def shared_cases() -> Any:
    """The module of workloads, or None where the folder is absent."""
    if not (SHARED / "cases.py").is_file():
        return None
    sys.path.append(str(SHARED))
    return importlib.import_module("cases")
