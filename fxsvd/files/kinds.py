"""Matrices and results to and from the documents of the stored form."""

import re
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fxsvd.api.eig_result import Eig
from fxsvd.api.origin import Origin
from fxsvd.api.svd_result import Svd
from fxsvd.errors import FxFormatError, FxTypeError
from fxsvd.exact.types import Ints
from fxsvd.files.document import MAX_INTEGER, Document, Words, checked_shape, member
from fxsvd.files.entries import Entries, FileMatrix
from fxsvd.numbers.array import FxArray
from fxsvd.numbers.convert import scaled_from
from fxsvd.numbers.field import ONE, P, from_residues
from fxsvd.numbers.fx import Fx
from fxsvd.numbers.messages import position, shown
from fxsvd.operators.base import Operator
from fxsvd.operators.build import as_given, as_operator, dense_values, is_array
from fxsvd.operators.dense import DenseMatrix
from fxsvd.operators.given import GivenDense, GivenSparse
from fxsvd.operators.sparse import SparseMatrix
from fxsvd.operators.streamed import StreamedMatrix

Storable: TypeAlias = FxArray | SparseMatrix | Svd | Eig

DENSE_FLOATS, SPARSE_FLOATS = FLOAT_KINDS = "dense-floats", "sparse-floats"
SPARSE_KINDS = "sparse", SPARSE_FLOATS
MATRIX_KINDS = "dense", "sparse", *FLOAT_KINDS

_ARRAYS = {
    "dense": ["values"],
    "sparse": ["indptr", "indices", "values"],
    DENSE_FLOATS: ["values"],
    SPARSE_FLOATS: ["indptr", "indices", "values"],
    "svd": ["u", "sigma", "v"],
    "eig": ["values", "vectors"],
}


def to_document(value: object) -> Document:
    if isinstance(value, Svd | Eig):
        return _result_document(value)
    # What the grid cannot hold at all is refused, since `load` gives the matrix on it.
    on_grid = _grid_document(value)
    return _floats_document(value) or on_grid


def _floats_document(value: object) -> Document | None:
    """A matrix of floats as it is, if the grid would change it."""
    if isinstance(value, FileMatrix):
        value = value.plain()
    elif is_array(value):
        value = dense_values(value)
        if isinstance(value, FxArray) or value.ndim != 2 or value.size == 0:
            return None
        value = GivenDense(value)
    if not isinstance(matrix := as_given(value), GivenDense | GivenSparse):
        return None
    if matrix.values.dtype.kind != "f" or matrix.values.itemsize > 8:
        return None
    values = np.ascontiguousarray(matrix.values, np.float64)
    # Scaling by a power of two and dropping a fraction are exact in any rounding mode.
    if np.array_equal(units := values * ONE, np.trunc(units)):
        return None
    if isinstance(matrix, GivenDense):
        return Document(DENSE_FLOATS, {}, {"values": values.view(np.uint64)})
    if matrix.pattern.groups is not None:
        return None
    nonzero = values.view(np.uint64) << 1 != 0
    starts = np.append(0, np.cumsum(nonzero))[matrix.pattern.starts]
    arrays = {
        "indptr": starts,
        "indices": matrix.pattern.columns[nonzero].astype(np.int64),
        "values": values[nonzero],
    }
    words = {name: array.view(np.uint64) for name, array in arrays.items()}
    return Document(SPARSE_FLOATS, {"shape": [int(side) for side in matrix.shape]}, words)


def _grid_document(value: object) -> Document:
    if isinstance(value, Operator) or hasattr(value, "tocoo"):
        value = as_operator(value)
    if isinstance(value, StreamedMatrix):
        value = value.loaded("saving")
    if isinstance(value, SparseMatrix):
        arrays = {"indptr": value.indptr.view(np.uint64), "indices": value.indices.view(np.uint64)}
        arrays["values"] = FxArray.adopt(value.scaled).raw
        return Document("sparse", {"shape": [int(side) for side in value.shape]}, arrays)
    if isinstance(value, DenseMatrix):
        value = FxArray.adopt(value.scaled)
    if isinstance(value, Operator):
        raise FxTypeError(f"a {type(value).__name__} cannot be saved; save the matrices in it")
    return Document(
        "dense", {}, {"values": FxArray.adopt(scaled_from(value, refuse_loss=True)).raw}
    )


def _result_document(result: Svd | Eig) -> Document:
    kind = "svd" if isinstance(result, Svd) else "eig"
    names = _ARRAYS[kind] + ["residual"] * (result.residual is not None)
    arrays = {name: np.asarray(getattr(result, name).raw, np.uint64) for name in names}
    fields = {
        "digest": result.digest(),
        "profile": result.profile,
        "converged": np.asarray(result.converged).tolist(),
        "iterations": np.asarray(result.iterations).tolist(),
        "origin": result.origin and origin_fields(result.origin),
    }
    return Document(kind, fields, arrays)


def origin_fields(origin: Origin) -> dict[str, Any]:
    """An origin as JSON that every language reads exactly."""
    parameters = {
        name: {"integer": str(value)} if type(value) is int and abs(value) > MAX_INTEGER else value
        for name, value in origin.parameters.items()
    }
    return {
        "solver": origin.solver,
        "parameters": parameters,
        "input_digest": origin.input_digest,
        "scale": origin.scale,
    }


def from_document(document: Document) -> Storable:
    check_arrays(document)
    if document.kind in FLOAT_KINDS:
        matrix = float_entries(document).scaled(0, lambda _: None).rounded
        assert isinstance(matrix, DenseMatrix | SparseMatrix)
        return FxArray.adopt(matrix.scaled) if isinstance(matrix, DenseMatrix) else matrix
    if document.kind == "dense":
        return _numbers(document, "values")
    return _sparse(document) if document.kind == "sparse" else _result(document)


def float_entries(document: Document) -> Entries:
    """The matrix in a document of one of the FLOAT_KINDS."""
    check_arrays(document)
    values = as_floats(document.arrays["values"])
    if document.kind == DENSE_FLOATS:
        return Entries(values.shape, values, is_saved=True)
    shape, starts, columns = _pattern(document)
    return Entries(shape, values, (np.repeat(np.arange(shape[0]), np.diff(starts)), columns))


def as_floats(words: Words) -> NDArray[np.float64]:
    return np.asarray(words, np.uint64).view(np.float64)


def check_arrays(document: Document) -> None:
    if document.kind not in _ARRAYS:
        raise FxFormatError(f"the kind {shown(document.kind)} is not one of {', '.join(_ARRAYS)}")
    expected, found = _ARRAYS[document.kind], list(document.arrays)
    if found != expected and (document.kind in MATRIX_KINDS or found != [*expected, "residual"]):
        raise FxFormatError(f"expected the arrays {expected}, and found {shown(found)}")


def _numbers(document: Document, name: str) -> FxArray:
    words = document.arrays[name]
    check_residues(name, words, 0, words.shape)
    return FxArray.adopt(from_residues(words))


def check_residues(name: str, words: Words, start: int, shape: tuple[int, ...]) -> None:
    """Refuse any word of p or more in the run that begins at flat index `start` of an array."""
    if words.max(initial=0) >= P:
        first = int(np.argmax(words >= P))
        raise FxFormatError(
            f"{name}{list(position(start + first, shape))} is {int(words.flat[first]):016x}, "
            f"and a residue is below p = {P:x}"
        )


def _sparse(document: Document) -> SparseMatrix:
    values = _numbers(document, "values").scaled
    return SparseMatrix(*_pattern(document), values)


def _pattern(document: Document) -> tuple[tuple[int, int], Ints, Ints]:
    """A sparse matrix's shape, where each row starts, and each entry's column."""
    shape, (indptr, indices, values) = sparse_shape(document), document.arrays.values()
    check_indptr(indptr, len(values))
    starts = indptr.astype(np.int64)
    check_rows(starts, indices, values, shape[1])
    return shape, starts, indices.astype(np.int64)


def sparse_shape(document: Document) -> tuple[int, int]:
    shape = tuple(checked_shape([side])[0] for side in member(document.fields, "shape", list))
    indptr, indices, values = document.arrays.values()
    if (
        len(shape) != 2
        or indptr.shape != (shape[0] + 1,)
        or not indices.shape == values.shape == (values.size,)
    ):
        raise FxFormatError("the sparse arrays do not fit the matrix's shape")
    return shape[0], shape[1]


def check_indptr(indptr: Words, count: int) -> None:
    if indptr[0] != 0 or indptr[-1] != count or (indptr[1:] < indptr[:-1]).any():
        raise FxFormatError("indptr must rise from 0 to the number of entries")


def check_rows(starts: Ints, indices: Words, values: Words, columns: int) -> None:
    in_order = np.ones(len(values) + 1, dtype=bool)
    in_order[1:-1] = indices[1:] > indices[:-1]
    in_order[starts] = True
    if not in_order.all() or (indices >= columns).any() or not values.all():
        raise FxFormatError(
            "each row must list nonzero entries, in ascending columns of the matrix"
        )


def _result(document: Document) -> Svd | Eig:
    fields = document.fields
    parts: dict[str, Any] = {name: _numbers(document, name) for name in document.arrays}
    stack = _stack_shape(parts, document.kind)
    if "residual" in parts and parts["residual"].ndim == 0:
        parts["residual"] = Fx.from_scaled(int(parts["residual"].scaled))
    origin = _optional(fields, "origin", dict)
    result = (Svd if document.kind == "svd" else Eig)(
        **parts,
        converged=_each(fields, "converged", bool, stack),
        iterations=_each(fields, "iterations", int, stack),
        profile=_optional(fields, "profile", str),
        origin=None if origin is None else _origin(origin),
    )
    if result.digest() != member(fields, "digest", str):
        raise FxFormatError(f"the result's digest is {result.digest()}, not the one recorded")
    return result


def _stack_shape(parts: dict[str, FxArray], kind: str) -> tuple[int, ...]:
    """The shape of the stack that a result covers, if its arrays agree on it and on k."""
    values = parts["sigma" if kind == "svd" else "values"].shape
    vectors = [parts[name].shape for name in ("u", "v", "vectors") if name in parts]
    agree = all(len(shape) >= 2 and shape[:-2] + shape[-1:] == values for shape in vectors)
    if not agree or ("residual" in parts and parts["residual"].shape not in (values, values[:-1])):
        raise FxFormatError("the shapes of the result's arrays do not agree")
    return values[:-1]


def _optional(holder: dict[str, Any], key: str, kind: type) -> Any:
    return None if holder.get(key) is None else member(holder, key, kind)


def _each(fields: dict[str, Any], key: str, kind: type, stack: tuple[int, ...]) -> Any:
    """One value for the whole result, or an array with one for each matrix of the stack."""
    if not isinstance(fields.get(key), list):
        return _optional(fields, key, kind)
    items = [fields[key]]
    for size in stack:
        if not all(isinstance(item, list) and len(item) == size for item in items):
            raise FxFormatError(f"{key!r} does not have the stack's shape {stack}")
        items = [inner for item in items for inner in item]
    return np.array([member({key: item}, key, kind) for item in items], kind).reshape(stack)


def _origin(fields: dict[str, Any]) -> Origin:
    parameters = {
        name: _parameter(value) for name, value in member(fields, "parameters", dict).items()
    }
    input_digest = _optional(fields, "input_digest", str)
    return Origin(
        member(fields, "solver", str), parameters, input_digest, member(fields, "scale", int)
    )


def _parameter(value: object) -> int | str | None:
    if value is None or isinstance(value, int | str):
        return value
    if not re.fullmatch(r"-?[0-9]{1,100}", text := member(value, "integer", str)):
        raise FxFormatError(f"the parameter {shown(text)} is not an integer of up to 100 digits")
    return int(text)
