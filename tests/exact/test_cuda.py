"""The CUDA kernels in numba's simulator, as PTX, and behind a mock of the driver."""

import gc
import re
import sys
from collections import Counter
from contextlib import nullcontext
from fractions import Fraction
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import fxsvd
from fxsvd.exact import reference_panels as reference
from fxsvd.exact.backend import current_backend, with_device
from fxsvd.exact.buffers import aligned_empty
from fxsvd.exact.device import SIMULATOR
from fxsvd.exact.panel import NO_PLACES, length_bits, scaling_for
from fxsvd.exact.panel_interface import FINE_BITS, PANEL_BITS, PANEL_LANES, SparseEntries
from fxsvd.exact.settings import settings
from fxsvd.exact.threads import map_threads

pytest.importorskip("numba.cuda.simulator.kernel")

from fxsvd.exact.cuda import kernels, terms
from fxsvd.exact.cuda.algebra import CudaAlgebra
from fxsvd.exact.cuda.backend import open_runtime
from fxsvd.exact.cuda.known_answers import check_kernels
from fxsvd.exact.cuda.products import CudaProducts
from fxsvd.exact.cuda.simulator import Simulator

# The fused multiply-adds that each kernel spends on a term.
FMAS = {
    "dense": 1,
    "sparse": 1,
    "combine": 1,
    "add_weighted": 1,
    "scale_lanes": 1,
    "dense_fine": 2,
    "sparse_fine": 2,
    "squares": 0,
    "clear": 0,
}


@pytest.fixture
def runtime():
    return open_runtime(SIMULATOR)


@pytest.fixture(params=["managed", "ordinary"])
def placed(request, runtime):
    """Copies an array into one kind of memory."""
    return runtime.managed if request.param == "managed" else np.copy


@pytest.fixture
def launches(runtime, monkeypatch):
    """How often each kernel is launched."""
    counts, run = Counter(), runtime._run

    def counted(kernel, *rest):
        counts[kernel.__name__] += 1
        run(kernel, *rest)

    monkeypatch.setattr(runtime, "_run", counted)
    return counts


def noise(seed, width, *shape):
    return np.random.default_rng(seed).integers(-(1 << width), 1 << width, shape).astype(float)


def bits_of(rows):
    return length_bits(max((reference.as_integers(rows) ** 2).sum(axis=1)))


def tightest(rows, x):
    return scaling_for(bits_of(rows), bits_of(x.T))


def joined(words):
    return (words[0].astype(object) << FINE_BITS) + words[1]


def same(found, known):
    return all(np.array_equal(a, b) for a, b in zip(found, known, strict=True))


@given(*[st.floats(-(2.0**100), 2.0**100)] * 3)
def test_the_simulators_fma_rounds_once(a, b, c):
    for addend in (c, -a * b):
        assert terms.fma(a, b, addend) == float(Fraction(a) * Fraction(b) + Fraction(addend))


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("shape", "width"), [((8, 8), 51), ((24, 200), 46), ((200, 16), 9)])
def test_dense_products(runtime, shape, width, transposed):
    products, entries = CudaProducts(runtime), noise(0, 51, *shape)
    rows = entries.T if transposed else entries
    x = noise(1, width, rows.shape[1], PANEL_LANES)
    # This lane lies along the first row, so its sum comes as near the bound as any can.
    x[:, 0] = np.floor(np.ldexp(rows[0], width - 51))
    plain = entries, transposed, x, tightest(rows, x)
    assert np.array_equal(products.dense(*plain), reference.dense(*plain))
    fine = entries, transposed, x, plain[-1].shift
    assert np.array_equal(joined(products.dense_fine(*fine)), joined(reference.dense_fine(*fine)))


def test_fine_terms_tie_to_even(runtime):
    fine = noise(0, 3, 8, 16), False, noise(1, 3, 16, PANEL_LANES), FINE_BITS + 1
    found = CudaProducts(runtime).dense_fine(*fine)
    assert np.array_equal(joined(found), joined(reference.dense_fine(*fine)))


def test_gram_products(runtime, placed):
    products, entries, x = CudaProducts(runtime), noise(0, 51, 136, 24), noise(1, 48, 24, 8)
    first, column_bits = tightest(entries, x), bits_of(entries.T)
    second = tightest(entries.T, reference.dense(entries, False, x, first))
    found = products.dense_gram(placed(entries), placed(x), first, second)
    assert np.array_equal(found, reference.dense_gram(entries, x, first, second))
    shift = scaling_for(column_bits, column_bits).shift
    found = products.lower_gram(placed(entries), shift)
    assert np.array_equal(found, reference.lower_gram(entries, shift))


@pytest.mark.parametrize(
    "lengths",
    [[0] * 8, [64] * 8, [0] * 15 + [1], [200, *[0] * 20, 1, 55, 0], list(range(24))],
    ids=["no entries", "rows end with runs", "last row", "skewed", "short rows"],
)
def test_sparse_products(runtime, lengths):
    products, rng, x = CudaProducts(runtime), np.random.default_rng(0), noise(1, 46, 200, 8)
    columns = [np.sort(rng.choice(200, length, replace=False)) for length in lengths]
    matrix = SparseEntries(
        np.cumsum([0, *lengths]), np.hstack(columns).astype(np.uint32), noise(2, 51, sum(lengths))
    )
    scaling = scaling_for(PANEL_BITS + 4, bits_of(x.T))
    assert same(products.sparse(matrix, x, scaling), reference.sparse(matrix, x, scaling))
    found, known = (own.sparse_fine(matrix, x, scaling.shift) for own in (products, reference))
    assert np.array_equal(joined(found), joined(known))


def on_both_algebras(runtime, placed, job, panels):
    """What `job` returns, and what it leaves of the panels, must be the same."""
    own, other = placed(panels), panels.copy()
    found, known = job(CudaAlgebra(runtime, reference), own), job(reference, other)
    assert np.array_equal(found, known) and np.array_equal(own, other)


PLACES = np.arange(PANEL_LANES) % 4 - 2
INNER = {
    "several panels": lambda algebra, p: algebra.inner(p[:3], p[2:], NO_PLACES),
    "scaled": lambda algebra, p: algebra.inner(p[:2], p[3:], PLACES),
    "scaled with itself": lambda algebra, p: algebra.inner(p[3:], p[3:], PLACES),
}


@pytest.mark.parametrize("case", INNER)
def test_inner_products(runtime, placed, case):
    on_both_algebras(runtime, placed, INNER[case], noise(0, 46, 4, 136, PANEL_LANES))


WEIGHTS = noise(3, 47, 2, 2 * PANEL_LANES, PANEL_LANES).astype(np.int64)
COMBINE = {
    "apart": lambda algebra, p: algebra.combine(p[:2], WEIGHTS, NO_PLACES, p[:0], p[2:]),
    "onto itself": lambda algebra, p: algebra.combine(p[:2], WEIGHTS, NO_PLACES, p[2:], p[2:]),
    "into the basis": lambda algebra, p: algebra.combine(p[:2], WEIGHTS, NO_PLACES, p[:0], p[:2]),
    "scaled": lambda algebra, p: algebra.combine(p[:2], WEIGHTS[:1], PLACES + 2, p[2:3], p[3:]),
}


@pytest.mark.parametrize("case", COMBINE)
def test_combinations(runtime, placed, case):
    on_both_algebras(runtime, placed, COMBINE[case], noise(0, 46, 4, 24, PANEL_LANES))


def test_weighted_sums_and_squares(runtime, placed):
    algebra, (x, y, z) = CudaAlgebra(runtime, reference), placed(noise(0, 50, 3, 264, PANEL_LANES))
    for parts in ([(x, 1, -1)], [(x, (1 << 53) - 1, -54), (y, -3, -2), (z, 5, -1100)]):
        assert same(algebra.weighted_sum(parts), reference.weighted_sum(parts))
    x[:, :3] = [1 << PANEL_BITS, 1 - (1 << PANEL_BITS), 0]
    assert np.array_equal(algebra.squares(x), reference.squares(x))


def decaying(m, n):
    return np.random.default_rng(0).standard_normal((m, n)) / 2.0 ** np.arange(n)


@pytest.mark.parametrize(
    ("matrix", "products"),
    [(decaying(24, 20), "dense"), (sp.csr_array(np.triu(decaying(17, 26))), "sparse")],
    ids=["dense", "sparse"],
)
def test_lanczos_gives_the_processors_digest(matrix, products, launches, backend):
    # A product of operators is never solved directly, however small it is.
    lazy = 3 * fxsvd.operator(matrix)
    expected = fxsvd.svd(lazy, 2)
    assert expected.iterations > 0 and not launches
    with settings(device=SIMULATOR):
        assert fxsvd.svd(lazy, 2).digest() == expected.digest()
    assert {products, f"{products}_fine", "combine", "squares"} <= set(launches)


def test_a_streamed_file_gives_the_digest_of_the_matrix_in_memory(tmp_path, monkeypatch, launches):
    a = decaying(1600, 24)
    np.save(tmp_path / "a.npy", a)
    expected = fxsvd.svd(a, 1)
    monkeypatch.setenv("FXSVD_DEVICE", SIMULATOR)
    streamed = fxsvd.operator(np.load(tmp_path / "a.npy", mmap_mode="r"), memory="2MB")
    assert fxsvd.svd(streamed, 1).digest() == expected.digest()
    assert expected.iterations > 0 and launches["dense_fine"] > 1


def test_threads_share_one_device(launches):
    matrices = [3 * fxsvd.operator(decaying(12, n)) for n in (9, 10, 11)]
    expected = [fxsvd.svd(matrix, 1).digest() for matrix in matrices]
    with settings(device=SIMULATOR, threads=3):
        assert map_threads(lambda matrix: fxsvd.svd(matrix, 1).digest(), matrices) == expected
    assert launches["combine"]


def test_a_solve_sends_its_matrix_once_and_no_panel(runtime, monkeypatch):
    sent, staged, copy, managed = [], set(), runtime._copy, runtime.managed

    def staging(array):
        staged.update([] if runtime.holds(array) or not array.size else [array.dtype.name])
        return managed(array)

    monkeypatch.setattr(runtime, "_copy", lambda flat: sent.append(flat.size) or copy(flat))
    monkeypatch.setattr(runtime, "managed", staging)
    gc.collect()
    before = len(runtime._copies)
    with settings(device=SIMULATOR):
        fxsvd.svd(3 * fxsvd.operator(decaying(24, 16)), 1)
    gc.collect()
    # Only coefficients, which are integers, had to be copied to where kernels reach them.
    assert sent == [24 * 16] and staged == {"int64"}
    assert len(runtime._copies) == before


def test_the_device_is_used_only_inside_a_solve_that_names_it(runtime):
    @with_device
    def on_device():
        is_cuda = isinstance(current_backend().panel_products, CudaProducts)
        assert runtime.holds(aligned_empty(8, 8)[2:]) == is_cuda
        return is_cuda

    for name in ("cpu", "numpy", SIMULATOR):
        with settings(device=name):
            assert on_device() == (name == SIMULATOR)
            assert not runtime.holds(aligned_empty(8, 8))
    with settings(device="gpu"), pytest.raises(fxsvd.FxValueError, match="FXSVD_DEVICE to cpu"):
        on_device()


def test_a_device_that_rounds_twice_is_refused(monkeypatch):
    for module in (kernels, terms):
        monkeypatch.setattr(module, "fma", lambda a, b, c: a * b + c)
    with pytest.raises(fxsvd.FxDeviceError, match="known-answer test: its dense product"):
        open_runtime.__wrapped__(SIMULATOR)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "fxsvd.exact.cuda.gpu", None)
    with settings(device="cuda:5"), pytest.raises(fxsvd.FxImportError, match=r"fxsvd\[gpu\]"):
        fxsvd.svd(3 * fxsvd.operator(decaying(12, 9)), 1)


@pytest.fixture
def mock_gpu(monkeypatch):
    """numba-cuda as `Gpu` calls it, with two devices whose kernels run in the simulator."""
    pytest.importorskip("numba_cuda")
    from fxsvd.exact.cuda import gpu

    class Launcher:
        def __init__(self, kernel):
            self.kernel = kernel

        def __getitem__(self, grid):
            return lambda *arguments: Simulator("")._run(self.kernel, 0, arguments)

    def from_interface(interface, owner):
        return np.asarray(SimpleNamespace(__array_interface__=interface | {"version": 3})).data

    cuda = Mock(
        gpus=[nullcontext(), nullcontext()],
        managed_array=np.empty,
        to_device=lambda flat: flat.copy().data,
        from_cuda_array_interface=from_interface,
    )
    cuda.get_current_device.return_value = SimpleNamespace(
        CONCURRENT_MANAGED_ACCESS=1, MULTIPROCESSOR_COUNT=2, MAX_THREADS_PER_MULTIPROCESSOR=2048
    )
    results = gpu.driver.CUresult
    cuda.prefetch.return_value = (results.CUDA_SUCCESS,)
    monkeypatch.setattr(gpu, "cuda", cuda)
    monkeypatch.setattr(gpu, "compiled", Launcher)
    monkeypatch.setattr(gpu, "driver", Mock(CUresult=results, cuMemPrefetchAsync=cuda.prefetch))
    return cuda


def test_a_mock_gpu_opens_and_reports_its_errors(mock_gpu):
    from cuda.bindings.driver import CUresult

    opened = open_runtime.__wrapped__("cuda:1")
    assert {call.args[2] for call in mock_gpu.prefetch.call_args_list} == {1}
    mock_gpu.synchronize.side_effect = Exception("CUDA_ERROR_ILLEGAL_ADDRESS")
    with pytest.raises(fxsvd.FxDeviceError, match=r"device 1 \(CUDA_ERROR_ILLEGAL_ADDRESS"):
        opened.zeros(8, 8)
    mock_gpu.prefetch.return_value = (CUresult.CUDA_ERROR_INVALID_DEVICE,)
    with pytest.raises(fxsvd.FxDeviceError, match="CUDA_ERROR_INVALID_DEVICE"):
        opened.zeros(8, 8)
    with pytest.raises(fxsvd.FxDeviceError, match="finds 2 devices"):
        open_runtime.__wrapped__("cuda:2")
    mock_gpu.get_current_device.return_value.CONCURRENT_MANAGED_ACCESS = 0
    with pytest.raises(fxsvd.FxDeviceError, match="cannot share managed memory"):
        open_runtime.__wrapped__("cuda")


@pytest.fixture(scope="module")
def ptx():
    """Each kernel's PTX, for the types with which the known-answer test launches it."""
    pytest.importorskip("numba_cuda")
    from numba import cuda
    from numba.cuda.cudadrv import nvvm
    from numba.cuda.typing.typeof import typeof

    from fxsvd.exact.cuda.compiler import compiled

    if not nvvm.is_available():
        pytest.skip("NVIDIA's compiler is absent; install fxsvd[ptx]")
    signatures, capability = {}, (9, 0)

    class Recorder(Simulator):
        def _run(self, kernel, tasks, arguments):
            given = (np.array(a) if isinstance(a, memoryview) else a for a in arguments)
            types = tuple(map(typeof, given))
            assert signatures.setdefault(kernel, types) == types
            super()._run(kernel, tasks, arguments)

    check_kernels(Recorder("recorder"))
    with pytest.MonkeyPatch.context() as patch:
        # numba asks the driver which device a kernel's helpers are for.
        device = SimpleNamespace(compute_capability=capability)
        patch.setattr("numba.cuda.dispatcher.get_current_device", lambda: device)
        return {
            kernel.__name__: cuda.compile_ptx(compiled(kernel).py_func, types, cc=capability)[0]
            for kernel, types in signatures.items()
        }


def test_the_known_answer_test_launches_every_kernel(launches, runtime):
    check_kernels(runtime)
    assert set(launches) == set(FMAS)


@pytest.mark.parametrize("name", FMAS)
def test_each_term_is_one_fma_in_ptx(ptx, name):
    found = re.findall(r"^\s*([\w.]+)\.f64\s+(%fd\d+), (.*);", ptx[name], re.M)
    code = [(operation, target, sources.split(", ")) for operation, target, sources in found]

    def users(register):
        return [operation for operation, _, sources in code if register in sources]

    made_by = {target: operation for operation, target, _ in code}
    fmas = [sources for operation, _, sources in code if operation.startswith("fma")]
    assert bool(fmas) == bool(FMAS[name])
    # Each one multiplies an entry straight from memory, and nothing else touches that entry.
    for sources in fmas:
        (entry,) = (source for source in sources[:2] if made_by[source] == "ld.global")
        assert users(entry) == ["fma.rn"] * FMAS[name]
    # No plain product is added to anything, so no later stage can fuse a second rounding away.
    products = [target for operation, target, _ in code if operation.startswith("mul")]
    assert {user for product in products for user in users(product)} <= {"fma.rn"}
    # The sums are in registers, and nothing is in single precision.
    assert ".local" not in ptx[name] and ".f32" not in ptx[name]
