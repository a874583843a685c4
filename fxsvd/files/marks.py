"""Separators, decimal marks and thousands marks, as spreadsheets write them.

The functions on numbers take many cells at once, as one text with `CELL_END` after each.
"""

import re
from collections import Counter
from collections.abc import Iterable

from fxsvd.files.options import Note

# No text holds a NUL, since `decode` refuses it.
CELL_END = "\0"

_QUOTED = re.compile(r'"[^"\n]*+"')
_ANY_NUMBER = re.compile(
    r"\s*+[-+−]?\.?\d[\d\xa0\u202f]*+(?:[.,]\d++)*+\.?(?:e[-+−]?\d++)?\s*+", re.IGNORECASE
)
_SWAP_MARKS = str.maketrans(",.", ".,")
_GROUPED = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})++(?![\d,])")
_GROUPING_SPACE = re.compile(r"[\xa0\u202f](?<=\d.)(?=\d{3}(?!\d))")
_QUOTED_COMMA = re.compile(r'"[-+−\s]*+[\d.\xa0\u202f]++,\d')
# A row of numbers outvotes a line with text and no, one or more numbers, which may be prose.
_ROW_VOTES, _MIXED_VOTES = 16, (1, 4, 9)
EITHER_MARK = re.compile(r"[-+]?\d{1,3}[.,]\d{3}")


def guess_separator(lines: Iterable[str]) -> str | None:
    """The separator that best splits these lines into numbers. None is any run of blanks."""
    votes: Counter[str | None] = Counter()
    # A tie goes to the later line, which is less likely to be a title.
    for line in reversed(list(lines)):
        line = _QUOTED.sub("0", line).strip()
        separator = _separator(line)
        numbers = _numbers(line, separator)
        votes[separator] += _ROW_VOTES if all(numbers) else _MIXED_VOTES[min(sum(numbers), 2)]
    return votes.most_common(1)[0][0]


def _separator(line: str) -> str | None:
    present = [mark for mark in ";\t|," if mark in line]
    best = max(present, key=lambda mark: sum(_numbers(line, mark)), default=None)
    # In "1,5 2,5" and in "TP53|7157 3 0" the blanks separate. The first cell may be a label.
    spaced = _numbers(line, None)
    return None if best != "\t" and sum(spaced) >= 2 and all(spaced[1:]) else best


def _numbers(line: str, separator: str | None) -> list[bool]:
    return [bool(_ANY_NUMBER.fullmatch(cell)) for cell in line.split(separator)]


def may_hold_other_marks(text: str, separator: str | None) -> bool:
    """Whether a number in these rows may have a decimal comma or a thousands mark."""
    if separator == ",":
        return bool(_QUOTED_COMMA.search(text))
    # Semicolons come from places that write 1.234 for a thousand and more; elsewhere it is plain.
    return "," in text or (separator == ";" and "." in text)


def proven_mark(cells: str) -> str | None:
    """The first mark in a number that cannot be a thousands mark, and so is the decimal one."""
    proofs = [(proof.start(), mark) for mark in ".," if (proof := _proof(cells, mark))]
    return min(proofs)[1] if proofs else None


def _proof(cells: str, mark: str) -> re.Match[str] | None:
    # A thousands mark has three digits after it, and before it one to three that are not a lone 0.
    own, other = re.escape(mark), re.escape(mark.translate(_SWAP_MARKS))
    after = r"(?=\d)(?!\d{3}(?![\deE]))"
    before = rf"(?<=\d{{4}}.)|(?<=(?<!\d)0.)|(?<!\d.)|(?<={other}\d{{3}}.)"
    return re.search(rf"{own}(?:{after}|(?=\d)(?:{before}))", cells)


def plain_numbers(cells: str, mark: str, note: Note) -> str:
    """Cells whose decimal mark is `mark`, with a point and without thousands marks."""
    cells, spaces = _GROUPING_SPACE.subn("", cells.replace("−", "-"))
    if spaces:
        note("read no-break spaces as thousands marks")
    if mark == ",":
        cells = cells.translate(_SWAP_MARKS)
    if "," in cells:
        cells, groups = _GROUPED.subn(lambda number: number[0].replace(",", ""), cells)
        if groups:
            note(f"read {'points' if mark == ',' else 'commas'} as thousands marks")
    return cells
