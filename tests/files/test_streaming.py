import json
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import fxsvd
from fxsvd.cli import main
from fxsvd.files.containers import write_binary
from fxsvd.files.document import Document
from fxsvd.numbers.field import LIMIT, P
from fxsvd.operators import budget
from fxsvd.operators.build import as_kept, as_operator
from fxsvd.operators.mapped import GivenMapped
from fxsvd.operators.streamed import StreamedMatrix

ROOMY = "1GB"


@pytest.fixture
def small_tiles(monkeypatch):
    """Ragged tiles, whatever the budget."""
    monkeypatch.setattr(budget.Budget, "tile_entries", lambda _, sparse: 1501 if sparse else 7001)


def decaying(shape, seed=0):
    rng, rank = np.random.default_rng(seed), min(30, *shape)
    left, right = rng.standard_normal((shape[0], rank)), rng.standard_normal((rank, shape[1]))
    return left * 0.6 ** np.arange(rank) @ right


def thinned(shape, density):
    rng = np.random.default_rng(1)
    weights = 0.8 ** np.minimum(np.add.outer(*map(np.arange, shape)) / 4, 20)
    return scipy.sparse.csr_array(weights * rng.random(shape) * (rng.random(shape) < density))


def mapped(folder, array, mode="r"):
    np.save(folder / "a.npy", array)
    return np.load(folder / "a.npy", mmap_mode=mode)


def stored(folder, matrix):
    fxsvd.save(folder / "a.fx", matrix)
    return folder / "a.fx"


def assert_same(streamed, whole, k=3):
    assert isinstance(as_operator(streamed), StreamedMatrix)
    found, expected = (fxsvd.svd(matrix, k, profile="fx1") for matrix in (streamed, whole))
    assert (found.digest(), found.origin) == (expected.digest(), expected.origin)
    assert (found.residual == expected.residual).all()


def assert_same_error(streamed, whole):
    with pytest.raises(fxsvd.FxError) as expected:
        whole()
    with pytest.raises(expected.type) as found:
        streamed()
    assert str(found.value) == str(expected.value)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(330, 210), (210, 330), (1500, 90), (90, 1500), (140, 70)])
def test_dense_has_one_digest(tmp_path, small_tiles, shape, order):
    a = decaying(shape).copy(order)
    assert_same(fxsvd.operator(mapped(tmp_path, a), memory=ROOMY), a)
    assert_same(fxsvd.read_matrix(tmp_path / "a.npy", memory=ROOMY), a)
    assert_same(fxsvd.read_matrix(stored(tmp_path, a), memory=ROOMY), a)


@pytest.mark.parametrize("dtype", ["?", "i1", "u8", ">i4", "f2", "f4", ">f8"])
def test_any_real_type(tmp_path, small_tiles, dtype):
    a = np.abs(9 * decaying((150, 110))).astype(dtype)
    expected = fxsvd.operator(a).digest()
    assert fxsvd.operator(mapped(tmp_path, a), memory=ROOMY).digest() == expected
    assert fxsvd.read_matrix(tmp_path / "a.npy", memory=ROOMY).digest() == as_operator(a).digest()


@pytest.mark.parametrize(
    ("shape", "density"),
    [((900, 400), 0.02), ((400, 900), 0.002), ((90, 1600), 0.4), ((50, 40), 0.1)],
)
def test_sparse_has_one_digest(tmp_path, small_tiles, shape, density):
    a = thinned(shape, density)
    assert_same(fxsvd.read_matrix(stored(tmp_path, a), memory=ROOMY), a)
    assert_same(fxsvd.operator(mapped(tmp_path, a.toarray()), memory=ROOMY), a)


@pytest.mark.parametrize("share", [0, 0.1, 0.9])
def test_empty_rows_and_columns(tmp_path, small_tiles, share):
    rng = np.random.default_rng(2)
    a = decaying((500, 330)) * (rng.random((500, 1)) < share) * (rng.random(330) < share)
    a[100:200] = 0
    assert_same(fxsvd.operator(mapped(tmp_path, a), memory=ROOMY), a)
    assert_same(fxsvd.read_matrix(stored(tmp_path, scipy.sparse.csr_array(a)), memory=ROOMY), a)


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
def test_products_of_the_widest_entries(tmp_path, monkeypatch, backend, layout):
    monkeypatch.setattr(budget.Budget, "tile_entries", lambda _, sparse: 30)
    rng = np.random.default_rng(3)
    a = rng.choice([LIMIT, -LIMIT, 1, 0], (20, 15))
    matrix = fxsvd.FxArray.adopt(a)
    if layout is not np.asarray:
        matrix = fxsvd.sparse(matrix[a != 0], *np.nonzero(a), a.shape)
    streamed = as_operator(fxsvd.read_matrix(stored(tmp_path, matrix), memory=ROOMY))
    for width in (1, 44, 45, 46, 47, 48, 62):
        for operator, entries in ((streamed, a), (streamed.T, a.T)):
            x = rng.choice([1 << width, 1 - (1 << width)], (entries.shape[1], 2))
            assert (operator.exact_times(x).to_ints() == entries.astype(object) @ x).all()


def test_views_operators_and_eigenpairs(tmp_path, small_tiles):
    a = decaying((400, 300))
    file = mapped(tmp_path, a)
    assert_same(fxsvd.operator(file[::-1, 3::2].T, memory=ROOMY), a[::-1, 3::2].T)
    streamed, whole = fxsvd.operator(file, memory=ROOMY), fxsvd.operator(a)
    assert fxsvd.svd(streamed.T @ streamed, 2).digest() == fxsvd.svd(whole.T @ whole, 2).digest()
    del file, streamed
    s = np.diag(np.arange(1.0, 121) ** 2) + np.eye(120, k=1) + np.eye(120, k=-1)
    for skew in (0, 2.0**-31):
        s[-2, -1] += skew  # within the slack that these large rows have
        streamed = fxsvd.read_matrix(stored(tmp_path, s), memory=ROOMY)
        found, expected = (fxsvd.lobpcg(m, 2, precond="jacobi") for m in (streamed, s))
        assert found.digest() == expected.digest()
    with pytest.warns(fxsvd.ConvergenceWarning):
        found, expected = [fxsvd.svd(m, 2, 3, profile="tru-0.1") for m in (streamed, s)]
    assert found.digest() == expected.digest()


def test_a_memmap_is_streamed_when_it_would_not_fit(tmp_path, monkeypatch):
    a = decaying((600, 400))
    file, expected = mapped(tmp_path, a), fxsvd.svd(a, 2).digest()
    assert not isinstance(fxsvd.operator(file), GivenMapped)
    monkeypatch.setattr(budget, "most_bytes", lambda: 8_000_000)
    assert isinstance(fxsvd.operator(file), GivenMapped)
    assert isinstance(fxsvd.read_matrix(tmp_path / "a.npy"), StreamedMatrix)
    assert fxsvd.svd(file, 2).digest() == expected


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(1500, 1000), (8000, 150), (400, 3000)])
def test_the_budget_is_kept(tmp_path, monkeypatch, shape, order):
    a = decaying(shape).copy(order)
    file, expected = mapped(tmp_path, a), fxsvd.svd(a, 2, profile="fx1").digest()
    monkeypatch.setenv("FXSVD_MEMORY", "8MB")
    fxsvd.svd(file, 2, profile="fx1")  # so that no kernel is loaded while memory is traced
    tracemalloc.start()
    try:
        assert fxsvd.svd(file, 2, profile="fx1").digest() == expected
        assert tracemalloc.get_traced_memory()[1] < 8e6 < a.nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_pages_stay_resident(tmp_path):
    file = mapped(tmp_path, np.ones((2000, 1000)))
    fxsvd.operator(file, memory="8MB").digest()
    after = Path("/proc/self/smaps").read_text().split(str(file.filename))[1]
    assert int(after.split("Rss:")[1].split()[0]) == 0


def test_changes_to_a_private_mapping_are_seen_and_kept(tmp_path, small_tiles):
    file = mapped(tmp_path, np.ones((300, 100)), "c")
    file[200, 5] = 7
    assert fxsvd.operator(file, memory=ROOMY).digest() == fxsvd.operator(np.array(file)).digest()
    assert file[200, 5] == 7


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("fill", "faults"),
    [
        (1.0, {(3, 190): np.nan, (60, 2): np.inf}),
        (1.0, {(0, 0): 1e10, (150, 190): np.nan}),
        (1.0, {(4, 190): -1e10, (60, 2): 1e30, (170, 0): -1e30}),
        (1, {(100, 100): -(2**63)}),
        (1.3 * 2.0**-32, {(199, 199): 2.0**-25}),
        (1e-300, {}),
    ],
)
def test_bad_values_get_the_same_errors(tmp_path, small_tiles, fill, faults, order):
    a, path = np.full((200, 200), fill, order=order), tmp_path / "a.npy"
    for place, value in faults.items():
        a[place] = value
    file = mapped(tmp_path, a)
    if not np.isfinite(a).all():
        assert_same_error(lambda: fxsvd.operator(file, memory=ROOMY), lambda: fxsvd.operator(a))
    assert_same_error(
        lambda: as_operator(fxsvd.operator(file, memory=ROOMY)), lambda: as_operator(a)
    )
    for scale in (0, -1):
        assert_same_error(
            lambda e=scale: fxsvd.read_matrix(path, scale=e, memory=ROOMY),
            lambda e=scale: fxsvd.read_matrix(path, scale=e),
        )


def test_loss_is_judged_on_the_whole_matrix(tmp_path, small_tiles):
    a = np.full((200, 200), 1e-12)
    a[-20:] = 2.0**-24
    streamed = fxsvd.operator(mapped(tmp_path, a), memory=ROOMY)
    assert as_operator(streamed).digest() == as_operator(a).digest()


@pytest.mark.parametrize("dense", [True, False])
def test_a_stored_matrix_is_scaled_alike(tmp_path, small_tiles, dense):
    a = thinned((300, 200), 0.1)
    path = stored(tmp_path, a.toarray() if dense else a)
    for scale in (-20, 9):
        for as_given in (False, True):
            found, whole = (
                fxsvd.read_matrix(path, scale=scale, as_given=as_given, memory=memory)
                for memory in (ROOMY, None)
            )
            assert as_operator(found).digest() == as_operator(whole).digest()
            assert as_kept(found).digest() == as_kept(whole).digest()
    for scale in (-34, 40):
        assert_same_error(
            lambda e=scale: as_operator(fxsvd.read_matrix(path, scale=e, memory=ROOMY)),
            lambda e=scale: as_operator(fxsvd.read_matrix(path, scale=e)),
        )


def test_damaged_files_get_the_same_errors(tmp_path, small_tiles):
    path, words = tmp_path / "a.fx", np.ones((200, 100), np.uint64)

    def compare():
        assert_same_error(
            lambda: fxsvd.read_matrix(path, memory=ROOMY), lambda: fxsvd.read_matrix(path)
        )

    def rows(indptr, indices, values):
        arrays = {"indptr": indptr, "indices": indices, "values": values}
        return Document("sparse", {"shape": [2, 3]}, {k: np.uint64(v) for k, v in arrays.items()})

    good = stored(tmp_path, words).read_bytes()
    np.save(tmp_path / "a.npy", words)
    for data in (good[:-8], good[:-1] + b"\1", (tmp_path / "a.npy").read_bytes()[:-8]):
        path.write_bytes(data)
        compare()
    words[150, 7] = P
    for document in (
        Document("dense", {}, {"values": words}),
        Document("dense", {}, {"values": words[0]}),
        rows([0, 3, 2], [0, 1], [1, 1]),
        rows([0, 2, 2], [1, 0], [1, 1]),
        rows([0, 1, 2], [0, 3], [1, 1]),
        rows([0, 1, 2], [0, 1], [1, 0]),
    ):
        with path.open("wb") as stream:
            write_binary(document, stream)
        compare()


@pytest.mark.skipif(sys.platform == "win32", reason="a mapped file cannot be cut there")
def test_a_file_that_is_cut_short_in_use(tmp_path):
    streamed = fxsvd.operator(mapped(tmp_path, np.ones((300, 300))), memory=ROOMY)
    (tmp_path / "a.npy").write_bytes(b"")
    with pytest.raises(fxsvd.FxFormatError, match="cut short while in use"):
        fxsvd.svd(streamed, 1)


def test_what_exceeds_the_budget_is_refused(tmp_path):
    streamed = fxsvd.operator(mapped(tmp_path, decaying((500, 500))), memory="2MB")
    result = fxsvd.svd(streamed, 2, profile="fx1")
    for job, cause in [
        (
            lambda: fxsvd.svd(streamed, 40, profile="fx1"),
            "60 vectors .* 7 MB, .* 2 MB; lower k",
        ),
        (lambda: fxsvd.svd(streamed, 500), "direct solver"),
        (lambda: fxsvd.svd(streamed, 2, 3, profile="tru-0.1"), "tru-0.1"),
        (lambda: fxsvd.lobpcg(streamed, 2), "not exactly symmetric"),
        (lambda: fxsvd.witness(streamed, result), "a witness"),
    ]:
        with pytest.raises(fxsvd.FxMemoryError, match=cause):
            job()


@pytest.mark.parametrize(("k", "method"), [(3, "mass"), (2, "krylov")])
def test_verify_streams(tmp_path, k, method):
    rng = np.random.default_rng(4)
    left, right = (np.linalg.qr(rng.standard_normal((n, 9)))[0] for n in (300, 250))
    a = left * [9, 7, 5, *[1] * 6] @ right.T if k == 3 else left * [9, 5, *[3] * 7] @ right.T
    streamed = fxsvd.operator(mapped(tmp_path, a), memory="4MB")
    result = fxsvd.svd(a, k)
    report = fxsvd.verify(streamed, result)
    assert not streamed.rounded.fits and report.ok and method in repr(report)
    wrong = fxsvd.Svd(u=result.u, sigma=result.sigma + 2.0**-12, v=result.v)
    assert not fxsvd.verify(streamed, wrong).ok


def test_sizes(tmp_path):
    sizes = {"1GB": 10**9, "1.5 GiB": 3 << 29, "2m": 2 * 10**6, "77": 77, 5: 5}
    assert {size: budget.parse_size("memory", size) for size in sizes} == sizes
    for size in ("lots", "0", -1, 1.5, True):
        with pytest.raises(fxsvd.FxValueError, match="such as '1GB'"):
            budget.parse_size("memory", size)
    with pytest.raises(fxsvd.FxValueError, match="mmap_mode"):
        fxsvd.operator(np.ones((2, 2)), memory=ROOMY)


def test_the_command_line(tmp_path, monkeypatch, capsys):
    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        return stop.value.code, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    np.save("a.npy", decaying((500, 400)))
    np.save("big.npy", np.full((40, 40), 2.0**30))
    np.save("s.npy", np.diag(np.arange(1.0, 30)))
    Path("a.csv").write_text("1.5,2\n3,4\n")
    for line in ("svd a.npy -k 2 --scale 3 -o r.fx", "eig s.npy", "eig s.npy -k 2"):
        whole, streamed = run(f"{line} --json"), run(f"{line} --json --memory 4MB")
        assert whole == streamed and json.loads(whole[1])["converged"]
    assert "dense, streamed" in run("eig s.npy --memory 4MB --plot s.svg")[1]
    assert run("verify a.npy r.fx --memory 4MB")[0] == 0
    assert run("svd big.npy -k 1 --memory 4MB") == run("svd big.npy -k 1")
    assert run("svd a.npy -k 50 --memory 1MB")[0] == 1
    code, _, error = run("svd a.csv -k 1 --memory 1GB")
    assert code == 2 and "--memory streams only" in error
