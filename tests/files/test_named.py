from dataclasses import replace

import numpy as np
import pytest

import fxsvd
from fxsvd.files.named import named_document, named_values

M = [[2, 1], [1, 2]]


@pytest.mark.parametrize("name", ["all.json", "all.fx"])
def test_a_dict_comes_back_in_order(tmp_path, name):
    links = fxsvd.sparse([0.5], [0], [1], (2, 2))
    saved = {"z/1": fxsvd.svd(M), "": fxsvd.eigh(M), "links": links, "M": M}
    fxsvd.save(tmp_path / name, saved)
    found = fxsvd.load(tmp_path / name)
    assert list(found) == list(saved) and found["z/1"].origin == saved["z/1"].origin
    assert found["z/1"] == saved["z/1"] and found[""] == saved[""] and (found["M"] == M).all()
    assert (found["links"].toarray() == links.toarray()).all()
    with pytest.raises(fxsvd.FxFormatError, match="dict of named values"):
        fxsvd.read_matrix(tmp_path / name)
    fxsvd.save(tmp_path / name, {})
    assert fxsvd.load(tmp_path / name) == {}


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ({1: M}, "no string"),
        ({"σ": M}, "ASCII"),
        ({"a": {}}, "in a dict"),
        ({"a": [np.nan]}, "'a'"),
    ],
)
def test_what_cannot_be_stored_is_named(tmp_path, value, words):
    with pytest.raises(fxsvd.FxError, match=words):
        fxsvd.save(tmp_path / "all.fx", value)


def test_a_document_must_keep_the_rules():
    good = named_document({"a": M, "b": M})
    first, _ = good.fields["members"]
    for change, words in [
        ({"fields": {"members": [first, first]}}, "twice"),
        ({"fields": {"members": [first]}}, "no member"),
        ({"fields": {"members": [first, first | {"name": "b", "kind": "named"}]}}, "the kind"),
        ({"arrays": dict(reversed(good.arrays.items()))}, "order"),
    ]:
        with pytest.raises(fxsvd.FxFormatError, match=words):
            named_values(replace(good, **change))
