"""The FILE argument and reading options that every command with a matrix shares."""

import csv
import dataclasses
import functools
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from fxsvd.cli.status import say
from fxsvd.errors import FxOverflowError, FxPrecisionError
from fxsvd.files.options import DECIMALS, FORMATS, ID_MATCHES, SEPARATORS, ReadOptions

if TYPE_CHECKING:
    from fxsvd.files.labels import Labels
    from fxsvd.operators.base import Operator

Command = Callable[..., None]
COUNT = click.IntRange(min=0)


@dataclasses.dataclass(frozen=True)
class MatrixInput:
    """A matrix named on the command line. `scale` is None unless --scale was given."""

    path: str
    options: ReadOptions
    scale: int | None
    memory: str | None = None

    def read(self, as_given: bool, default_scale: int = 0) -> "tuple[Operator, Labels]":
        """The scaled matrix, as given or on the grid, and what the file calls its rows and columns.

        What the reader skips or reinterprets goes to standard error.
        """
        from fxsvd.files.read import read_noting
        from fxsvd.files.source import naming
        from fxsvd.operators import forms

        if self.path == "-" and sys.stdin is None:
            raise click.UsageError("standard input is closed; name a file in place of -")
        source = sys.stdin.buffer if self.path == "-" else self.path
        scale = default_scale if self.scale is None else self.scale
        note = functools.partial(say, "note")
        matrix, labels = read_noting(source, self.options, scale, note, self.memory)
        with naming(source):
            return matrix if as_given else forms.rounded(matrix), labels

    @contextmanager
    def advising_scale(self, matrix: "Operator", as_given: bool) -> Iterator[None]:
        """Name the --scale that helps when a result does not fit the range or the grid."""
        from fxsvd.files.entries import fitting_scale_of

        def advice() -> str:
            scale = (self.scale or 0) + fitting_scale_of(matrix)
            return f"pass --scale={scale} to multiply the matrix by that power of two"

        try:
            yield
        except FxOverflowError:
            raise FxOverflowError(
                f"the result is outside the range of about ±2^31; {advice()}"
            ) from None
        except FxPrecisionError:
            if not as_given:  # A matrix that is too small for the grid was refused as it was read.
                raise
            raise FxPrecisionError(
                "the result is too small for the grid of 2^-32: rounding would lose over 1% of "
                f"the largest singular value; {advice()}"
            ) from None


def _exponent(_context: click.Context, _option: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if found := re.fullmatch(r"(?:2\^|2\*\*)?([-+]?[0-9]{1,9})", text):
        return int(found[1])
    raise click.BadParameter(f"{text!r} is no exponent of two; write -8 or 2^-8 for 1/256")


def _list(_context: click.Context, _option: click.Parameter, text: str | None) -> list[str] | None:
    """A list with commas, in which a name that holds a comma has quotes."""
    return None if text is None else next(csv.reader(text.splitlines(), skipinitialspace=True), [])


_PARAMETERS = [
    click.argument("file"),
    click.option("--scale", metavar="E", callback=_exponent, help="Multiply the matrix by 2^E."),
    click.option("--format", type=click.Choice(FORMATS), help="What FILE holds, if it is unclear."),
    click.option("--separator", type=click.Choice(SEPARATORS), help="What separates the cells."),
    click.option("--decimal", type=click.Choice(DECIMALS), help="The decimal mark."),
    click.option("--skip-rows", type=COUNT, metavar="N", help="Drop the first N lines."),
    click.option("--skip-columns", type=COUNT, metavar="N", help="Drop the first N columns."),
    click.option("--skip-footer", type=COUNT, metavar="N", help="Drop the last N rows."),
    click.option(
        "--columns", metavar="LIST", callback=_list, help="Read these columns, such as 2-5,price."
    ),
    click.option("--undirected/--directed", default=None, help="Whether each edge goes both ways."),
    click.option("--sum-reverse", is_flag=True, help="Add an undirected edge and its reverse up."),
    click.option("--ids", type=click.Choice(ID_MATCHES), help="Whether Ada and ADA are two ids."),
    click.option("--encoding", metavar="NAME", help="The text's encoding, if it is not UTF-8."),
    click.option("--tensor", metavar="NAME", help="The matrix to read from a safetensors file."),
    click.option("--memory", metavar="SIZE", help="Stream FILE within a budget, such as 1GB."),
]


def matrix_input(command: Command) -> Command:
    """Give a command FILE and the reading options, which it receives as `source: MatrixInput`."""

    @functools.wraps(command)
    def gathering(file: str, scale: int | None, memory: str | None, **arguments: Any) -> None:
        given = {field.name: arguments.pop(field.name) for field in dataclasses.fields(ReadOptions)}
        command(source=MatrixInput(file, ReadOptions(**given), scale, memory), **arguments)

    decorated: Command = gathering
    for parameter in reversed(_PARAMETERS):
        decorated = parameter(decorated)
    return decorated
