"""What a caller may say about a file, and how a reader says what it made of one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

from fxsvd.api.checks import choice, whole_number
from fxsvd.errors import FxValueError

FORMATS = ("table", "edges", "ratings", "mtx", "npy", "npz", "safetensors", "fxsvd")
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": None}
DECIMALS = {"point": ".", "comma": ","}
ID_MATCHES = ("exact", "loose")

Note = Callable[[str], None]


class ReadWarning(UserWarning):
    """A reader skipped or reinterpreted part of a file."""


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `read_matrix` that describe a file. None leaves the matter to the reader."""

    format: str | None = None
    separator: str | None = None
    decimal: str | None = None
    skip_rows: int | None = None
    skip_columns: int | None = None
    skip_footer: int | None = None
    columns: Sequence[int | str] | None = None
    undirected: bool | None = None
    sum_reverse: bool = False
    ids: str | None = None
    encoding: str | None = None
    tensor: str | None = None

    def __post_init__(self) -> None:
        for name, known in (
            ("format", FORMATS),
            ("separator", SEPARATORS),
            ("decimal", DECIMALS),
            ("ids", ID_MATCHES),
        ):
            if getattr(self, name) is not None:
                choice(name, getattr(self, name), tuple(known))
        for name in ("skip_rows", "skip_columns", "skip_footer"):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name))
        if self.columns is not None and not self.columns:
            raise FxValueError("columns is empty; list the names or numbers of some")

    def allow_only(self, kind: str, *names: str) -> None:
        """Refuse every other option, since `kind` of file would ignore it."""
        for field in fields(self):
            # A flag that is off asks for nothing, but a count of 0 does.
            given = getattr(self, field.name)
            if field.name not in ("format", *names) and given is not None and given is not False:
                option = field.name.replace("_", "-")
                raise FxValueError(f"--{option} does not apply to {kind}; leave it out")
