import numpy as np
import pytest
import scipy.sparse as sp

import fxsvd


@pytest.fixture
def iterating(monkeypatch):
    """Send small matrices through each profile's iteration too."""
    for name in ("fx1", "fx2"):
        monkeypatch.setattr(f"fxsvd.profiles.{name}.rules.DIRECT_WORK", 0)


@pytest.fixture(params=["fx2", "fx1"])
def profile(request):
    """Run the test under each profile that promises the accuracy contract."""
    return request.param


@pytest.fixture(scope="session")
def shortfalls(cases):
    """The clauses of the accuracy contract that a result for a float matrix breaks."""

    def check(a, result, as_given=False):
        dense = a.toarray() if sp.issparse(a) else a
        found = result.u.to_float(), result.sigma.to_float(), result.v.to_float()
        broken = cases.shortfalls(dense, len(found[1]), found, as_given=as_given)
        return broken + ([] if result.converged else ["converged"])

    return check


@pytest.fixture(scope="session")
def on_grid():
    return lambda a: fxsvd.asarray(np.asarray(a)).to_float()
