"""The conventions of those who publish graphs and ratings: SNAP, KONECT, networkx and MovieLens."""

import re

from fxsvd.files.options import Note

_KONECT = re.compile(
    r"^% *(sym|asym|bip)\s+\w*(?:weighted|positive|signed|dynamic)\b", re.IGNORECASE | re.MULTILINE
)
# "# Undirected graph" or "# type: undirected", but not "# undirected: false".
_UNDIRECTED = re.compile(
    r"^[^\w\n]*+(?:\w++ ?[:=] *+|(?:this is )?an )?undirected\b(?![^\w\n]*+(?:false|no)\b)",
    re.IGNORECASE | re.MULTILINE,
)
_DOUBLE_COLONS = re.compile(r"\d++::\d++::")
_WITH_ATTRIBUTES = re.compile(r"[\s,;|]\{(?:['\"]|\})")
_ATTRIBUTES = re.compile(r"\{(?<=[ \t,;|]\{)(.*)")
# Strings and inner dicts are matched too, so that a "weight" inside one is passed over.
_WEIGHT = re.compile(
    r"""['"]weight['"]: *+(?:np\.\w++\()?([^,})]*+)|'[^']*+'|"[^"]*+"|\{[^{}]*+\}"""
)


def konect_kind(preamble: str) -> str | None:
    """KONECT's word for the network: sym, asym or, if it has two sets of nodes, bip."""
    found = _KONECT.search(preamble)
    return found[1].lower() if found else None


def says_undirected(preamble: str) -> bool:
    return konect_kind(preamble) == "sym" or bool(_UNDIRECTED.search(preamble))


def as_plain_list(text: str, first_row: str, note: Note) -> tuple[str, str | None]:
    """The text with plain cells, and its format if its first row shows one."""
    if _DOUBLE_COLONS.match(first_row):
        return text.replace("::", "\t"), "ratings"
    if not (first_row.rstrip().endswith("}") and _WITH_ATTRIBUTES.search(first_row)):
        return text, None
    note("took each edge's 'weight' from its attributes, or 1 where it has none")
    return _ATTRIBUTES.sub(_weight, text), "edges"


def _weight(attributes: re.Match[str]) -> str:
    """The weight in a dict that networkx wrote. The dict is searched, and never evaluated."""
    inside = attributes[1].rstrip()
    if not inside.endswith("}"):
        return attributes[0]
    return next((found[1] for found in _WEIGHT.finditer(inside) if found[1] is not None), "1")
