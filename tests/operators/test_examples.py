import doctest
import importlib
import inspect

import pytest

import fxsvd

MODULES = [
    *(f"api.{name}" for name in ("svd", "top_svd", "eigh", "lobpcg")),
    "operators.base",
    "operators.constructors",
    "profiles.tru.functions",
    "solvers.progress",
]


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_run(name):
    failed, attempted = doctest.testmod(importlib.import_module(f"fxsvd.{name}"))
    assert attempted and not failed


def test_public_functions_are_typed_and_documented():
    public = [getattr(home, name) for home in (fxsvd, fxsvd.tru) for name in home.__all__]
    own = [f for f in public if inspect.isfunction(f) and f.__module__[6:] in MODULES]
    assert len(own) > 15
    for function in own:
        for heading in ("Parameters", "Returns", "Raises", "Examples"):
            assert f"{heading}\n" in function.__doc__, function.__name__
        assert object not in inspect.get_annotations(function).values(), function.__name__
