"""CSV and whitespace text: finding the rows of numbers under a title or header."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

import numpy as np

from fxsvd.errors import FxFormatError
from fxsvd.files.marks import guess_separator, unquote, with_decimal_points, without_grouping_spaces
from fxsvd.files.options import SEPARATORS, Note, ReadOptions
from fxsvd.files.rows import Floats, Rows, data_lines
from fxsvd.numbers.messages import shown

MAX_HEADER_LINES = 100
_SAMPLE_LINES, _SAMPLE_CHARACTERS = MAX_HEADER_LINES + 20, 4000
_ONLY_NUMBERS = re.compile(r'[-+\d\s.,;|"eE]++')
# What belongs to the data even if it is no number: it must be refused, not skipped as a header.
_DATUM = re.compile(r"[-+]?(?:[.,]?\d[-+\d.,e]*+|nan|inf|infinity)|n/?a|null|#.*[!?]|#n/a", re.I)


class _TableRows(Rows):
    def remedy(self, line: int, column: int) -> str:
        options = []
        if line == self.first_line or column == 0:
            options.append(f"--skip-rows {self.first_line} if line {self.first_line} is a header")
        if line == self.first_line and column == 1:
            options.append(f"--skip-columns {self.skipped_columns + 1} for row labels")
        return "correct the file" + (f", or pass {' and '.join(options)}" if options else "")


@dataclass(frozen=True)
class Table:
    """The numbers of a text file, with the text that they came from and the text above it."""

    values: Floats
    rows: Rows
    preamble: str

    @property
    def names(self) -> list[str]:
        """The names on the last line above the numbers, if it has one for each column."""
        above = self.preamble.rstrip().rpartition("\n")[2].lstrip("#%")
        names = _filled(above, self.rows.separator)
        return names if len(names) == self.values.shape[1] else []


def read_table(text: str, options: ReadOptions, note: Note) -> Table:
    text = text.replace("−", "-")
    if options.skip_rows:
        skipped = min(options.skip_rows, len(text))
        text = "\n" * skipped + "".join(text.split("\n", skipped)[skipped:])
    written = SEPARATORS[options.separator] if options.separator else guess_separator(_sample(text))
    text, separator = unquote(text, written)
    text = _without_labels(text, separator, options.skip_columns or 0)
    first_line, start = _first_row(text, separator, options, note)
    body = without_grouping_spaces(text[start:], note) if separator else text[start:]
    if separator != ",":
        body = with_decimal_points(body, first_line, written, options.decimal, note)
    elif options.decimal == "comma" and "." in body:
        raise FxFormatError("--decimal comma cannot apply where commas separate the cells")
    body, margin = _without_margin(body, separator, note)
    rows = _TableRows(body, first_line, separator, (options.skip_columns or 0) + margin)
    first_row = body.partition("\n")[0]
    width = len(_filled_to_end(first_row, separator))
    values = rows.parse(width)
    if separator and first_row.count(separator) >= width:
        note(f"skipped the empty cells after column {rows.skipped_columns + width}")
    return Table(values, rows, text[:start])


def note_counters(table: Table, options: ReadOptions, note: Note) -> None:
    """Say so if the first row or column looks like numbering, since it is kept as data."""
    if options.skip_rows is None and _counts(table.values[0]):
        line = table.rows.first_line
        note(f"line {line} counts 0, 1, 2 ... and is read as data; --skip-rows {line} drops it")
    if options.skip_columns is None and _counts(table.values[:, 0]):
        note("the first column counts its rows and is read as data; --skip-columns 1 drops it")


def _counts(values: Floats) -> bool:
    return len(values) >= 3 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _sample(text: str) -> list[str]:
    """The first lines that hold numbers alone, or else the first lines of any kind."""
    lines = [line[0] for _, line in islice(data_lines(text), _SAMPLE_LINES)]
    if not lines:
        raise FxFormatError("there are no numbers to read")
    lines = [line[:_SAMPLE_CHARACTERS] for line in lines]
    return [line for line in lines if _ONLY_NUMBERS.fullmatch(line)] or lines


def _filled_to_end(line: str, separator: str | None) -> list[str]:
    """A line's cells, up to the last that is not empty."""
    return [cell.strip() for cell in line.rstrip(" \t" + (separator or "")).split(separator)]


def _filled(line: str, separator: str | None) -> list[str]:
    return [cell for cell in _filled_to_end(line, separator) if cell]


def _first_row(
    text: str, separator: str | None, options: ReadOptions, note: Note
) -> tuple[int, int]:
    """The number and offset of the line where the data begins."""
    widths = Counter(len(_filled(line, separator)) for line in reversed(_sample(text)))
    headers: list[tuple[int, str]] = []
    for number, line in islice(data_lines(text), MAX_HEADER_LINES + 1):
        if not _is_header(_filled(line[0], separator), widths.most_common(1)[0][0]):
            if headers and options.skip_columns is None:
                _refuse_unnamed_column(*headers[-1], line[0], separator)
            for skipped, header in headers:
                note(f"skipped line {skipped} as a title or header: {shown(header.strip())}")
            return number, line.start()
        headers.append((number, line[0]))
    number, last = headers[-1]
    raise FxFormatError(
        f"found no row of numbers up to line {number}, {shown(last.strip())}; "
        "if there is one, pass --separator or --skip-rows"
    )


def _is_header(cells: list[str], width: int) -> bool:
    data = [bool(_DATUM.fullmatch(cell)) for cell in cells]
    # A title may hold a number. A full row that does is data with a bad cell.
    return not any(data) or (not data[0] and len(cells) != width)


def _refuse_unnamed_column(number: int, header: str, row: str, separator: str | None) -> None:
    """pandas leaves the name of its index empty, and R leaves it out."""
    names, cells = _filled_to_end(header, separator), _filled_to_end(row, separator)
    left_empty = len(names) == len(cells) and not names[0] and cells[0]
    if left_empty or (1 < len(names) == len(cells) - 1 and cells[0] == "1" and separator):
        raise FxFormatError(
            f"the header on line {number} gives the first column no name, so it may hold row "
            "labels; pass --skip-columns 1 to drop it or --skip-columns 0 to keep it"
        )


def _without_labels(text: str, separator: str | None, count: int) -> str:
    if count == 0:
        return text
    # A row that would be left blank keeps its label, and so is refused rather than dropped.
    mark = separator or ""
    cell = rf"[^{mark}\n]*+[{mark}]" if separator else r"[^\S\n]*+\S++"
    labels = rf"^(?![^\S\n]*+(?:%|#++\s))(?:{cell}){{{min(count, len(text))}}}+"
    return re.sub(rf"{labels}(?=[{mark} \t]*+\S)", "", text, flags=re.MULTILINE)


def _without_margin(body: str, separator: str | None, note: Note) -> tuple[str, int]:
    """The rows without the empty columns that a table away from a sheet's corner begins with."""
    if separator is None or not body.startswith(separator):
        return body, 0
    margin = min(len(row[0]) - len(row[0].lstrip(separator)) for _, row in data_lines(body))
    if margin:
        note(f"skipped {margin} empty column{'s' * (margin > 1)} on the left")
    return re.sub(rf"^[{separator}]{{{margin}}}", "", body, flags=re.MULTILINE), margin
