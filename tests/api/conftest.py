import numpy as np
import pytest
import scipy.sparse as sp

import fxsvd
from fxsvd.profiles.fx1 import rules as routing


@pytest.fixture
def iterating(monkeypatch):
    """Send small matrices through the subspace iteration too."""
    monkeypatch.setattr(routing, "DIRECT_WORK", 0)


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
