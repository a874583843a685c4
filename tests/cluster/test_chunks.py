"""Dask arrays on the local schedulers, and the rules for input whatever the chunks."""

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.sparse

import fxsvd
from fxsvd.errors import FxError, FxTypeError, FxValueError
from fxsvd.operators.build import as_operator
from fxsvd.operators.cluster.given import GivenChunks
from fxsvd.operators.cluster.workers import Workers

CUTS = [((), ()), ((1, 70, 70, 133), (9, 100)), ((64, 128), ())]
KINDS = [np.asarray, scipy.sparse.csr_array]


def sample(dtype=float):
    rng = np.random.default_rng(0)
    return (rng.normal(0, 9, (200, 150)) * (rng.random((200, 150)) < 0.2)).astype(dtype)


def one_chunk(chunk, shape=None):
    return da.from_delayed(dask.delayed(chunk), shape or chunk.shape, float)


def outcome(convert):
    try:
        return convert().digest()
    except FxError as error:
        return type(error), str(error)


def outcomes(given):
    """Of the kept form, and of the form on the grid."""
    return outcome(given), outcome(lambda: as_operator(given()))


def compared(array, whole):
    """The `outcomes` of a dask array on three workers, which must be those of the whole."""
    expected = outcomes(lambda: fxsvd.operator(whole))
    assert outcomes(lambda: GivenChunks(Workers(3), array)) == expected
    return expected


@pytest.mark.parametrize("scheduler", ["sync", "threads"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("profile", ["fx1", "fx2"])
def test_a_local_scheduler_gives_the_digest(chunked, scheduler, kind, profile):
    with dask.config.set(scheduler=scheduler):
        found = fxsvd.svd(chunked(kind(sample()), (5, 77), (140,)), 4, profile=profile)
    assert found.digest() == fxsvd.svd(sample(), 4, profile=profile).digest()


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16, bool])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("cuts", CUTS)
def test_the_matrix_does_not_depend_on_the_chunks(chunked, dtype, kind, cuts):
    a = sample(dtype)
    assert all(isinstance(digest, str) for digest in compared(chunked(kind(a), *cuts), a))


def test_dense_and_sparse_chunks_may_mix():
    a = sample()
    mixed = da.concatenate([one_chunk(a[:128]), one_chunk(scipy.sparse.coo_matrix(a[128:]))])
    assert all(isinstance(digest, str) for digest in compared(mixed, a))


def spoiled(scale=1.0, **entries):
    a = sample() * scale
    for name, value in entries.items():
        a[{"early": (3, 4), "late": (150, 120)}[name]] = value
    return a


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("cuts", CUTS)
@pytest.mark.parametrize(
    "a, refused",
    [
        (spoiled(late=np.nan), True),
        (spoiled(late=-np.inf), True),
        (spoiled(early=1e10, late=1e15), True),
        (spoiled(1e-10), True),
        (spoiled(1e-30), True),
        (spoiled(1e-9), False),
        (spoiled(1e-10, late=1.0), False),
        (spoiled(0.0), False),
    ],
)
def test_input_is_judged_as_a_whole(chunked, kind, cuts, a, refused):
    _, on_grid = compared(chunked(kind(a), *cuts), kind(a))
    assert isinstance(on_grid, tuple) == refused


@pytest.mark.parametrize("values", [[1e12, 0.25, -1e12], [2.0**-33] * 3, [2.0**-34, 0, 2.0**-34]])
def test_duplicates_are_summed_before_they_are_rounded(values):
    a = scipy.sparse.coo_array((values, ([1, 0, 1], [2, 0, 2])), (3, 3))
    both = (outcomes(lambda x=x: fxsvd.operator(x)) for x in (one_chunk(a), a))
    for found, expected in zip(*both, strict=True):
        assert found[0] == expected[0] if isinstance(expected, tuple) else found == expected


def test_duplicates_are_rounded_once_at_the_exponent_of_another_chunk():
    # The last place is 1. At its own chunk's exponent the sum would round to a tie, and then to 1.
    small = scipy.sparse.coo_array(([0.5, -(2.0**-60)], ([0, 0], [1, 1])), (1, 2))
    large = scipy.sparse.coo_array([[2.0**51, 0]])
    array = da.concatenate([one_chunk(small), one_chunk(large)])
    assert fxsvd.operator(array).digest() == fxsvd.operator([[0, 0], [2**51, 0]]).digest()


def test_an_operator_computes_its_chunks_once():
    calls = []
    chunk = dask.delayed(lambda: (calls.append(1), sample())[1])()
    with dask.config.set(scheduler="sync"):
        matrix = fxsvd.operator(da.from_delayed(chunk, (200, 150), float))
    assert len(set(outcomes(lambda: matrix))) == 2 and calls == [1]


@pytest.mark.parametrize(
    "array, error, words",
    [
        (da.zeros((0, 4)), FxValueError, "at least one row"),
        (da.ones((2, 3, 3)), FxValueError, "two dimensions"),
        (da.ones((3, 3))[da.arange(3) > 0], FxValueError, "compute_chunk_sizes"),
        (da.ones((3, 3), dtype=complex), FxTypeError, "complex128"),
        (da.ma.masked_equal(da.ones((3, 3)), 1), FxTypeError, "masked"),
        (one_chunk(np.ones((2, 3)), (3, 3)), FxValueError, r"declares \(3, 3\)"),
    ],
)
def test_arrays_that_cannot_be_a_matrix_are_refused(array, error, words):
    with pytest.raises(error, match=words):
        fxsvd.svd(array, 1)
