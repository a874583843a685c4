"""Rows of one length, as columns of numbers and of text.

numpy parses each piece of the text that is tidy. Any other piece is read record by record, which
passes over comments and empty rows, reads a spreadsheet's marks, and finds the line at fault.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxFormatError
from fxsvd.exact.types import Ints
from fxsvd.files import marks
from fxsvd.files.marks import CELL_END
from fxsvd.files.options import Note
from fxsvd.files.records import COMMENT, Record, pieces, records
from fxsvd.files.vocabulary import numbered_cells
from fxsvd.numbers.messages import shown

Floats = NDArray[np.float64]
# What to do about the cell at a line and column, or with no column about the length of the row.
Remedy = Callable[[int, int | None], str]

_PLAIN_NUMBERS = re.compile(
    rf"(?:[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?{CELL_END})*+", re.ASCII
)
# How numpy holds a column of numbers, one of text, and one that is only tested for being empty.
_NUMBER, _TEXT, _UNREAD = "f8", "O", "U1"


class Columns(NamedTuple):
    """The columns that were asked for. Each cell of `texts` is an index into `words`."""

    numbers: Floats
    texts: Ints
    words: list[str]


@dataclass(frozen=True)
class Rows:
    """Text whose rows have cells in the columns of `span`, and only empty ones outside it.

    `mark` is the decimal mark, or None if it is to be told from the numbers. With `plain`, numbers
    have a point and no thousands marks, as a format's specification may demand.
    """

    text: str
    first_line: int
    span: range
    separator: str | None = None
    mark: str | None = None
    plain: bool = False

    def parse(
        self,
        numbers: Sequence[int],
        texts: Sequence[int] = (),
        note: Note = lambda _: None,
        remedy: Remedy = lambda _line, _column: "correct the file",
    ) -> Columns:
        """The columns `numbers`, each cell as its nearest double, and the columns `texts`."""
        remarks: list[str] = []
        mark = "." if self.plain else self.mark or self._decimal_mark(numbers, remedy)
        if mark == "," and not self.mark:
            remarks.append("read commas as decimal marks")
        number_parts, text_parts = [np.empty((0, len(numbers)))], []
        for line, piece in pieces(self.text, self.first_line):
            if mark == "." and (tidy := self._tidy(piece, numbers, texts)):
                values, words = tidy
            else:
                found = list(self._records(piece, line, remedy))
                values = self._numbers(found, numbers, mark, remarks.append, remedy)
                words = [record.cells[column] for record in found for column in texts]
            number_parts.append(values)
            text_parts.append(CELL_END.join([*words, ""]))
        for remark in dict.fromkeys(remarks):
            note(remark)
        values = np.concatenate(number_parts)
        # Each distinct text is kept once, however many rows hold it.
        indices, distinct = numbered_cells("".join(text_parts))
        # Text is the same however it is padded, and whether an accent is stored with its letter.
        words = [unicodedata.normalize("NFC", " ".join(word.split())) for word in distinct]
        return Columns(values, indices.reshape(len(values), len(texts)), words)

    def refuse_where(self, bad: NDArray[np.bool_], cause: str) -> None:
        """Raise `cause` for the first parsed row that `bad` marks, if there is one."""
        if bad.any():
            found = records(self.text, self.first_line, self.separator)
            line, cells = next(islice(found, int(bad.argmax()), None))
            row = (self.separator or " ").join(cells)
            raise FxFormatError(f"line {line}, {shown(row)}: {cause}")

    def _tidy(
        self, piece: str, numbers: Sequence[int], texts: Sequence[int]
    ) -> tuple[Floats, list[str]] | None:
        """The piece as numpy reads it, or None unless that is just what its records hold."""
        if piece.isspace() or not self._splits_alike(piece):
            return None
        lines = piece.lstrip("\n").split("\n")
        first = next(records(lines[0], 1, self.separator), None)
        if first is None or len(first.cells) < self.span.stop:
            return None
        kinds = np.full(len(first.cells), _UNREAD)
        kinds[list(numbers)], kinds[list(texts)] = _NUMBER, _TEXT
        # One field for each run of columns of a kind, so that a wide table has few fields.
        fields = [("", kind, (len(list(run)),)) for kind, run in groupby(kinds.tolist())]
        try:
            table = np.loadtxt(
                lines, fields, comments=None, delimiter=self.separator, quotechar='"', ndmin=1
            )
        except ValueError:
            return None
        outside = [*range(self.span.start), *range(self.span.stop, len(kinds))]
        values = _gathered(table, kinds, _NUMBER, numbers)
        words = _gathered(table, kinds, _TEXT, texts).ravel().tolist()
        if not np.isfinite(values).all() or _gathered(table, kinds, _UNREAD, outside).any():
            return None
        # Without a number to stumble on, numpy takes an empty row for a row of empty texts.
        return (values, words) if numbers or all(map(str.strip, words)) else None

    def _splits_alike(self, piece: str) -> bool:
        """Whether numpy would find the same cells: there is no comment and no stray quote."""
        if ("#" in piece or "%" in piece) and COMMENT.search(piece):
            return False
        if '"' not in piece:
            return True
        inside = rf"[^{self.separator}\n]" if self.separator else r"\S"
        return '"' not in re.sub(rf'"(?<!{inside}")(?:[^"\n]++|"")*+"(?!{inside})', "", piece)

    def _records(self, piece: str, line: int, remedy: Remedy) -> Iterator[Record]:
        margin, stop = self.span.start, self.span.stop
        for record in records(piece, line, self.separator):
            if any(record.cells[:margin]):
                cause = f"column {margin} and any before it are empty in the rows above"
            elif len(record.cells) < stop or any(record.cells[stop:]):
                cause = f"expected {len(self.span)} cells, found {record.width - margin}"
            else:
                yield record
                continue
            raise FxFormatError(f"line {record.line}: {cause}; {remedy(record.line, None)}")

    def _numbers(
        self, found: list[Record], columns: Sequence[int], mark: str, note: Note, remedy: Remedy
    ) -> Floats:
        cells = _joined(found, columns)
        if not self.plain:
            cells = marks.plain_numbers(cells, mark, note)
        good = _PLAIN_NUMBERS.match(cells)
        assert good is not None
        values = np.array(good[0].split(CELL_END)[:-1], np.float64)
        finite = np.isfinite(values)
        if good.end() == len(cells) and finite.all():
            return values.reshape(len(found), len(columns))
        row, at = divmod(len(values) if finite.all() else int(finite.argmin()), len(columns))
        line, cell = found[row].line, found[row].cells[columns[at]]
        what = f"{shown(cell)} is not a finite number" if cell else "the cell is empty"
        raise FxFormatError(
            f"line {line}, column {columns[at] + 1}: {what}; {remedy(line, columns[at])}"
        )

    def _decimal_mark(self, columns: Sequence[int], remedy: Remedy) -> str:
        if not columns or not marks.may_hold_other_marks(self.text, self.separator):
            return "."
        doubt, other_marks = None, False
        for record in self._records(self.text, self.first_line, remedy):
            cells = _joined([record], columns)
            if mark := marks.proven_mark(cells):
                return mark
            if doubt is None and (number := marks.EITHER_MARK.search(cells)):
                doubt = f"line {record.line}: the mark in {shown(number[0])}"
            other_marks |= "," in cells or self.separator == ";"
        if doubt and other_marks:
            raise FxFormatError(
                f"{doubt} could be a decimal or a thousands mark; "
                "pass --decimal point or --decimal comma"
            )
        return "."


def _joined(found: list[Record], columns: Sequence[int]) -> str:
    return CELL_END.join([*(record.cells[column] for record in found for column in columns), ""])


def _gathered(
    table: NDArray[Any], kinds: NDArray[np.str_], kind: str, columns: Sequence[int]
) -> NDArray[Any]:
    """These columns, which are all of one kind, out of numpy's fields."""
    runs = [table[name] for name in table.dtype.names or () if table[name].dtype == kind]
    together = np.hstack([np.empty((len(table), 0), kind), *runs])
    return together.take(np.flatnonzero(kinds == kind).searchsorted(columns), axis=1)
