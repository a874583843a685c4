"""`fxsvd eig`."""

from typing import Any

import click

from fxsvd.cli.matrix_input import COUNT, MatrixInput, matrix_input
from fxsvd.cli.output import Output, result_output, solve_and_report
from fxsvd.profiles.registry import DEFAULT_PROFILE, PROFILES

_ALL_PAIRS, _SMALLEST = ("method", "sign"), ("iters", "tol", "precond")
_PROFILES = [profile for profile in PROFILES.values() if profile.accurate]


@click.command()
@click.option(
    "--method",
    type=click.Choice(["qr", "jacobi", "jacobi-pivot"]),
    help="How to find all the pairs. The default is qr.",
)
@click.option("--sign", type=click.Choice(["sc1", "first"]), help="Which entry is made positive.")
@click.option(
    "-k", "--smallest", "k", type=COUNT, metavar="K", help="Find the K smallest, by LOBPCG."
)
@click.option("--iters", type=COUNT, metavar="N", help="With -k: a bound on the iterations.")
@click.option("--tol", type=float, metavar="X", help="With -k: the residual to reach.")
@click.option("--precond", type=click.Choice(["jacobi"]), help="With -k: the preconditioner.")
@click.option(
    "--profile",
    type=click.Choice([profile.name for profile in _PROFILES]),
    default=DEFAULT_PROFILE,
    show_default=True,
    help=" ".join(f"{profile.name} {profile.summary}." for profile in _PROFILES),
)
@result_output
@matrix_input
def eig(source: MatrixInput, k: int | None, output: Output, **settings: Any) -> None:
    """Find the eigenpairs of a symmetric matrix.

    FILE is as for svd. With -k the matrix must be positive semidefinite.
    """
    given = {name: value for name, value in settings.items() if value is not None}
    as_given = PROFILES[given["profile"]].as_given
    if k is None:
        _refuse(
            [name for name in _SMALLEST if name in given] + ["trace"] * output.trace, "needs -k"
        )
        from fxsvd.api.eigh import eigh

        solve_and_report(source, lambda matrix, _: eigh(matrix, **given), output, as_given=as_given)
    else:
        _refuse([name for name in _ALL_PAIRS if name in given], "does not go with -k")
        from fxsvd.api.lobpcg import lobpcg

        solve_and_report(
            source,
            lambda matrix, watcher: lobpcg(matrix, k, progress=watcher, **given),
            output,
            as_given=as_given,
        )


def _refuse(options: list[str], cause: str) -> None:
    if options:
        raise click.UsageError(f"--{options[0]} {cause}, which selects LOBPCG")
