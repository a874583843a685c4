import gzip
import io
import pickle
import zipfile

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from fxsvd.errors import FxError, FxFormatError, FxValueError
from fxsvd.files import limits
from fxsvd.files.read import read_matrix
from fxsvd.operators.build import as_operator

MATRIX = np.array([[1, 0, 2, 0], [0, 0, 3, 4]])
CSR = {"format": "csr", "shape": [2, 2], "data": [1.0, 2.0], "indices": [0, 1], "indptr": [0, 1, 2]}


def written(write, *arguments, **keywords):
    stream = io.BytesIO()
    write(stream, *arguments, **keywords)
    return stream.getvalue()


def digest(data, **options):
    return as_operator(read_matrix(io.BytesIO(data), **options)).digest()


def test_one_digest_whichever_way_a_matrix_arrives():
    arrays = [MATRIX.astype(kind) for kind in ("u1", ">i4", "f2", ">f8")]
    files = [written(np.save, array) for array in [*arrays, np.asfortranarray(MATRIX)]]
    files += [written(np.savez_compressed, MATRIX), written(np.savetxt, MATRIX)]
    for layout in ("csr", "csc", "coo", "bsr", "dia"):
        files.append(
            written(scipy.sparse.save_npz, scipy.sparse.coo_array(MATRIX).asformat(layout))
        )
    files += [gzip.compress(data) for data in files]
    assert {digest(data) for data in files} == {as_operator(MATRIX).digest()}
    assert {digest(data, scale=20) for data in files} == {as_operator(MATRIX << 20).digest()}


def test_large_integers_are_scaled_exactly():
    data = written(np.save, np.array([[2**62 + 1, -(2**63)]]))
    assert read_matrix(io.BytesIO(data), scale=-33).scaled.tolist() == [[2**61 + 1, -(2**62)]]


@pytest.mark.parametrize("offset", [2, 7, -2, -7, 2**31 - 1, -(2**31)])
def test_a_diagonal_outside_the_matrix_holds_nothing(offset):
    matrix = scipy.sparse.dia_array((np.ones((2, 2)), [0, offset]), shape=(2, 2))
    assert digest(written(scipy.sparse.save_npz, matrix)) == as_operator(np.eye(2)).digest()


def test_repeated_booleans_mean_what_toarray_means():
    values, columns = np.array([True, True, False, True, False]), [1, 1, 0, 0, 1]
    for matrix in (
        scipy.sparse.coo_array((values, ([0, 0, 1, 1, 1], columns))),
        scipy.sparse.csr_array((values, columns, [0, 2, 5])),
        scipy.sparse.csc_array((values, columns, [0, 2, 5])),
        scipy.sparse.bsr_array((values.reshape(-1, 1, 1), columns, [0, 2, 5])),
    ):
        assert matrix.toarray().tolist() == [[0, 1], [1, 0]]
        expected = as_operator(matrix.toarray()).digest()
        assert digest(written(scipy.sparse.save_npz, matrix)) == expected


@pytest.mark.skipif(np.dtype(np.longdouble).itemsize == 8, reason="longdouble is float64 here")
def test_longdouble_is_refused_since_its_bytes_depend_on_the_machine(tmp_path):
    wide = MATRIX.astype(np.longdouble)
    sparse = written(scipy.sparse.save_npz, scipy.sparse.csr_array(wide))
    for data in (written(np.save, wide), written(np.savez, wide), sparse):
        with pytest.raises(FxFormatError, match=r"longdouble.*float64"):
            digest(data)
    np.save(tmp_path / "wide.npy", wide)
    with pytest.raises(FxFormatError, match="longdouble"):
        read_matrix(tmp_path / "wide.npy", memory="64MB")


def claiming(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    return written(np.lib.format.write_array_header_1_0, header) + bytes(8)


def zipped(name, data, method):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        archive.writestr(name, data)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pickle.dumps([[1.0]]), "never loaded"),
        (written(np.save, np.array([[1, None]])), "never loaded"),
        (written(np.savez, np.array([[1, None]])), "never loaded"),
        (written(np.save, MATRIX * 1j), "complex"),
        (written(np.save, np.ones(3)), "two dimensions"),
        (written(np.save, np.ones((0, 3))), "empty"),
        (written(np.save, MATRIX)[:-1], "cut short"),
        (claiming((10**9, 10**9)), "promises"),
        (claiming((-1, -1)), "damaged"),
        (written(np.savez, a=MATRIX, b=MATRIX), "on its own"),
        (written(np.savez, **CSR)[:-30], "damaged"),
        (written(np.savez, **CSR | {"shape": [10**12, 2]}), "past the limit"),
        (written(np.savez, **CSR | {"indices": [0, 9]}), "damaged"),
        (written(np.savez, **CSR | {"indices": [0, 0.5]}), "damaged"),
        (written(np.savez, **CSR | {"indptr": [0, 99, 2]}), "damaged"),
        (written(np.savez, **CSR | {"indptr": [0, 1, 1]}), "damaged"),
        (written(np.savez, **CSR | {"format": "lil"}), "unknown format"),
        (zipped("xl/workbook.xml", b"", zipfile.ZIP_STORED), "as CSV"),
        (zipped("a.npy", b"", zipfile.ZIP_BZIP2), "compression"),
        (gzip.compress(b"1 2\n")[:-3], "gzip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused(data, message):
    with pytest.raises(FxFormatError, match=message):
        digest(data)


def test_an_entry_that_is_not_finite_is_located():
    with pytest.raises(FxValueError, match="nan in row 2, column 1"):
        digest(written(np.save, np.array([[1], [np.nan]])))


def test_work_follows_the_entries_not_the_shape():
    shape, offsets = [1 << 20, 1 << 20], -np.arange(100_000)
    diagonals = {"format": "dia", "data": np.ones((len(offsets), 1)), "offsets": offsets}
    blocks = {"format": "bsr", "data": np.ones((0, *shape)), "indices": offsets[:0]}
    for arrays, count in ((diagonals, len(offsets)), (blocks | {"indptr": [0, 0]}, 0)):
        matrix = read_matrix(io.BytesIO(written(np.savez, shape=shape, **arrays)))
        assert as_operator(matrix).scaled.tolist() == [1 << 32] * count


def test_bombs_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION", {"gzip": 1 << 16, "npz": 1 << 16})
    zeros = np.zeros((1000, 1000))
    for data in (gzip.compress(written(np.save, zeros)), written(np.savez_compressed, zeros)):
        with pytest.raises(FxFormatError, match="past the limit"):
            digest(data)


@given(
    st.sampled_from([written(np.save, MATRIX), written(np.savez, **CSR)]),
    st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 255)), min_size=1, max_size=3),
)
def test_damage_gives_a_matrix_or_a_clear_error(data, changes):
    data = bytearray(data)
    for place, byte in changes:
        data[place % len(data)] = byte
    try:
        assert len(read_matrix(io.BytesIO(data)).shape) == 2
    except FxError as error:
        assert str(error).startswith("<stream>: ")
