"""Text as records of cells, each with the number of its line. `csv` takes care of quotes."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

# A spreadsheet's #N/A is a bad cell, not a comment, so a comment's # is followed by a space.
_COMMENT_MARK = r"(?:%|#++(?!\S))"
COMMENT = re.compile(rf"^[^\S\n]*+{_COMMENT_MARK}(.*)", re.MULTILINE)
# A spreadsheet saves an empty row as bare separators, and a comment as the only cell of its row.
_BARE = r'[\s,;|"]*+'
_NO_DATA = re.compile(
    rf'\s*+{_COMMENT_MARK}|{_BARE}(?:{_COMMENT_MARK}(?:[^"]*+"|[^,;|\t]*+))?{_BARE}$'
)
_CONTENT = re.compile(r"^[^\S\n]*+\S.*", re.MULTILINE)
_BLANKS_AFTER_QUOTE = re.compile(r'" ++(?=[,;|\t\n])')
_MAX_LINES_IN_A_RECORD = 100
_PIECE = 1 << 20


class Record(NamedTuple):
    """One row of a file: the line that it begins on, and its cells without quotes or padding."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def width(self) -> int:
        """The number of cells up to the last that is not empty."""
        width = len(self.cells)
        while width and not self.cells[width - 1]:
            width -= 1
        return width


def holds_data(line: str) -> bool:
    """Whether a line is neither blank nor a comment."""
    return not _NO_DATA.match(line)


def data_lines(text: str, first_line: int = 1) -> Iterator[tuple[int, re.Match[str]]]:
    """The number and span of each line that holds data."""
    number, counted = first_line, 0
    for line in _CONTENT.finditer(text):
        if holds_data(line[0]):
            number += text.count("\n", counted, line.start())
            counted = line.start()
            yield number, line


def pieces(text: str, first_line: int) -> Iterator[tuple[int, str]]:
    """The text in runs of whole records that are small enough to split at once."""
    start = 0
    while start < len(text):
        stop = text.find("\n", start + _PIECE) + 1 or len(text)
        if text.count('"', start, stop) % 2 and (closing := text.find('"', stop)) >= 0:
            stop = text.find("\n", closing) + 1 or len(text)
        yield first_line, text[start:stop]
        first_line += text.count("\n", start, stop)
        start = stop


def records(text: str, first_line: int, separator: str | None) -> Iterator[Record]:
    """The records that hold data. A separator of None is any run of blanks."""
    for number, piece in pieces(text, first_line):
        lines, at = piece.split("\n"), 0
        while at < len(lines):
            taken = 1
            if holds_data(lines[at]):
                cells, taken = split(lines, at, separator)
                if any(cells):
                    yield Record(number + at, cells)
            at += taken


def split(lines: list[str], at: int, separator: str | None) -> tuple[list[str], int]:
    """The cells of the record that begins on `lines[at]`, and the number of lines that it takes."""
    if '"' in lines[at]:
        span = range(at, min(at + _MAX_LINES_IN_A_RECORD, len(lines)))
        tidied = (_for_csv(lines[index], separator) for index in span)
        reader = csv.reader(tidied, delimiter=separator or " ", skipinitialspace=True, strict=True)
        try:
            return [cell.strip() for cell in next(reader)], reader.line_num
        except csv.Error:
            pass  # The quotes do not enclose whole cells, so they are part of the text.
    return [cell.strip() for cell in lines[at].split(separator)], 1


def _for_csv(line: str, separator: str | None) -> str:
    if separator is None:
        return " ".join(line.split()) + "\n"
    return _BLANKS_AFTER_QUOTE.sub('"', line + "\n")
