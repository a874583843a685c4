"""Lines of numbers, parsed by numpy. The line at fault is sought only after numpy refuses."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from fxsvd.errors import FxFormatError
from fxsvd.numbers.messages import shown

Floats = NDArray[np.float64]

_PIECE = 1 << 20
_NUMBER = re.compile(r"[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?", re.ASCII)
# A spreadsheet's #N/A is a bad cell, not a comment, so a comment's # is followed by a space.
_NO_DATA = re.compile(r'[\s,;|"]*+(?:$|%|#++(?:\s|$))')
_CONTENT = re.compile(r"^[^\S\n]*+\S.*", re.MULTILINE)


def data_lines(text: str, first_line: int = 1) -> Iterator[tuple[int, re.Match[str]]]:
    """The number and span of each line that is neither blank nor a comment."""
    number, counted = first_line, 0
    for line in _CONTENT.finditer(text):
        if not _NO_DATA.match(line[0]):
            number += text.count("\n", counted, line.start())
            counted = line.start()
            yield number, line


@dataclass(frozen=True)
class Rows:
    """Text that should be rows of finite numbers, with a decimal point, all of one length."""

    text: str
    first_line: int
    separator: str | None = None
    skipped_columns: int = 0

    def parse(self, width: int) -> Floats:
        """The numbers, each as its nearest double. Blank lines and comments are passed over."""
        parts, start, number = [np.empty((0, width))], 0, self.first_line
        while start < len(self.text):
            stop = self.text.find("\n", start + _PIECE) + 1 or len(self.text)
            lines = self.text[start:stop].split("\n")
            part = self._load(lines, width)
            if part is None:
                lines = ["" if _NO_DATA.match(line) else self._trimmed(line) for line in lines]
                part = self._load(lines, width)
            if part is None:
                raise self._fault(lines, number, width)
            parts.append(part)
            start, number = stop, number + len(lines) - 1
        return np.concatenate(parts)

    def refuse_where(self, bad: NDArray[np.bool_], cause: str) -> None:
        """Raise `cause` for the first parsed row that `bad` marks, if there is one."""
        if bad.any():
            lines = data_lines(self.text, self.first_line)
            number, line = next(islice(lines, int(bad.argmax()), None))
            raise FxFormatError(f"line {number}, {shown(line[0].strip())}: {cause}")

    def remedy(self, line: int, column: int) -> str:
        """What to do about a bad cell, or with column 0 about a row of the wrong length."""
        return "correct the file"

    def _trimmed(self, line: str) -> str:
        return line.rstrip(" \t" + (self.separator or ""))

    def _load(self, lines: list[str], width: int) -> Floats | None:
        if not any(map(str.strip, lines)):
            return np.empty((0, width))
        try:
            part = np.loadtxt(lines, delimiter=self.separator, comments=None, ndmin=2)
        except ValueError:
            return None
        return part if part.shape[1] == width and np.isfinite(part).all() else None

    def _fault(self, lines: list[str], number: int, width: int) -> FxFormatError:
        while len(lines) > 1:
            half = len(lines) // 2
            if self._load(lines[:half], width) is None:
                lines = lines[:half]
            else:
                lines, number = lines[half:], number + half
        found = [cell.strip() for cell in lines[0].split(self.separator)]
        for column, cell in enumerate(found, 1):
            if not _NUMBER.fullmatch(cell) or not np.isfinite(float(cell)):
                what = f"{shown(cell)} is not a finite number" if cell else "the cell is empty"
                place = f"line {number}, column {column + self.skipped_columns}"
                return FxFormatError(f"{place}: {what}; {self.remedy(number, column)}")
        return FxFormatError(
            f"line {number}: expected {width} numbers, found {len(found)}; {self.remedy(number, 0)}"
        )
