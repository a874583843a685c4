"""A dense table: which of its columns hold numbers, and which holds the labels of its rows."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby, pairwise, takewhile

import numpy as np

from fxsvd.errors import FxFormatError
from fxsvd.files.entries import Entries
from fxsvd.files.labels import Labels
from fxsvd.files.layout import Layout
from fxsvd.files.options import Note
from fxsvd.files.records import COMMENT, split
from fxsvd.files.rows import Floats
from fxsvd.files.words import TOTAL, UNNAMED, is_datum, is_whole, mostly_text, mostly_times
from fxsvd.numbers.messages import shown

_YEARS = range(1800, 2200)
# So many numbers seldom rise or fall in order by chance, as wavelengths or doses in a header do.
_LONG_RUN = 5
_WIDEST_LIST = 4  # two ids, a value and a time


def read_table(layout: Layout, note: Note) -> Entries:
    """The table's numbers. A table that may well be something else is refused."""
    label, columns = _roles(layout)
    if label is not None and layout.options.skip_columns is None:
        note(f"left out column {label + 1} as row labels, such as {shown(layout.cells(label)[0])}")
        _refuse_commented_rows(layout, columns)
    _refuse_total(layout)
    if label is not None:
        _refuse_header_of_numbers(layout, columns)
    labelled = [] if label is None else [label]
    found = layout.rows.parse(columns, labelled, note, partial(_remedy, layout, label, columns))
    if layout.options.format is None:
        _refuse_list(layout, label, columns, found.numbers)
    _note_numbering(layout, label, found.numbers, note)
    names = [layout.names[column] for column in columns] if layout.names else []
    for total in filter(TOTAL.fullmatch, found.words + names):
        note(f"{shown(total)} is read as data, though its name suggests a total")
    labels = Labels(
        np.array(found.words, object)[found.texts[:, 0]] if labelled else None,
        np.array(names, object) if names else None,
    )
    return Entries(found.numbers.shape, found.numbers, labels=labels)


def _roles(layout: Layout) -> tuple[int | None, Sequence[int]]:
    """The column of labels, if there is one, and the columns of numbers."""
    first, columns = layout.rows.span.start, layout.columns
    unsaid = layout.options.skip_columns is None and columns.start == first
    if unsaid and len(columns) > 1 and mostly_text(layout.cells(first)):
        columns = columns[1:]
    if layout.header and unsaid and layout.options.columns is None:
        _refuse_levels(layout.header.line, layout.names[first:], first, columns.start)
    chosen = layout.picked() or columns
    return first if columns.start > first and first not in chosen else None, chosen


def _refuse_levels(line: int, names: list[str], margin: int, labels_end: int) -> None:
    """pandas leaves a column unnamed for each level of its index. So may a row of units."""
    levels = len(list(takewhile(UNNAMED.fullmatch, names)))
    if 1 < levels < len(names) - 1 and all(names[levels:]):
        raise FxFormatError(
            f"line {line} leaves {levels} columns unnamed; pass --skip-columns {margin + levels} "
            f"if they all hold row labels, or else --skip-columns {labels_end}"
        )


def _remedy(
    layout: Layout, label: int | None, columns: Sequence[int], line: int, column: int | None
) -> str:
    if column is None:
        return layout.remedy(line, column)
    if _holds_numbers(layout, column):
        may_label = label is None and column == 0 and len(columns) > 1
        if may_label and not is_datum(layout.cells(0)[0]):
            return layout.remedy(line, column, "--skip-columns 1 if that column holds row labels")
        return layout.remedy(line, column)
    options = []
    narrow = len(layout.rows.span) <= _WIDEST_LIST
    if kept := [other for other in columns if _holds_numbers(layout, other)]:
        options.append(
            f"{'--format table ' * narrow}--columns {_ranges(kept)} to read the columns of numbers"
        )
    if narrow and layout.options.format is None:
        options.append(_list_formats(len(layout.rows.span)))
    return "pass " + ", or ".join(options) if options else layout.remedy(line, column)


def _holds_numbers(layout: Layout, column: int) -> bool:
    cells = layout.cells(column)
    return any(cells) and not mostly_text(cells)


def _ranges(columns: list[int]) -> str:
    """Columns as --columns takes them, such as 2-5,7."""
    runs = (list(run) for _, run in groupby(enumerate(columns), lambda pair: pair[1] - pair[0]))
    ends = ((run[0][1] + 1, run[-1][1] + 1) for run in runs)
    return ",".join(f"{first}-{last}" if first < last else str(first) for first, last in ends)


def _list_formats(width: int) -> str:
    edges = "--format edges" + " --columns 1-3" * (width == _WIDEST_LIST)
    return (
        f"{edges} if the first two columns are the ends of a graph's edges, or --format ratings "
        "if they are row ids and column ids"
    )


def _refuse_list(layout: Layout, label: int | None, columns: Sequence[int], values: Floats) -> None:
    """Refuse a table whose rows could each be two ids, and perhaps a value and a time."""
    # A header that leaves a column unnamed, or a caller who skips one, says that it holds no ids.
    text_ids = label is not None and label in layout.columns and layout.options.columns is None
    ids = values[:, : 1 if text_ids else 2]
    written = [cell for column in columns[: ids.shape[1]] for cell in layout.cells(column)[:1]]
    if not all(map(is_whole, written)) or (ids < 0).any() or (ids != np.floor(ids)).any():
        return
    count, width = len(values), len(columns) + text_ids
    timed = len(layout.columns) == _WIDEST_LIST and any(
        mostly_times(layout.cells(column)) for column in layout.columns[2:]
    )
    if timed:
        could_be = width > 1
    elif label is not None:
        labels = layout.cells(label)
        could_be = text_ids and width in (2, 3) and len(set(labels)) < len(labels)
    else:
        could_be = width in (2, 3) and count > width
    if could_be:
        commas = width == 2 and layout.rows.separator == "," and label is None
        raise FxFormatError(
            f"the rows from line {layout.rows.first_line} on could be a table or a list of "
            f"entries; pass --format table for a {count}x{len(columns)} matrix, or "
            f"{_list_formats(width)}{', or --separator space for decimal commas' * commas}"
        )


def _refuse_total(layout: Layout) -> None:
    line, name = layout.last.line, "".join(layout.last.filled[:1])
    if TOTAL.fullmatch(name) and layout.options.skip_footer is None:
        raise FxFormatError(
            f"line {line} is called {shown(name)}, so it may sum up the rows above; "
            "pass --skip-footer 1 to leave it out, or --skip-footer 0 if it is a row like them"
        )


def _refuse_header_of_numbers(layout: Layout, columns: Sequence[int]) -> None:
    """With a label in front, "country,2019,2020" has the form of any other row."""
    line, cells = layout.sample[0]
    if layout.names or layout.options.skip_rows is not None or len(layout.sample) < 2:
        return
    try:
        numbers = [float(cells[column].replace(",", ".")) for column in columns]
    except (ValueError, IndexError):
        return  # The row is at fault, which parsing it will report.
    steps = {np.sign(after - before) for before, after in pairwise(numbers)}
    long_run = len(numbers) >= _LONG_RUN and layout.options.skip_columns is None
    if steps in ({1}, {-1}) and (long_run or all(number in _YEARS for number in numbers)):
        raise FxFormatError(
            f"the numbers on line {line} are in order, so they may name the columns; pass "
            f"--skip-rows {line} if it is a header, or --skip-rows {line - 1} if it is a row"
        )


def _refuse_commented_rows(layout: Layout, columns: Sequence[int]) -> None:
    """A label such as "% fat" must not pass for a comment and take its row with it."""
    rows = layout.rows
    for first_line, text in ((1, layout.preamble), (rows.first_line, rows.text)):
        for comment in COMMENT.finditer(text) if "#" in text or "%" in text else ():
            cells = split([comment[0]], 0, rows.separator)[0]
            if len(cells) == rows.span.stop and all(is_datum(cells[at]) for at in columns):
                line = first_line + text.count("\n", 0, comment.start())
                raise FxFormatError(
                    f"line {line} could be a comment or a row labelled {shown(cells[0])}; put the "
                    "label in quotes if it is a row, or pass --skip-columns 1 if it is a comment"
                )


def _note_numbering(layout: Layout, label: int | None, values: Floats, note: Note) -> None:
    """Say so if the first row or column looks like numbering, since it is kept as data."""
    options, line = layout.options, layout.rows.first_line
    if options.skip_rows is None and not layout.names and _counts(values[0]):
        note(f"line {line} counts 0, 1, 2 ... and is read as data; --skip-rows {line} drops it")
    said = label is not None or options.skip_columns is not None or options.columns is not None
    if not said and _counts(values[:, 0]):
        skip = f"--skip-columns {layout.rows.span.start + 1}"
        note(f"the first column counts its rows and is read as data; {skip} drops it")


def _counts(values: Floats) -> bool:
    return len(values) >= 3 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())
