import dataclasses
import errno
import hashlib
import io
import json
import os

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import fxsvd
from fxsvd.api.eig_result import Eig
from fxsvd.api.origin import Origin
from fxsvd.api.svd_result import Svd
from fxsvd.errors import FxError, FxFormatError, FxTypeError
from fxsvd.files import containers
from fxsvd.files.kinds import to_document
from fxsvd.files.read import read_matrix
from fxsvd.files.stored import load, save
from fxsvd.numbers.array import FxArray, asarray
from fxsvd.numbers.field import LIMIT, P
from fxsvd.numbers.fx import Fx
from fxsvd.operators.build import as_operator

DENSE = FxArray.from_scaled([[LIMIT, -LIMIT, 0], [1, -1, 2**53 + 1]])
SPARSE = as_operator(scipy.sparse.csr_array([[0, 1.5, -2], [0, 0, 0], [3, 0, 0]]))
ORIGIN = Origin("svd", {"k": 2, "iters": None, "tol": 2**60, "sign": "sc1"}, "ab" * 32, -3)
SVD = Svd(
    u=asarray(np.eye(3, 2)),
    sigma=asarray([2, 1]),
    v=asarray(-np.eye(2)),
    converged=True,
    iterations=4,
    residual=asarray([0, 1e-9]),
    profile="fx1",
    origin=ORIGIN,
)
EIG = Eig(values=asarray([1]), vectors=asarray([[0], [1]]), converged=False, residual=Fx(0.25))
STACK = Svd(
    u=asarray(np.ones((2, 3, 1))),
    sigma=asarray([[2], [1]]),
    v=asarray(np.ones((2, 4, 1))),
    converged=np.array([True, False]),
    iterations=np.array([3, 7]),
)
VALUES = [DENSE, DENSE.T, asarray(np.ones((2, 0, 3))), SPARSE, SPARSE.T, SVD, EIG, STACK]


def described(value):
    if isinstance(value, Svd | Eig):
        return type(value), [described(getattr(value, f.name)) for f in dataclasses.fields(value)]
    if isinstance(value, FxArray | np.ndarray):
        return type(value), value.shape, getattr(value, "scaled", value).tolist()
    return type(value), value.digest() if hasattr(value, "digest") else value


def encoded(document, write=containers.write_json):
    stream = io.BytesIO()
    write(document, stream)
    return stream.getvalue()


@pytest.mark.parametrize("name", ["saved.json", "saved.fx"])
@pytest.mark.parametrize("value", VALUES, ids=range(len(VALUES)))
def test_round_trip(tmp_path, name, value):
    save(tmp_path / name, value)
    assert described(load(tmp_path / name)) == described(value)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_other_matrices_are_put_on_the_grid(tmp_path):
    for value in ([[1, 0.1]], as_operator([[1, 0.1]]), scipy.sparse.coo_array([[1, 0.1]])):
        save(tmp_path / "m", value)
        assert as_operator(load(tmp_path / "m")).digest() == as_operator([[1, 0.1]]).digest()
    with pytest.raises(FxTypeError, match="cannot be saved"):
        save(tmp_path / "m", SPARSE @ SPARSE)


def test_the_files_are_as_the_spec_says(tmp_path, monkeypatch):
    monkeypatch.setattr(containers, "_RUN", 4)
    save(tmp_path / "m.json", DENSE)
    save(tmp_path / "m.fx", DENSE)
    residues = [int(x) % P for x in DENSE.scaled.flat]
    payload = b"".join(residue.to_bytes(8, "little") for residue in residues)
    canonical = (
        b'{"arrays":[{"name":"values","shape":[2,3]}],"fields":{},'
        b'"format":"fxsvd","kind":"dense","version":1}'
    )
    header = json.loads(canonical) | {"sha256": hashlib.sha256(canonical + payload).hexdigest()}
    data = (tmp_path / "m.fx").read_bytes()
    offset = 16 + int.from_bytes(data[8:16], "little")
    assert (data[:8], json.loads(data[16:offset]), data[offset:]) == (
        b"\x89FXSVD\r\n",
        header,
        payload,
    )
    header["arrays"][0]["data"] = [f"{residue:016x}" for residue in residues]
    assert json.loads((tmp_path / "m.json").read_text()) == header
    assert offset % 8 == 0
    assert np.memmap(tmp_path / "m.fx", "<u8", "r", offset, (2, 3)).tolist() == DENSE.raw.tolist()


def test_json_may_be_reformatted():
    text = json.dumps(json.loads(encoded(to_document(SVD))), indent=3, sort_keys=True)
    assert load(io.BytesIO(text.replace("\n", "\r\n").encode("utf-8-sig"))).digest() == SVD.digest()


def test_a_stored_matrix_is_read_and_scaled_exactly():
    data = encoded(to_document(DENSE))
    assert read_matrix(io.BytesIO(data)).scaled.tolist() == DENSE.scaled.tolist()
    assert read_matrix(io.BytesIO(data), scale=-1).scaled[1].tolist() == [1, -1, 2**52 + 1]
    doubled = read_matrix(io.BytesIO(encoded(to_document(SPARSE))), scale=1)
    assert as_operator(doubled).scaled.tolist() == (2 * SPARSE.scaled).tolist()
    with pytest.raises(FxFormatError, match="not a matrix"):
        read_matrix(io.BytesIO(encoded(to_document(SVD))))


def forged(value, fields=(), **arrays):
    """A file with other contents, and a checksum that agrees with them."""
    document = to_document(value)
    document.fields.update(fields)
    document.arrays.update({name: np.array(words, np.uint64) for name, words in arrays.items()})
    return encoded(document)


JSON, BINARY = forged(SVD), encoded(to_document(SVD), containers.write_binary)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (forged(DENSE, values=[[0, P]]), r"values\[0, 1\] is ffffffff00000001"),
        (forged(SVD, sigma=[3, 1]), "not the one recorded"),
        (forged(SVD, sigma=[3]), "do not agree"),
        (forged(SVD, {"converged": 1}), "converged"),
        (forged(SVD, extra=[1]), "expected the arrays"),
        (forged(STACK, {"iterations": [1]}), "stack's shape"),
        (forged(SPARSE, indices=[2, 1, 0]), "ascending"),
        (forged(SPARSE, indices=[1, 3, 0]), "ascending"),
        (forged(SPARSE, values=[1, 0, 1]), "nonzero"),
        (forged(SPARSE, indptr=[0, 9, 2, 3]), "indptr"),
        (forged(SPARSE, {"shape": [4, 3]}), "do not fit"),
        (JSON.replace(b'"version": 1', b'"version": 2'), "version 2"),
        (BINARY.replace(b'"version": 1', b'"version": 2'), "version 2"),
        (JSON.replace(b'"scale": -3', b'"scale": -2'), "sha256"),
        (JSON.replace(b'"0000000200000000"', b'"0000000300000000"'), "sha256"),
        (JSON.replace(b'"0000000200000000"', b'"200000000"'), "entry 0 of 'sigma'"),
        (JSON.replace(b'"kind"', b'"kind": 1, "kind"'), "repeats a key"),
        (JSON.replace(b"[3, 2]", b"[99999999999, 99999999999]"), "shape"),
        (JSON.replace(b"true", b"[" * 50 + b"]" * 50), "nested"),
        (b'{"a":' + b"[" * 200_000, "nested"),
        (JSON[:-9], "cut short"),
        (BINARY[:-8], "cut short"),
        (BINARY[:12], "cut short"),
        (BINARY + b"\0", "past its end"),
        (BINARY[:-1] + b"\1", "sha256"),
        (b"1,2", "read_matrix"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused(data, message):
    with pytest.raises(FxFormatError, match=message):
        load(io.BytesIO(data))


@given(st.sampled_from([JSON, BINARY]), st.integers(0, 2000), st.integers(0, 255))
def test_damage_never_changes_what_is_loaded(data, place, byte):
    data = bytearray(data)
    data[place % len(data)] = byte
    try:
        assert described(load(io.BytesIO(data))) == described(SVD)
    except FxError as error:
        assert isinstance(error, FxFormatError)


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch, fault):
    def fail(_):
        raise fault

    (tmp_path / "m.fx").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(fault)):
        save(tmp_path / "m.fx", DENSE)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"m.fx": b"old"}


def test_an_error_names_the_callers_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"m\.fx'$"):
        save(tmp_path / "absent" / "m.fx", DENSE)


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_saving_keeps_links_and_permissions(tmp_path):
    (tmp_path / "private").touch(0o600)
    (tmp_path / "link").symlink_to("private")
    save(tmp_path / "link", DENSE)
    assert (tmp_path / "link").is_symlink() and load(tmp_path / "private").shape == (2, 3)
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "form", [np.asarray, np.float32, sp.csr_array, sp.coo_array, fxsvd.operator]
)
@pytest.mark.parametrize(("name", "memory"), [("m.json", None), ("m.fx", None), ("m.fx", "3MB")])
def test_floats_are_saved_as_they_are(tmp_path, form, name, memory):
    rng = np.random.default_rng(0)
    a = form(rng.normal(size=(600, 200)) * (rng.random((600, 200)) < 0.5) / np.arange(1, 201))
    fxsvd.save(path := tmp_path / name, a)
    read = fxsvd.read_matrix(path, memory=memory)
    for profile in ("fx2", "fx1"):
        expected, found = (fxsvd.svd(each, 2, profile=profile) for each in (a, read))
        assert (found, found.origin) == (expected, expected.origin)
    assert fxsvd.svd(fxsvd.load(path), 2, profile="fx1") == expected
    if memory is None:
        fxsvd.save(again := tmp_path / f"again-{name}", read)
        assert again.read_bytes() == path.read_bytes()
