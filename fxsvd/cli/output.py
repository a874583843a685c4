"""The options that say where a solver's result goes, and the run that honours them."""

import dataclasses
import functools
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fxsvd.cli.matrix_input import Command, MatrixInput
from fxsvd.cli.progress import ProgressDisplay
from fxsvd.cli.status import Exit, Failure
from fxsvd.errors import ConvergenceError, ConvergenceWarning
from fxsvd.profiles.registry import DEFAULT_PROFILE, PROFILES

if TYPE_CHECKING:
    from fxsvd.api.eig_result import Eig
    from fxsvd.api.svd_result import Svd
    from fxsvd.operators.base import Operator

    Solver = Callable[[Operator, ProgressDisplay], Svd | Eig]


@dataclasses.dataclass(frozen=True)
class Output:
    result: Path | None
    plot: Path | None
    labels: Path | None
    as_json: bool
    trace: bool


_TARGET = click.Path(dir_okay=False, readable=False, writable=True, path_type=Path)
_OPTIONS = [
    click.option("-o", "--output", type=_TARGET, metavar="RESULT", help="Store the result."),
    click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table."),
    click.option("--plot", type=_TARGET, metavar="PNG", help="Draw the spectrum and residuals."),
    click.option(
        "--labels", type=_TARGET, metavar="CSV", help="Write the vectors beside FILE's labels."
    ),
    click.option("--trace", is_flag=True, help="Print a digest for each iteration."),
]


def result_output(command: Command) -> Command:
    """Give a command the output options, which it receives as `output: Output`."""

    @functools.wraps(command)
    def gathering(
        output: Path | None,
        plot: Path | None,
        labels: Path | None,
        as_json: bool,
        trace: bool,
        **arguments: Any,
    ) -> None:
        command(output=Output(output, plot, labels, as_json, trace), **arguments)

    decorated: Command = gathering
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated


def solve_and_report(
    source: MatrixInput,
    solve: "Solver",
    output: Output,
    steps: int | None = None,
    as_given: bool = False,
) -> None:
    """Read, solve, print and store. A result that has not converged is reported all the same.

    `steps` is the number of iterations, where that is known beforehand. `as_given` says that the
    solver takes the matrix unrounded.
    """
    from fxsvd.cli.labels import write_labelled
    from fxsvd.cli.plot import check_plot, draw
    from fxsvd.cli.report import as_json, as_table
    from fxsvd.files.stored import save

    _check_targets(source, output)
    if output.plot:
        check_plot(output.plot)
    matrix, labels = source.read(as_given)
    watcher = ProgressDisplay(
        echo=output.trace and not output.as_json, trace=output.trace, steps=steps
    )
    with watcher, source.advising_scale(matrix, as_given), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        try:
            result = solve(matrix, watcher)
        except ConvergenceError as error:
            if error.result is None:
                raise
            result = error.result
    assert result.origin is not None
    origin = dataclasses.replace(result.origin, scale=source.scale or 0)
    result = dataclasses.replace(result, origin=origin)
    # The files come first, so that a closed pipe cannot cost them.
    if output.result:
        save(output.result, result)
    if output.labels:
        write_labelled(output.labels, result, labels)
    if output.plot:
        draw(output.plot, matrix, result)
    trace = watcher.digests if output.trace else None
    click.echo(as_json(matrix, result, trace) if output.as_json else as_table(matrix, result))
    if result.converged is False:
        remedy = "raise --iters"
        if result.profile is not None and not PROFILES[result.profile].accurate:
            remedy += f" or use --profile {DEFAULT_PROFILE}"
        raise Failure(Exit.NOT_CONVERGED, f"the result has not converged; {remedy}")


def _check_targets(source: MatrixInput, output: Output) -> None:
    """Find before the solve, not after it, that an output cannot or must not be written."""
    taken = {} if source.path == "-" else {Path(source.path).resolve(): "the input"}
    targets = {"-o": output.result, "--plot": output.plot, "--labels": output.labels}
    for option, path in targets.items():
        if path is None:
            continue
        if str(path) in ("-", "."):
            raise click.UsageError(
                f"{option} needs a file's name; --json prints to standard output"
            )
        if not path.parent.is_dir():
            raise click.UsageError(f"{option} {path}: the folder {path.parent} does not exist")
        if (owner := taken.setdefault(path.resolve(), option)) != option:
            raise click.UsageError(f"{option} {path} would overwrite {owner}; choose another name")
