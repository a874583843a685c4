import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fxsvd.solvers.signs import FIRST, column_signs


@given(arrays(np.int64, (6, 3), elements=st.integers(-3, 3) | st.integers(-(2**62), 2**62)))
def test_sc1_follows_the_first_largest_entry(backend, block):
    leads = block[np.abs(block).argmax(axis=0), range(3)]
    assert column_signs(block).tolist() == np.where(leads < 0, -1, 1).tolist()


def test_first_passes_over_noise(backend):
    columns = np.array([[-256, 257, -9000], [256, -257, 9000], [3, -5, 5], [0, 0, 0]])
    assert column_signs(columns.T, FIRST).tolist() == [1, -1, -1, 1]
