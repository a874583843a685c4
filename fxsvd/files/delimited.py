"""Delimited text: telling a dense table from an edge list or from ratings."""

from fxsvd.files import words
from fxsvd.files.edges import read_edges, read_ratings
from fxsvd.files.entries import Entries
from fxsvd.files.graph_headers import as_plain_list, konect_kind, says_undirected
from fxsvd.files.layout import Layout, find_layout
from fxsvd.files.options import Note, ReadOptions
from fxsvd.files.records import data_lines
from fxsvd.files.table import read_table

EDGE_SUFFIXES = (".edges", ".edgelist", ".el", ".cites")
_TEXT_OPTIONS = (
    *("separator", "decimal", "encoding"),
    *("skip_rows", "skip_footer", "skip_columns", "columns"),
)


def read_delimited(text: str, suffix: str, options: ReadOptions, note: Note) -> Entries:
    """The matrix in a text file whose name ends in `suffix`."""
    kind, written_as, announced = options.format, None, False
    rows = (row for line, row in data_lines(text) if line > (options.skip_rows or 0))
    if kind != "table" and (first := next(rows, None)):
        comments = text[: first.start()]
        announced = bool(konect_kind(comments) or words.EDGE_COMMENT.search(comments))
        text, written_as = as_plain_list(text, first[0], note)
    edges = options.undirected or suffix in EDGE_SUFFIXES
    graph = kind != "table" and bool(kind or written_as or edges or announced)
    layout = find_layout(text, options, graph, note)
    if kind is None:
        suggested = written_as or _suggested_format(layout)
        kind = "edges" if options.undirected else suggested or ("edges" if edges else "table")
        if kind == suggested and not (edges and kind == "edges"):
            what = "an edge list" if kind == "edges" else kind
            note(f"read as {what}, as its first lines suggest; --format says otherwise")
    if kind == "edges":
        return read_edges(layout, note)
    if kind == "ratings":
        options.allow_only("ratings", "ids", *_TEXT_OPTIONS)
        return read_ratings(layout, note)
    options.allow_only("a table", *_TEXT_OPTIONS)
    return read_table(layout, note)


def _suggested_format(layout: Layout) -> str | None:
    """The format that the lines above the rows name."""
    if konect := konect_kind(layout.preamble):
        return "ratings" if konect == "bip" else "edges"
    narrow = len(layout.rows.span) in (2, 3)
    if words.named_ends(layout.names) or (narrow and words.EDGE_COMMENT.search(layout.preamble)):
        return "edges"
    # Under such a title, a square table is the graph's adjacency matrix.
    if narrow and says_undirected(layout.preamble) and len(layout.sample) != len(layout.rows.span):
        return "edges"
    if words.named_user_and_item(layout.names) and words.called(words.WEIGHT, layout.names):
        return "ratings"
    return None
