"""Dask arrays on the local schedulers, and the rules for input whatever the chunks."""

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.sparse

import fxsvd
from fxsvd.errors import FxError, FxTypeError, FxValueError
from fxsvd.operators.cluster.chunks import striped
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


@pytest.mark.parametrize("scheduler", ["sync", "threads"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_local_scheduler_gives_the_digest(chunked, scheduler, kind):
    with dask.config.set(scheduler=scheduler):
        found = fxsvd.svd(chunked(kind(sample()), (5, 77), (140,)), 4)
    assert found.digest() == fxsvd.svd(sample(), 4).digest()


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16, bool])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("cuts", CUTS)
def test_the_matrix_does_not_depend_on_the_chunks(chunked, dtype, kind, cuts):
    a = sample(dtype)
    assert striped(Workers(3), chunked(kind(a), *cuts)).digest() == fxsvd.operator(a).digest()


def test_dense_and_sparse_chunks_may_mix():
    a = sample()
    mixed = da.concatenate([one_chunk(a[:128]), one_chunk(scipy.sparse.coo_matrix(a[128:]))])
    assert striped(Workers(3), mixed).digest() == fxsvd.operator(a).digest()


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
    expected = outcome(lambda: fxsvd.operator(kind(a)))
    assert isinstance(expected, tuple) == refused
    assert outcome(lambda: striped(Workers(3), chunked(kind(a), *cuts))) == expected


@pytest.mark.parametrize("values", [[1e12, 0.25, -1e12], [2.0**-33] * 3, [2.0**-34, 0, 2.0**-34]])
def test_duplicates_are_summed_before_they_are_rounded(values):
    a = scipy.sparse.coo_array((values, ([1, 0, 1], [2, 0, 2])), (3, 3))
    found, expected = (outcome(lambda x=x: fxsvd.operator(x)) for x in (one_chunk(a), a))
    assert found[0] == expected[0] if isinstance(expected, tuple) else found == expected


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
