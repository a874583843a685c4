"""Where a text file's rows begin and end, and what the lines above them call the columns.

All of it is told from a sample of the first records. `Rows` then holds every row to it.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from fxsvd.errors import FxFormatError, FxValueError
from fxsvd.files.marks import guess_separator
from fxsvd.files.options import DECIMALS, SEPARATORS, Note, ReadOptions
from fxsvd.files.records import Record, data_lines, holds_data, records, split
from fxsvd.files.rows import Rows
from fxsvd.files.words import UNNAMED, is_datum, is_whole, mostly_text, named_ends
from fxsvd.numbers.messages import shown

MAX_HEADER_LINES = 100
_SAMPLE_LINES, _SAMPLE_CHARACTERS = MAX_HEADER_LINES + 20, 4000
# A title is never this wide, so the sample can end after a few such records.
_WIDE, _WIDE_RECORDS = 1000, 8
_NEAREST_LINES = 3
_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")


@dataclass(frozen=True)
class Layout:
    """A file's rows, a sample of them, and the text above them. Columns count from 0.

    `names` has a name for each column, or is empty. They come from `header`, or else from a
    comment or a skipped line, which says less: it never marks a column as an index.
    """

    rows: Rows
    sample: list[Record]
    preamble: str
    header: Record | None
    names: list[str]
    last: Record
    options: ReadOptions

    @property
    def has_index(self) -> bool:
        """Whether the header leaves the first column unnamed, as pandas and R do."""
        first, *others = self.names[self.rows.span.start :] or ["?"]
        return bool(self.header and UNNAMED.fullmatch(first) and others and all(others))

    @property
    def columns(self) -> range:
        """The columns that hold data, unless the caller picks others."""
        span, skipped = self.rows.span, self.options.skip_columns
        start = span.start + self.has_index if skipped is None else max(skipped, span.start)
        if start >= span.stop:
            raise FxValueError(f"--skip-columns {skipped} leaves none of the {span.stop} columns")
        return range(start, span.stop)

    def cells(self, column: int) -> list[str]:
        """The sample's cells in a column."""
        return _column(self.sample, column)

    def picked(self) -> list[int] | None:
        """The columns that the caller picked, if any."""
        if self.options.columns is None:
            return None
        picked = [column for choice in self.options.columns for column in self._meant(choice)]
        if len(set(picked)) < len(picked):
            raise FxValueError("--columns picks a column twice; list each one once")
        if min(picked) < self.rows.span.start:
            raise FxValueError(f"--columns picks column {min(picked) + 1}, which is empty")
        return picked

    def _meant(self, choice: int | str) -> Sequence[int]:
        width, name = self.rows.span.stop, str(choice).strip()
        if numbers := _RANGE.fullmatch(name):
            first, last = int(numbers[1]), int(numbers[2] or numbers[1])
            if 1 <= first <= last <= width:
                return range(first - 1, last)
        found = [at for at, own in enumerate(self.names) if own == name] or [
            at for at, own in enumerate(self.names) if own.casefold() == name.casefold()
        ]
        if len(found) == 1:
            return found
        names = f", or one of {shown(', '.join(filter(None, self.names)))}" if self.names else ""
        raise FxValueError(
            f"--columns: {'several columns are' if found else 'no column is'} called {shown(name)}"
            f"; give a number from 1 to {width}{'' if found else names}"
        )

    def remedy(self, line: int, column: int | None, *others: str) -> str:
        """What to do about a fault at this line. `others` are further options that may help."""
        first, options = self.rows.first_line, list(others)
        # If the first two rows differ in length, either may be the one at fault.
        at_top = line <= self.sample[:2][-1 if column is None else 0].line
        # Below a header, a row with a number in it is data, and advice to skip it would lose it.
        if at_top and not (self.header and any(map(is_datum, self.sample[0].cells))):
            index = " --skip-columns 1" if not self.sample[0].cells[0] and column == 0 else ""
            options.insert(0, f"--skip-rows {first}{index} if line {first} is a header")
        if first < line == self.last.line:
            options.append(f"{self.footer_option(1)} if line {line} is a footer")
        return ", or pass ".join(["correct the file", *options])

    def footer_option(self, more: int) -> str:
        return f"--skip-footer {(self.options.skip_footer or 0) + more}"


def find_layout(text: str, options: ReadOptions, graph: bool, note: Note) -> Layout:
    """The layout of a table or, if it is known to be a `graph`, of a list of pairs of ids."""
    skipped = options.skip_rows or 0
    body = _without_footer(text[_offset(text, skipped) :], options.skip_footer or 0)
    lines = [line[0][:_SAMPLE_CHARACTERS] for _, line in islice(data_lines(body), _SAMPLE_LINES)]
    if not lines:
        raise FxFormatError("there are no numbers to read")
    separator = SEPARATORS[options.separator] if options.separator else guess_separator(lines)
    if options.decimal == "comma" and separator == "," and "." in body and '"' not in body:
        raise FxFormatError("--decimal comma cannot apply where commas separate the cells")

    sample = _sample(records(body, skipped + 1, separator))
    start = _first_row(sample, options.skip_columns or 0, graph)
    above, sample = sample[:start], sample[start:]
    for record in above:
        title = (separator or " ").join(record.cells[: record.width])
        note(f"skipped line {record.line} as a title or header: {shown(title)}")
    span = _span(sample, above[-1:], note)
    body = body[_offset(body, sample[0].line - 1 - skipped) :]
    rows = Rows(body, sample[0].line, span, separator, DECIMALS.get(options.decimal or ""))

    preamble = text[: _offset(text, rows.first_line - 1)]
    header, names = _header(above, sample, rows, preamble, options, graph)
    end = _last_line(body, len(body))
    last = Record(rows.first_line + body.count("\n", 0, end), _cells(body[end:], separator))
    return Layout(rows, sample, preamble, header, names, last, options)


def _offset(text: str, lines: int) -> int:
    """Where the text goes on after this many lines."""
    offset = 0
    for _ in range(min(lines, len(text))):
        if not (offset := text.find("\n", offset) + 1):
            return len(text)
    return offset


def _last_line(text: str, stop: int) -> int:
    """Where the last line before `stop` that holds data begins."""
    while (start := text.rfind("\n", 0, stop) + 1) and not holds_data(text[start:stop]):
        stop = start - 1
    return start


def _without_footer(text: str, rows: int) -> str:
    stop = len(text)
    for _ in range(min(rows, len(text))):
        stop = _last_line(text, stop)
    return text[:stop]


def _cells(text: str, separator: str | None) -> list[str]:
    return split([text.partition("\n")[0]], 0, separator)[0]


def _column(sample: list[Record], column: int) -> list[str]:
    return [record.cells[column] for record in sample if column < len(record.cells)]


def _sample(found: Iterable[Record]) -> list[Record]:
    sample, wide = [], 0
    for record in islice(found, _SAMPLE_LINES):
        sample.append(record)
        wide += len(record.cells) > _WIDE
        if wide == _WIDE_RECORDS:
            break
    return sample


def _first_row(sample: list[Record], skipped_columns: int, graph: bool) -> int:
    """The index of the record where the data begins.

    When in doubt a record counts as data, since a bad row is refused and a title is skipped.
    """
    numeric = [any(map(is_datum, cells[skipped_columns:] or cells)) for _, cells in sample]
    counts = [len(record.filled) for record in sample]
    usual_counts = [count for count, flag in zip(counts, numeric, strict=True) if flag] or counts
    usual = max(reversed(usual_counts), key=usual_counts.count, default=0)
    for at, record in enumerate(sample[: MAX_HEADER_LINES + 1]):
        if named_ends(record.cells) and counts[at] >= usual - 1 and at + 1 < len(sample):
            return at + 1
        # A title may hold a number. A full row that does is data, with a label or a bad cell.
        full = counts[at] == usual
        if numeric[at] and (full or is_datum(record.filled[0])):
            break
        if graph and full and not any(numeric):
            break
    else:
        line = sample[: MAX_HEADER_LINES + 1][-1].line if sample else 1
        raise FxFormatError(
            f"found no row of numbers up to line {line}; pass --format edges if the lines are "
            "pairs of names, or else --separator or --skip-rows if there is such a row"
        )
    if _is_numbered_header(sample[at:]):
        return at + 1

    def lacks_values(index: int) -> bool:
        """Whether a record that is not full is a row with gaps, much as it looks like a title."""
        line, cells = sample[index]
        if counts[index] >= usual or sample[index + 1].line > line + 1:
            return False
        has_values = numeric[index] or (graph and counts[index] > 1)
        label_under_header = bool(cells[0]) and len(cells) >= usual and usual in counts[:index]
        return has_values or label_under_header

    if mostly_text(record.filled[0] for record in sample[at:]):
        while at and lacks_values(at - 1):
            at -= 1
    return at


def _is_numbered_header(sample: list[Record]) -> bool:
    """Whether the first record has an empty corner over row labels, and then numbers as names."""
    (corner, *names), labels = sample[0].cells, _column(sample[1:], 0)
    if corner or not labels or not all(labels):
        return False
    return mostly_text(labels) or names == [str(number) for number in range(len(names))]


def _span(sample: list[Record], header: list[Record], note: Note) -> range:
    """The columns in use: as many as suits the most records, less empty ones on the left."""
    widths = [(record.width, len(record.cells)) for record in header + sample]
    stop = max(
        (record.width for record in sample),
        key=lambda width: sum(least <= width <= most for least, most in widths),
    )
    margin = min(record.cells.index(record.filled[0]) for record in sample)
    if margin:
        note(f"skipped {margin} empty column{'s' * (margin > 1)} on the left")
    if len(sample[0].cells) > stop:
        note(f"skipped the empty cells after column {stop}")
    return range(margin, stop)


def _header(
    above: list[Record],
    sample: list[Record],
    rows: Rows,
    preamble: str,
    options: ReadOptions,
    graph: bool,
) -> tuple[Record | None, list[str]]:
    """The record that names the columns, and a name for each."""
    width = rows.span.stop
    lines = preamble.split("\n")
    if above and len(above[-1].cells) == width - 1 == above[-1].width:
        short = above[-1]
        if _lacks_index(short, lines[short.line - 1], sample, rows, options, graph):
            return short, ["", *short.cells]
    if fitting := [record for record in above if len(record.cells) >= width]:
        # A row of groups above the names, or of units below them, has gaps or repeats.
        header = max(reversed(fitting), key=lambda record: len(set(record.filled)))
        if rows.separator or len(header.cells) == width:
            return header, [name.lstrip("#") for name in header.cells[:width]]
    nearest = [line.lstrip("#% ") for line in lines[::-1] if line.strip()][:_NEAREST_LINES]
    found = [Record(0, _cells(line, rows.separator)) for line in nearest]
    # The ends of edges are plain to see, even above a skipped row of units.
    for names in [*(record for record in found if named_ends(record.cells)), *found[:1]]:
        if names.width == width:
            return None, names.cells[:width]
    return None, []


def _lacks_index(
    header: Record,
    written: str,
    sample: list[Record],
    rows: Rows,
    options: ReadOptions,
    graph: bool,
) -> bool:
    """Whether a line with one name too few is R's header, which leaves out the row names."""
    first = _column(sample, 0)
    if options.skip_columns is not None:
        return options.skip_columns > 0
    quoted, touching = written.startswith('"'), header.line + 1 == rows.first_line
    if named_ends(header.cells):
        if quoted:
            return True
        # "source target" may as well stand over a third column of weights.
        doubtful = len(header.cells) > 2 or (rows.separator is not None and first[0] == "1")
    elif graph:
        return False
    elif mostly_text(first):
        return True
    elif len(header.cells) == 1:
        doubtful = touching and (quoted or rows.separator == "\t")
    else:
        # A title is prose: it has blanks between its words or after its commas, or holds a year.
        spaced = rows.separator is None or f"{rows.separator} " in written
        if quoted or (touching and not spaced and not any(map(is_datum, header.cells))):
            return True
        doubtful = touching
    if doubtful and all(map(is_whole, first)) and len(set(first)) == len(first):
        raise FxFormatError(
            f"line {header.line} may be a header that gives the first column no name; pass "
            "--skip-columns 1 if that column holds row labels, or --skip-columns 0 if it holds data"
        )
    return False
