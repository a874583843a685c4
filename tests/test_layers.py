import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[1] / "fxsvd"
LAYERS = [
    "errors",
    "exact",
    "numbers",
    "operators",
    "solvers",
    "verification",
    "profiles",
    "api",
    "files",
    "golden",
    "cli",
]


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("fxsvd."):
            yield node.module.split(".")[1]


@pytest.mark.parametrize("layer", LAYERS[1:])
def test_imports_point_one_way(layer):
    allowed = set(LAYERS[: LAYERS.index(layer) + 1]) - (
        {"solvers"} if layer == "verification" else set()
    )
    paths = list((PACKAGE / layer).rglob("*.py"))
    assert paths
    assert [
        (path.name, name) for path in paths for name in imported_layers(path) if name not in allowed
    ] == []
