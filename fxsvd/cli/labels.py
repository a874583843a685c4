"""A result's vectors as CSV, each row beside the label or id that the input file gives it."""

import codecs
import csv
from pathlib import Path

from fxsvd.api.eig_result import Eig
from fxsvd.api.svd_result import Svd
from fxsvd.files.atomic import atomic_write
from fxsvd.files.labels import Labels

# A spreadsheet runs a cell that begins with one of these, unless an apostrophe comes first. A
# label's own apostrophe gets one too, so that a program can always take one off.
_NEEDS_APOSTROPHE = ("=", "+", "-", "@", "'")


def write_labelled(path: Path, result: Svd | Eig, labels: Labels) -> None:
    """Write a line for each row of u and of v, or for each row of the eigenvectors."""
    if isinstance(result, Svd):
        sides = [("u", result.u, labels.rows), ("v", result.v, labels.columns)]
    else:
        names = labels.columns if labels.rows is None else labels.rows
        sides = [("vectors", result.vectors, names)]
    with atomic_write(path) as stream:
        # Without a byte-order mark, a spreadsheet takes UTF-8 for the local encoding.
        text = codecs.getwriter("utf-8-sig")(stream)
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        writer.writerow(["array", "row", "label", *range(1, sides[0][1].shape[1] + 1)])
        for array, vectors, names in sides:
            called = [""] * len(vectors) if names is None else map(_inert, names.tolist())
            for row, (label, entries) in enumerate(zip(called, vectors.to_float(), strict=True)):
                writer.writerow([array, row, label, *entries.tolist()])


def _inert(label: int | str) -> int | str:
    return f"'{label}" if isinstance(label, str) and label.startswith(_NEEDS_APOSTROPHE) else label
