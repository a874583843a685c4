import doctest
import subprocess
import sys

import pytest

from fxsvd.api import eig_result, svd_result
from fxsvd.numbers import array, fx


@pytest.mark.parametrize(
    "module", [array, fx, svd_result, eig_result], ids=lambda module: module.__name__
)
def test_the_examples_run(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


def test_numpy_hands_over_when_only_fx_has_been_imported():
    code = "import numpy; from fxsvd import Fx; print(repr(numpy.arange(2) + Fx(0.5)))"
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True) == "FxArray([0.5, 1.5])\n"
    )
