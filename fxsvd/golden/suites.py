"""The files of vectors."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fxsvd.errors import FxFormatError, FxValueError
from fxsvd.golden.values import Json
from fxsvd.profiles.profile import Profile
from fxsvd.profiles.registry import PROFILES

SCHEMA = "fxsvd-vectors-1"
_WIDTH = 120


def own_folder() -> Path:
    """The vectors that came with this package. A wheel has them inside it, a checkout beside it."""
    here = Path(__file__).resolve().parent
    return here / "vectors" if (here / "vectors").is_dir() else here.parents[1] / "vectors"


@dataclass(frozen=True)
class Suite:
    path: Path
    document: Json

    @property
    def name(self) -> str:
        return f"{self.path.parent.name}/{self.path.stem}"

    @property
    def profile(self) -> Profile:
        """The profile whose folder holds the file."""
        if (name := self.path.parent.name) not in PROFILES:
            raise FxValueError(
                f"{self.path} is not in a profile's folder; use one of {', '.join(PROFILES)}"
            )
        return PROFILES[name]

    @property
    def frozen(self) -> bool:
        """Whether another program made the expected values, so that they are never regenerated."""
        return "source" in self.document

    def cases(self, only: str = "") -> Iterator[tuple[str, Json]]:
        """The cases whose full names contain `only`, with those names."""
        named = ((f"{self.name}/{case['id']}", case) for case in self.document["cases"])
        return (pair for pair in named if only in pair[0])

    def text(self) -> str:
        return _laid_out(self.document, "") + "\n"


def read_suites(folder: Path | None = None, only: str = "") -> list[Suite]:
    """The files in which some case's full name contains `only`."""
    folder = folder or own_folder()
    suites = [_read(path) for path in sorted(folder.glob("*/*.json"), key=Path.as_posix)]
    if not suites:
        raise FxValueError(f"{folder} holds no vectors; it needs files such as fx1/arithmetic.json")
    if not (chosen := [suite for suite in suites if any(suite.cases(only))]):
        raise FxValueError(f"no case has {only!r} in its name, which is PROFILE/FILE/ID")
    return chosen


def _read(path: Path) -> Suite:
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise FxFormatError(f"{path} is not JSON: {error}") from None
    match document:
        case {"schema": schema, "cases": list(cases)} if schema == SCHEMA:
            for index, case in enumerate(cases):
                if not isinstance(case, dict) or not {"id", "operation", "input"} <= set(case):
                    raise FxFormatError(f"case {index} of {path} needs id, operation and input")
            return Suite(path, document)
    raise FxFormatError(f"{path} is not a file of vectors with the schema {SCHEMA!r}")


def _laid_out(value: Json, indent: str) -> str:
    """JSON with whatever is short on one line, so that a diff shows one value to a line."""
    flat, inner = json.dumps(value), indent + " "
    if len(flat) > _WIDTH and isinstance(value, dict):
        lines = [f"{json.dumps(name)}: {_laid_out(item, inner)}" for name, item in value.items()]
    elif len(flat) > _WIDTH and isinstance(value, list) and not isinstance(value[0], int):
        lines = [_laid_out(item, inner) for item in value]
    else:
        return flat
    return f"{flat[0]}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{flat[-1]}"
