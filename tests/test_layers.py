import ast
import re
from graphlib import CycleError, TopologicalSorter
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


def module_of(path):
    parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
    return ".".join(parts[:-1] if parts[-1] == "__init__" else parts)


def import_graph():
    """What each module imports, inside functions and under TYPE_CHECKING too."""
    paths = {module_of(path): path for path in PACKAGE.rglob("*.py")}
    graph = {module: set() for module in paths}
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                graph[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{module} has a relative import"
                inner = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[module] |= {name if name in paths else node.module for name in inner}
    return {module: imported & set(paths) for module, imported in graph.items()}


def test_no_import_goes_round_in_a_circle():
    graph = import_graph()
    assert "fxsvd.exact.native.backend" in graph["fxsvd.exact.backend"]  # inside a function
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


def test_only_the_back_end_reaches_compiled_code():
    users = {
        module
        for module, imported in import_graph().items()
        if any(name.startswith("fxsvd.exact.native") for name in imported)
    }
    outside = {module for module in users if not module.startswith("fxsvd.exact.native")}
    # The estimators' floats need the rounding mode set on either back end.
    assert outside == {"fxsvd.exact.backend", "fxsvd.profiles.tru.tiles", "fxsvd.api.samples"}


def test_solvers_do_not_know_where_data_lives():
    storage = re.compile(r"\.workers\b|operators\.cluster|operators\.streamed|isinstance\(.*Matrix")
    paths = [path for name in ("solvers", "profiles") for path in (PACKAGE / name).rglob("*.py")]
    assert [path.name for path in paths if storage.search(path.read_text("utf-8"))] == []
