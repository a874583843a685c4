import pytest
from hypothesis import HealthCheck, settings

import benchmarks.cases
from benchmarks.cases import SHARED, MissingDataError

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(params=["native", "reference"])
def backend(request, monkeypatch):
    """Run the test once on each back end."""
    monkeypatch.setenv("FXSVD_BACKEND", request.param)
    return request.param


@pytest.fixture
def on_both(monkeypatch):
    """`on_both(job)` gives what `job()` returns on the native and on the reference back end."""

    def run(job):
        results = []
        for name in ("native", "reference"):
            with monkeypatch.context() as patch:
                patch.setenv("FXSVD_BACKEND", name)
                results.append(job())
        return results

    return run


@pytest.fixture(scope="session")
def shared():
    """The folder of public data beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the shared data folder is absent")
    return SHARED


@pytest.fixture(scope="session")
def cases():
    """The module of hard inputs, workloads and the accuracy contract."""
    return benchmarks.cases


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Skip a test that reads a public data file, where that file is absent."""
    try:
        return (yield)
    except MissingDataError as error:
        pytest.skip(str(error))
