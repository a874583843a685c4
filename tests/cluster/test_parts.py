"""The arithmetic of parts, with every task run in this process."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import fxsvd
from fxsvd.errors import FxTypeError
from fxsvd.exact.block import FULL, Block, scalars
from fxsvd.exact.wide import Wide
from fxsvd.operators.build import as_operator
from fxsvd.operators.cluster import matrix, pieces
from fxsvd.operators.cluster.block import SpreadBlock
from fxsvd.operators.cluster.given import sent
from fxsvd.operators.cluster.storage import StripedStorage
from fxsvd.operators.cluster.workers import Workers
from fxsvd.profiles.fx1.widths import WIDTHS
from fxsvd.solvers import start

THREE = Workers(3)
widths, seeds = st.sampled_from(WIDTHS), st.integers(0, 2**32)


def on_workers(workers, operator):
    return as_operator(sent(workers, operator))


def uneven(rng, count, length, bits):
    """A block whose vectors, and whose runs of 64 entries, differ widely in size or are zero."""
    downs = rng.choice([0, 0, 1, 7, 30, 62, 63], (count, -(-length // 64))).repeat(64, axis=1)
    ints = rng.integers(-(2**62), 2**62, (count, length)) // 2 ** np.minimum(downs, 62)[:, :length]
    return Block.of(ints * (downs[:, :length] < 63), rng.integers(-70, 70, count), bits)


def same(spread, local):
    return (spread.bits, spread.digest()) == (local.bits, local.digest())


@pytest.mark.parametrize("length", [1, 63, 64, 65, 128, 1000])
@pytest.mark.parametrize("count", [1, 2, 3, 40])
def test_parts_cover_a_side_and_begin_at_leaves(length, count):
    parts = Workers(count).parts(length)
    assert [i for part in parts for i in part] == list(range(length))
    assert all(len(part) and part.start % 64 == 0 for part in parts) and len(parts) <= count


edges = st.builds(
    lambda sign, place, step: sign * 2**place + step,
    st.sampled_from([-1, 0, 1]),
    st.integers(0, 170),
    st.integers(-2, 2),
)


@given(st.lists(edges | st.integers(-(2**130), 2**130), min_size=3, max_size=3), widths)
def test_a_pending_rounding_is_the_rounding_of_the_whole(backend, values, bits):
    exact = np.array([values], object).repeat(64, axis=1)
    parts = [Wide.from_ints(exact[:, part]) for part in THREE.parts(192)]
    spread = SpreadBlock.pending(THREE, [pieces.floored(x, bits) for x in parts], 192, 5, bits)
    assert same(spread, Block.from_wide(Wide.from_ints(exact), 5, bits))


@given(seeds, widths, widths, widths)
def test_every_operation_gives_the_bits_of_a_block_in_memory(seed, first, second, bits):
    rng = np.random.default_rng(seed)
    x, y = uneven(rng, 5, 200, first), uneven(rng, 5, 200, second)
    mix, weights = uneven(rng, 3, 5, FULL), scalars(rng.integers(-9, 9, 5).tolist(), -3)
    spread = SpreadBlock.holding(THREE, x)
    for operation in (
        lambda b: b.rounded(bits),
        lambda b: b.mixed(mix, bits),
        lambda b: b.inner(y),
        lambda b: b.inner(b, lower=True),
        lambda b: b.combined(weights, (y, -1), (b.shifted(2), 3), (y, weights), bits=bits),
        lambda b: b.combined(1, (b, -1), bits=bits),
        lambda b: b.rounded(bits)[1:][:3].joined(y.rounded(bits))[[6, 0, 2]].rounded(first),
    ):
        assert same(operation(spread), operation(x))
    assert spread.rounded(bits).squares() == x.rounded(bits).squares()


@given(seeds, widths, widths, st.sampled_from([1, 0.05]), st.integers(-25, 29), st.booleans())
def test_products_give_the_bits_of_a_matrix_in_memory(seed, width, bits, density, size, flip):
    rng = np.random.default_rng(seed)
    a = scipy.sparse.random_array((200, 150), density=density, rng=rng) * 2.0**size
    local = as_operator(a.toarray() if density == 1 else a)
    striped = on_workers(THREE, local)
    local, striped = (local.T, striped.T) if flip else (local, striped)
    x = uneven(rng, 4, local.shape[1], width)
    assert same(striped.times(x, bits), local.times(x, bits))
    assert striped.largest_square_norm() == local.largest_square_norm()
    assert striped.digest() == local.digest()
    assert (striped.exact_times(x.ints.T).to_ints() == local.exact_times(x.ints.T).to_ints()).all()


def test_start_vectors_do_not_depend_on_the_parts():
    key, length = "ab" * 32, 2 * start.SEGMENT + 77
    remote = on_workers(THREE, fxsvd.diagonal([1]))
    local, spread = start.StartVectors(key), start.StartVectors(key, beside=remote)
    assert all(same(spread.take(count, length), local.take(count, length)) for count in (2, 1))


def matrices():
    rng = np.random.default_rng(3)
    graph = scipy.sparse.random_array((500, 500), density=0.02, rng=rng, format="csr")
    steep = rng.normal(size=(300, 30)) * 0.4 ** np.arange(30) @ rng.normal(size=(30, 260))
    holes = scipy.sparse.diags_array(1.0 * (np.arange(500) % 7 > 0) * (np.arange(500) > 190))
    a, d = fxsvd.operator(graph), fxsvd.diagonal(rng.random(500))
    dense = fxsvd.operator(rng.normal(size=(500, 500)))
    return {
        "dense": rng.normal(size=(330, 270)),
        "wide": rng.normal(size=(200, 450)),
        "formed gram": rng.normal(size=(2000, 80)),
        "wide formed gram": rng.normal(size=(80, 2000)),
        "block spans the side": rng.normal(size=(90000, 10)),
        "direct": rng.normal(size=(130, 20)),
        "steep": steep,
        "low rank": np.outer(rng.integers(1, 9, 300), rng.integers(1, 9, 260)),
        "zero": np.zeros((300, 260)),
        "identity": scipy.sparse.eye_array(400),
        "sparse": graph,
        "empty rows and columns": holes @ graph @ holes,
        "dense with empty rows": holes @ rng.normal(size=(500, 300)),
        "composed": d @ (a + 0.5 * a**2) @ d,
        "composed of dense": 3 * dense.T @ d - a,
    }


@pytest.mark.parametrize("name", matrices())
@pytest.mark.parametrize("profile", ["fx1", "fx2"])
def test_every_route_gives_the_result_that_it_gives_in_memory(name, profile):
    def run(operator):
        trace = []
        result = fxsvd.svd(
            operator, 5, profile=profile, progress=lambda step: trace.append(step.digest())
        )
        return result.digest(), result.residual.scaled.tolist(), result.origin, trace

    local = fxsvd.operator(matrices()[name])
    assert run(sent(THREE, local)) == run(local)


@pytest.mark.parametrize("name", ["dense", "composed"])
def test_vectors_taken_in_groups_and_a_run_cut_short(name, monkeypatch):
    monkeypatch.setattr(matrix, "GATHERED_CELLS", 2000)
    local = fxsvd.operator(matrices()[name])
    with pytest.warns(fxsvd.ConvergenceWarning):
        found, expected = (
            fxsvd.svd(a, 5, 1, profile="fx1") for a in (on_workers(THREE, local), local)
        )
    assert found.digest() == expected.digest()
    assert (found.residual.scaled == expected.residual.scaled).all()


@pytest.mark.parametrize("name", ["dense", "steep", "empty rows and columns", "composed"])
def test_only_the_result_comes_back_whole(name, monkeypatch):
    fetched, copy_into = [], SpreadBlock.copy_into
    monkeypatch.setattr(
        SpreadBlock, "copy_into", lambda self, out: (fetched.append(len(out)), copy_into(self, out))
    )
    fxsvd.svd(on_workers(THREE, fxsvd.operator(matrices()[name])), 5, profile="fx1")
    assert fetched == [5, 5]


def test_matrices_cut_for_other_numbers_of_workers_combine():
    a, d = fxsvd.operator(matrices()["sparse"]), fxsvd.diagonal(np.arange(500))
    mixed = sent(Workers(2), a) @ d @ sent(THREE, a)
    for profile in ("fx1", "fx2"):
        found, expected = (fxsvd.svd(m, 3, profile=profile) for m in (mixed, a @ d @ a))
        assert found.digest() == expected.digest()
    assert ((mixed @ np.ones(500)).scaled == (a @ d @ a @ np.ones(500)).scaled).all()


@pytest.mark.parametrize("name", ["wide formed gram", "dense with empty rows", "sparse"])
def test_transposes_of_kept_stripes(name):
    local = fxsvd.operator(matrices()[name])
    found, expected = (fxsvd.svd(m.T, 3, profile="fx2") for m in (sent(THREE, local), local))
    assert (found.digest(), found.origin) == (expected.digest(), expected.origin)


def test_a_lanczos_run_cut_short():
    a = fxsvd.diagonal(1 - np.linspace(0, 0.03, 400) ** 2)
    local, remote = a @ a, sent(THREE, a) @ a
    with pytest.warns(fxsvd.ConvergenceWarning):
        found, expected = (fxsvd.svd(m, 2, 1, profile="fx2") for m in (remote, local))
    assert found.digest() == expected.digest() and (found.residual == expected.residual).all()


def test_a_lanczos_step_is_one_round(monkeypatch):
    def counted(owner, name):
        original, calls = getattr(owner, name), []
        monkeypatch.setattr(owner, name, lambda *a: (calls.append(a), original(*a))[1])
        return calls

    rounds, steps = counted(Workers, "fetch"), counted(StripedStorage, "gram_product")
    fxsvd.svd(sent(THREE, fxsvd.operator(matrices()["dense"])), 5, profile="fx2")
    # The others are for the survey, the digest and the left vectors.
    assert steps and len(rounds) == len(steps) + 3


def test_what_does_not_run_on_workers_is_refused():
    local = fxsvd.operator(matrices()["sparse"])
    with pytest.raises(FxTypeError, match=r"tru-0\.1.*compute the dask array first"):
        fxsvd.svd(sent(THREE, local), 2, 3, profile="tru-0.1")
    with pytest.raises(FxTypeError, match="compute the dask array first"):
        fxsvd.verify(sent(THREE, local), fxsvd.svd(local, 2))
    with pytest.raises(FxTypeError, match=r"eigensolver.*compute the dask array first"):
        fxsvd.lobpcg(on_workers(THREE, fxsvd.operator(np.eye(40))), 2)
