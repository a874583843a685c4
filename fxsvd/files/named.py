"""A dict of named matrices and results as one document of the stored form."""

from collections.abc import Mapping
from typing import Any

from fxsvd.errors import FxError, FxFormatError, FxTypeError, FxValueError
from fxsvd.files.document import Document, Words, member
from fxsvd.files.kinds import Storable, from_document, to_document
from fxsvd.numbers.messages import shown

NAMED = "named"


def named_document(values: Mapping[Any, object]) -> Document:
    members: list[dict[str, Any]] = []
    arrays: dict[str, Words] = {}
    for number, (name, value) in enumerate(values.items()):
        if not isinstance(name, str):
            raise FxTypeError(f"the key {shown(name)} is no string; name each value with one")
        if not (name.isascii() and name.isprintable()):
            raise FxValueError(f"the key {shown(name)} is not printable ASCII; rename it")
        if isinstance(value, Mapping):
            raise FxTypeError(f"{shown(name)} is a dict in a dict; flatten it, with keys as 'a.b'")
        try:
            part = to_document(value)
        except FxError as error:
            raise type(error)(f"{shown(name)}: {error}") from None
        members.append({"name": name, "kind": part.kind, "fields": part.fields})
        arrays |= {f"{number}/{own}": words for own, words in part.arrays.items()}
    return Document(NAMED, {"members": members}, arrays)


def named_values(document: Document) -> dict[str, Storable]:
    members = member(document.fields, "members", list)
    owned: dict[str, dict[str, Words]] = {str(number): {} for number in range(len(members))}
    for full_name, words in document.arrays.items():
        number, _, own = full_name.partition("/")
        if number not in owned:
            raise FxFormatError(f"the array {shown(full_name)} belongs to no member")
        owned[number][own] = words
    in_order = [f"{number}/{own}" for number, arrays in owned.items() for own in arrays]
    if in_order != list(document.arrays):
        raise FxFormatError("the arrays are not in the order of their members")
    values: dict[str, Storable] = {}
    for entry, arrays in zip(members, owned.values(), strict=True):
        if (name := member(entry, "name", str)) in values:
            raise FxFormatError(f"the name {shown(name)} is listed twice")
        try:
            part = Document(member(entry, "kind", str), member(entry, "fields", dict), arrays)
            values[name] = from_document(part)
        except FxError as error:
            raise type(error)(f"{shown(name)}: {error}") from None
    return values
