"""What a caller may say about a file, and how a reader says what it made of one."""

from collections.abc import Callable
from dataclasses import dataclass, fields

from fxsvd.api.checks import choice, whole_number
from fxsvd.errors import FxValueError

FORMATS = ("table", "edges", "mtx", "npy", "npz", "fxsvd")
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": None}
DECIMALS = {"point": ".", "comma": ","}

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
    undirected: bool | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        for name, known in (("format", FORMATS), ("separator", SEPARATORS), ("decimal", DECIMALS)):
            if getattr(self, name) is not None:
                choice(name, getattr(self, name), tuple(known))
        for name in ("skip_rows", "skip_columns"):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name))

    def allow_only(self, kind: str, *names: str) -> None:
        """Refuse every other option, since `kind` of file would ignore it."""
        for field in fields(self):
            if field.name not in ("format", *names) and getattr(self, field.name) is not None:
                option = field.name.replace("_", "-")
                raise FxValueError(f"--{option} does not apply to {kind}; leave it out")
