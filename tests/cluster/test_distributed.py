"""A real cluster of worker processes on loopback."""

import os
import sys
import time

import numpy as np
import psutil
import pytest
import scipy.sparse
from distributed import Client, LocalCluster

import fxsvd
from fxsvd.cli import main
from fxsvd.errors import FxValueError
from fxsvd.operators.cluster import storage
from fxsvd.operators.cluster.workers import Cluster

RNG = np.random.default_rng(8)
# Each has a wide gap after four values, since every step of a solve is a round of scheduling.
DENSE = RNG.normal(size=(420, 4)) @ RNG.normal(size=(4, 300)) + RNG.normal(0, 0.01, (420, 300))
GRAPH = scipy.sparse.random_array((600, 600), density=0.02, rng=RNG, format="csr")
WEIGHTS = np.where(np.arange(600) % 150 == 1, 1, 0.001) * (np.arange(600) % 50 > 0)
GRAPH = scipy.sparse.diags_array(WEIGHTS) @ GRAPH
CUTS = (1, 100, 333), (7, 190)
PROFILES = ["fx1", "fx2"]
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=0, threads_per_worker=1, memory_limit=0, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def workers(client):
    """`workers(count)` makes the cluster the current scheduler, with that many processes."""

    def scale(count):
        client.cluster.scale(count)
        until(lambda: len(client.nthreads()) == count)

    with client.as_current():
        yield scale


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def held(client):
    return {worker: len(keys) for worker, keys in client.has_what().items()}


def test_a_cluster_with_no_workers_is_refused(workers, chunked):
    workers(0)
    with pytest.raises(FxValueError, match="no workers"):
        fxsvd.svd(chunked(DENSE), 3)


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("a", [DENSE, GRAPH], ids=["dense", "sparse"])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_one_digest_on_any_number_of_workers(client, workers, chunked, count, a, profile):
    expected, loads = fxsvd.svd(a, 4, profile=profile), []
    workers(count)
    array = chunked(a, *CUTS)
    found = fxsvd.svd(array, 4, profile=profile, progress=lambda _: loads.append(held(client)))
    assert (found.digest(), found.origin) == (expected.digest(), expected.origin)
    # Every worker has a share, and old blocks are not kept.
    assert loads and all(len(load) == count and min(load.values()) > 0 for load in loads)
    assert max(sum(load.values()) for load in loads) < 40 * count


def test_each_part_runs_on_its_own_worker(client, workers):
    workers(3)
    cluster, pids = Cluster.of(client), client.run(os.getpid)
    handles = cluster.started(lambda _: os.getpid(), [(2, (0,)), (0, (0,)), (2, (0,))])
    assert cluster.fetch(handles) == [pids[cluster.addresses[part]] for part in (2, 0, 2)]


@pytest.mark.parametrize("profile", PROFILES)
def test_a_composed_operator(workers, chunked, profile, monkeypatch):
    def job(graph):
        a, d = fxsvd.operator(graph), fxsvd.diagonal(np.linspace(1, 2, 600))
        return fxsvd.svd(d @ (a + 0.5 * a**2) @ d, 4, profile=profile).digest()

    workers(3)
    monkeypatch.setattr(storage, "LEAST_RELAYED_ROWS", 600)
    assert job(chunked(GRAPH, *CUTS)) == job(GRAPH)


def test_an_error_names_its_place_in_the_whole(workers, chunked):
    a = DENSE.copy()
    a[400, 200] = np.nan
    workers(3)
    with pytest.raises(FxValueError, match=r"at index \[400, 200\]"):
        fxsvd.svd(chunked(a, *CUTS), 3)


def command(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(["svd", *map(str, arguments), "-k", "4"])
    return ended.value.code


@pytest.mark.parametrize("profile", PROFILES)
def test_the_command_line_takes_a_schedulers_address(client, workers, tmp_path, capsys, profile):
    np.save(path := tmp_path / "a.npy", DENSE)
    workers(3)
    before = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert command(path, "--scheduler", client.scheduler.address, "--profile", profile) == 0
    assert fxsvd.svd(DENSE, 4, profile=profile).digest() in capsys.readouterr().out
    after = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert all(after[worker] > before[worker] for worker in before)


def test_the_command_line_says_how_to_install_dask(client, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert command("a.npy", "--scheduler", client.scheduler.address) == 1
    assert "pip install 'fxsvd[dask]'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("a", "profile"),
    [(DENSE, "fx1"), (GRAPH, "fx1"), (DENSE, "fx2")],
    ids=["dense", "sparse", "fx2"],
)
def test_one_digest_after_a_worker_is_ended(client, workers, chunked, a, profile):
    workers(3)
    address, pid = min(client.run(os.getpid).items())

    def end_it(step):
        if step.iteration == 1 and psutil.pid_exists(pid):
            # Lanczos needs the matrix again for its left vectors, even if it has converged.
            assert profile == "fx2" or step.converged < step.wanted
            assert held(client)[address]
            psutil.Process(pid).kill()

    found = fxsvd.svd(chunked(a, *CUTS), 4, profile=profile, progress=end_it)
    assert address not in client.nthreads()
    assert found.digest() == fxsvd.svd(a, 4, profile=profile).digest()


def test_svd_inside_a_task_gives_up_the_only_worker_thread(workers, client):
    def task(matrix):
        import dask.array

        return fxsvd.svd(dask.array.from_array(matrix, chunks=(200, 300)), 4).digest()

    workers(1)
    assert client.submit(task, DENSE).result(timeout=120) == fxsvd.svd(DENSE, 4).digest()
