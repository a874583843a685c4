"""The library among threads, forks, signals, memory caps and careless callers."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp

import fxsvd

posix = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, signals and rlimits")

PRELUDE = """
import os, numpy as np, scipy.sparse as sp, fxsvd
rng = np.random.default_rng(0)
def path(n):
    return sp.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(n, n), format="csr")
def symmetric(*shape):
    a = rng.normal(size=shape)
    return a + a.mT
"""


def python(code, **options):
    command = [sys.executable, "-c", PRELUDE + code]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def output_of(code):
    with python(code) as child:
        try:
            return child.communicate(timeout=300)[0]
        finally:
            child.kill()


def through(a):
    b = fxsvd.asarray(a)
    return b.shape, b.__matmul__, b.T.__matmul__


ENTRY_POINTS = {
    "svd": lambda a, k=2, **options: fxsvd.svd(a, k, **options),
    "lobpcg": lambda a, k=2, **options: fxsvd.lobpcg(a, k, **options),
    "top_svd": lambda a, k=2, **options: fxsvd.top_svd(*through(a), k, block=True, **options),
    "tru": lambda a, k=2, iters=200: fxsvd.svd(a, k, iters, profile="tru-0.1"),
    "eigh": fxsvd.eigh,
    "pinv": fxsvd.pinv,
    "operator": lambda a: fxsvd.svd(1 * fxsvd.operator(a), 2),
    "verify": lambda a: fxsvd.verify(a, fxsvd.svd(np.eye(20), 2)),
}
PATH = 2 * np.eye(20) - np.eye(20, k=1) - np.eye(20, k=-1)


def test_threads_that_share_operators_get_the_same_bits(monkeypatch):
    monkeypatch.setenv("FXSVD_THREADS", "3")
    dense = np.random.default_rng(0).normal(size=(300, 220))
    grid = sp.csr_array(sp.kronsum(PATH, PATH))

    def jobs():
        a, b = fxsvd.operator(dense), fxsvd.operator(grid)
        return [
            lambda: fxsvd.svd(a, 4),
            lambda: fxsvd.svd(a.T @ a, 2),
            lambda: fxsvd.svd(b, 2),
            lambda: fxsvd.lobpcg(b, 2),
            lambda: fxsvd.eigh(PATH),
            lambda: fxsvd.svd(dense.reshape(-1, 20, 11), 3),
        ]

    alone = [job().digest() for job in jobs()]
    with ThreadPoolExecutor(6) as pool:
        together = pool.map(lambda job: job().digest(), [job for job in jobs() for _ in range(3)])
    assert list(together) == np.repeat(alone, 3).tolist()


@posix
def test_a_forked_child_gets_the_same_bits(monkeypatch):
    monkeypatch.setenv("FXSVD_THREADS", "3")
    lines = output_of("""
a = rng.normal(size=(600, 300))
def show():
    print(fxsvd.svd(a, 4).digest(), fxsvd.svd(a.reshape(-1, 20, 20), 2).digest(), flush=True)
show()
if os.fork():
    os.wait()
show()
""").splitlines()
    assert len(lines) == 3 and len(set(lines)) == 1


@posix
@pytest.mark.parametrize(
    ("make", "call"),
    [
        ("path(50 * size)", "svd(a, 20, 10_000)"),
        ("path(50 * size)", "lobpcg(a, 4)"),
        ("symmetric(size, size)", "svd(a, size)"),
        ("symmetric(size, size)", "eigh(a)"),
        ("symmetric(size, size)", "eigh(a, method='jacobi')"),
        ("symmetric(size, size)", "eigh(a, method='jacobi-pivot')"),
        ("symmetric(size // 8, 200, 200)", "svd(a, 200)"),
        ("symmetric(size // 8, 200, 200)", "eigh(a, method='jacobi')"),
    ],
)
def test_ctrl_c_ends_a_long_run(make, call):
    code = f"""
import signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)
for size in (8, 2000):  # the first compiles the kernels
    a = {make}
    try:
        print(size, flush=True)
        fxsvd.{call}
    except KeyboardInterrupt:
        print("interrupted")
"""
    with python(code, env=os.environ | {"FXSVD_BACKEND": "native"}) as child:
        try:
            assert [child.stdout.readline() for _ in range(2)] == ["8\n", "2000\n"]
            time.sleep(0.5)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=20)[0] == "interrupted\n"
        finally:
            child.kill()


@posix
def test_what_cannot_fit_is_refused_under_a_cap():
    lines = output_of("""
import resource
resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
a, same = path(300_000), lambda x: x
for job in (
    lambda: fxsvd.svd(a, 2000),
    lambda: fxsvd.svd(a @ fxsvd.operator(a), 700),
    lambda: fxsvd.svd(a @ fxsvd.operator(a), 500, profile="fx1"),
    lambda: fxsvd.lobpcg(a, 2000),
    lambda: fxsvd.pinv(a),
    lambda: fxsvd.top_svd(1 << 26, same, same, 100),
    lambda: fxsvd.top_svd(300_000, same, same, 2000, 3, profile="tru-0.1"),
    lambda: fxsvd.svd(a, 500, 3, profile="tru-0.1"),
):
    try:
        job()
    except MemoryError as error:
        print(type(error).__name__)
""")
    assert lines.split() == ["FxMemoryError"] * 8


@pytest.mark.parametrize("solver", [fxsvd.svd, fxsvd.lobpcg])
def test_k_past_the_block_limit_is_refused_before_any_product(solver, monkeypatch):
    monkeypatch.setattr(fxsvd.Operator, "applied", None)
    monkeypatch.setattr("fxsvd.solvers.memory.most_bytes", lambda: None)
    with pytest.raises(fxsvd.FxValueError, match=r"k = 3300.*lower k"):
        solver(sp.diags_array(np.arange(1.0, 20_001)), 3300)


@pytest.mark.parametrize("entry", ["svd", "lobpcg", "top_svd", "tru"])
@pytest.mark.parametrize("name", ["k", "iters"])
def test_a_bad_count_is_named(entry, name):
    for value in (-1, 1.5, 2.0, True, np.True_, np.float32(2), "2", [2], -(10**5000)):
        with pytest.raises((fxsvd.FxValueError, fxsvd.FxTypeError), match=f"^{name} must"):
            ENTRY_POINTS[entry](PATH, **{name: value})


@pytest.mark.parametrize("entry", sorted(set(ENTRY_POINTS) - {"top_svd"}))
@pytest.mark.parametrize(
    "a", [[[1, 2], [3]], [], [[]], np.zeros((0, 0)), np.zeros((3, 0)), [1, 2], 3], ids=repr
)
def test_a_ragged_or_empty_matrix_is_refused(entry, a):
    with pytest.raises(fxsvd.FxValueError, match=r"\bA\b|matrix"):
        ENTRY_POINTS[entry](a)


def buffers(a):
    if not sp.issparse(a):
        return [a]
    return [a.data, *a.coords] if a.format == "coo" else [a.data, a.indices, a.indptr]


def untidy():
    """Unsorted, with duplicates and a stored zero: what scipy itself would tidy in place."""
    indices = np.stack([np.arange(20)[::-1], np.arange(20), np.arange(20)], axis=1).ravel()
    return sp.csr_array((np.tile([0.0, 1, 2], 20), indices, np.arange(0, 61, 3)), shape=(20, 20))


@pytest.mark.filterwarnings("ignore::fxsvd.errors.ConvergenceWarning")
@pytest.mark.parametrize("entry", ENTRY_POINTS)
@pytest.mark.parametrize("writable", [True, False])
def test_the_callers_arrays_are_left_alone(entry, writable):
    forms = [PATH.copy(), PATH.astype(np.int64), PATH.astype(np.float32).T, PATH.astype(">f8")]
    if entry not in ("eigh", "top_svd"):
        forms += [untidy(), untidy().T, untidy().tocoo()]
    for a in forms:
        for buffer in buffers(a):
            buffer.flags.writeable = writable
        before = [buffer.tobytes() for buffer in buffers(a)]
        ENTRY_POINTS[entry](a)
        assert [buffer.tobytes() for buffer in buffers(a)] == before
        assert all(buffer.flags.writeable == writable for buffer in buffers(a))
    exact = fxsvd.asarray(PATH)
    ENTRY_POINTS[entry](exact)
    assert (exact.to_float() == PATH).all()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such limit")
def test_a_container_limit_counts_as_the_memory_there_is(monkeypatch):
    monkeypatch.setattr("fxsvd.operators.budget._cgroup_limits", lambda: [1 << 29])
    with pytest.raises(fxsvd.FxMemoryError, match=r"0\.5 GiB"):
        fxsvd.svd(fxsvd.diagonal(np.ones(10**6)), 64)
