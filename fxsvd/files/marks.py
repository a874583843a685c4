"""Separators, quotes, decimal marks and thousands marks, as spreadsheets write them."""

import re
from collections import Counter

from fxsvd.errors import FxFormatError
from fxsvd.files.options import DECIMALS, Note
from fxsvd.numbers.messages import shown

_QUOTED = re.compile(r'"[^"\n]*+"')
_SPACED_NUMBERS = re.compile(r"\d\s++[-+.]?\d", re.ASCII)
_PADDED_COMMA = re.compile(r",\s|\s,")
_SWAP_MARKS = str.maketrans(",.", ".,")
_GROUPED = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})++(?![\d,])")
_GROUPING_SPACE = re.compile(r"[\xa0\u202f](?<=\d.)(?=\d{3}(?!\d))")


def guess_separator(lines: list[str]) -> str | None:
    """The separator that most of these lines use. None is any run of blanks."""
    votes = Counter(_separator(_QUOTED.sub("0", line).strip()) for line in reversed(lines))
    return votes.most_common(1)[0][0]


def _separator(line: str) -> str | None:
    for mark in ";|":
        if mark in line:
            return mark
    # In "1,5 2,5" the blank separates, and the commas are decimal.
    if "," in line and (_PADDED_COMMA.search(line) or not _SPACED_NUMBERS.search(line)):
        return ","
    return "\t" if "\t" in line else None


def unquote(text: str, separator: str | None) -> tuple[str, str | None]:
    """The text without quotes, and a separator that no cell holds. Lines keep their numbers."""
    if '"' not in text:
        return text, separator
    # Only quotes around a whole cell go, so 1"2" stays a bad cell.
    edge = rf"[^\s{separator or ''}]"
    pieces = re.split(rf'(?<!{edge})"((?:[^"\n]|"")*+)"(?!{edge})', text)
    if separator is None:
        pieces[1::2] = ["_".join(cell.split()) or '""' for cell in pieces[1::2]]
        return "".join(pieces), None
    to_tabs = str.maketrans({"\t": " ", separator: "\t"})
    pieces[::2] = [between.translate(to_tabs) for between in pieces[::2]]
    pieces[1::2] = [cell.replace("\t", " ") for cell in pieces[1::2]]
    return "".join(pieces), "\t"


def without_grouping_spaces(text: str, note: Note) -> str:
    """The text without the no-break spaces that mark thousands in much of Europe."""
    if text.isascii():
        return text
    text, count = _GROUPING_SPACE.subn("", text)
    if count:
        note("read no-break spaces as thousands marks")
    return text


def with_decimal_points(
    text: str, first_line: int, separator: str | None, decimal: str | None, note: Note
) -> str:
    """Rows of cells that are not separated by commas, with points and no thousands marks."""
    mark = DECIMALS[decimal] if decimal else _decimal_mark(text, first_line, separator)
    if mark == ",":
        text = text.translate(_SWAP_MARKS)
        if not decimal:
            note("read commas as decimal marks")
    if "," in text:
        text, count = _GROUPED.subn(lambda number: number[0].replace(",", ""), text)
        if count and not decimal:
            note(f"read {'points' if mark == ',' else 'commas'} as thousands marks")
    return text


def _decimal_mark(text: str, first_line: int, separator: str | None) -> str:
    # Semicolons come from places that write 1.234 for a thousand and more; elsewhere it is plain.
    if "," not in text and (separator != ";" or "." not in text):
        return "."
    proofs = [(proof.start(), mark) for mark in ".," if (proof := _proof(text, mark))]
    if proofs:
        return min(proofs)[1]
    doubt = re.search(r"[-+]?\d{1,3}[.,]\d{3}", text)
    if doubt is None:
        return "."
    line = first_line + text.count("\n", 0, doubt.start())
    raise FxFormatError(
        f"line {line}: the mark in {shown(doubt[0])} could be a decimal or a thousands mark; "
        "pass --decimal point or --decimal comma"
    )


def _proof(text: str, mark: str) -> re.Match[str] | None:
    """The first place where `mark` is in a number and cannot be a thousands mark."""
    own, other = re.escape(mark), re.escape(mark.translate(_SWAP_MARKS))
    after = r"(?=\d)(?!\d{3}(?![\deE]))"
    before = rf"(?<=\d{{4}}.)|(?<=(?<!\d)0.)|(?<!\d.)|(?<={other}\d{{3}}.)"
    return re.search(rf"{own}(?:{after}|(?=\d)(?:{before}))", text)
