"""What a cell or a column's name says about the part that it plays."""

import re
from collections.abc import Iterable, Sequence


def _any_case(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


MISSING = _any_case(r"[-+]?(?:nan|inf|infinity)|n/?a|null|#.*[!?]|#n/a")
TOTAL = _any_case(
    r"(?:(?:grand|col(?:umn)?|row) )?(?:totals?|sum|all|mean|average):?"
    r"|(?:gesamt|summe|gesamtsumme|somme|suma|totale|totaal|итого|合计|合計):?"
)
# What pandas calls an index that it has read back as a column.
UNNAMED = _any_case(r"(?:unnamed: \d+(?:\.\d+)?)?")
WEIGHT = _any_case(r"(?:edge[ _]?)?(?:weights?|ratings?|values?|scores?|counts?)")
TIME = _any_case(r"(?:unix[ _]?)?(?:time[ _]?stamp|time|ts)|date(?:[ _]?time)?")

_ID = r"(?:[ _-]?id)?"
_SOURCE = _any_case(rf"#?(?:from|source|src)(?:[ _]?node)?{_ID}")
_TARGET = _any_case(rf"(?:to|target|dst|dest|destination)(?:[ _]?node)?{_ID}")
_USER = _any_case(rf"#?(?:user|customer|reviewer){_ID}")
_ITEM = _any_case(rf"(?:item|movie|product|book|artist|song|anime|business){_ID}|isbn|asin")
# The ends as a comment may name them, and the counts that SNAP's files begin with.
EDGE_COMMENT = _any_case(
    rf"\b{_SOURCE.pattern}\W{{1,9}}{_TARGET.pattern}(?:\b|_)|\bnodes: *\d+ +edges:"
)

# A number, even with a currency, a percent sign or an accountant's brackets. A date is text.
_AMOUNT = _any_case(
    r"(?!\d{1,2}\.\d{1,2}\.\d{2,4}$)"
    r"[-+−(<>$€£¥ ]*+[.,]?\d[\d.,'\s]*+(?:[ed][-+−]?\d++)?[-%)$€£¥ ]*+"
)
_WHOLE = re.compile(r"[0-9]+")
# Seconds or milliseconds since 1970, for any date from 1973 to 2286.
_UNIX_TIME = re.compile(r"[1-9][0-9]{8,9}(?:[0-9]{3})?(?:\.0)?")


def is_datum(cell: str) -> bool:
    """Whether a cell stands for a number. It is then read or refused, but never skipped as text."""
    return bool(_AMOUNT.fullmatch(cell) or MISSING.fullmatch(cell))


def is_whole(cell: str) -> bool:
    return bool(_WHOLE.fullmatch(cell))


def mostly_text(cells: Iterable[str]) -> bool:
    """Whether these cells are names, among which a few may look like numbers."""
    text = [not is_datum(cell) for cell in cells if cell]
    return 2 * sum(text) > len(text)


def mostly_times(cells: Sequence[str]) -> bool:
    return 2 * sum(bool(_UNIX_TIME.fullmatch(cell)) for cell in cells) > len(cells)


def called(pattern: re.Pattern[str], names: Sequence[str]) -> list[int]:
    """The columns whose names fit a pattern."""
    return [at for at, name in enumerate(names) if pattern.fullmatch(name)]


def named_ends(names: Sequence[str]) -> list[int]:
    """The columns of an edge's source and target, or none unless both are named."""
    return _both(_SOURCE, _TARGET, names)


def named_user_and_item(names: Sequence[str]) -> list[int]:
    """The columns of a rating's two ids, or none unless both are named."""
    return _both(_USER, _ITEM, names)


def _both(first: re.Pattern[str], second: re.Pattern[str], names: Sequence[str]) -> list[int]:
    found = called(first, names)[:1] + called(second, names)[:1]
    return found if len(found) == 2 else []
