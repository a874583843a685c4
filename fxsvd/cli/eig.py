"""`fxsvd eig`."""

from typing import Any

import click

from fxsvd.cli.matrix_input import COUNT, MatrixInput, matrix_input
from fxsvd.cli.output import Output, result_output, solve_and_report
from fxsvd.profiles.registry import DEFAULT_PROFILE, PROFILES

_ALL_PAIRS, _LOBPCG = ("method", "sign"), ("tol", "precond")
_SOME_PAIRS = ("which", "iters", *_LOBPCG)
_PROFILES = [profile for profile in PROFILES.values() if profile.accurate]


@click.command()
@click.option(
    "--method",
    type=click.Choice(["qr", "jacobi", "jacobi-pivot"]),
    help="How to find all the pairs. The default is qr.",
)
@click.option("--sign", type=click.Choice(["sc1", "first"]), help="Which entry is made positive.")
@click.option(
    "-k",
    "--smallest",
    "k",
    type=COUNT,
    metavar="K",
    help="Find K pairs: the smallest by LOBPCG, or those that --which names by Lanczos.",
)
@click.option(
    "--which",
    type=click.Choice(["LM", "LA", "SA"], case_sensitive=False),
    help="With -k: the largest in magnitude, the largest, or the smallest.",
)
@click.option("--iters", type=COUNT, metavar="N", help="With -k: a bound on the iterations.")
@click.option("--tol", type=float, metavar="X", help="For LOBPCG: the residual to reach.")
@click.option("--precond", type=click.Choice(["jacobi"]), help="For LOBPCG: the preconditioner.")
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

    FILE is as for svd. With -k and no --which, the matrix must be positive semidefinite.
    """
    given = {name: value for name, value in settings.items() if value is not None}
    as_given = PROFILES[given["profile"]].as_given
    if k is None:
        _refuse(
            [name for name in _SOME_PAIRS if name in given] + ["trace"] * output.trace, "needs -k"
        )
        from fxsvd.api.eigh import eigh

        solve_and_report(source, lambda matrix, _: eigh(matrix, **given), output, as_given=as_given)
        return
    _refuse([name for name in _ALL_PAIRS if name in given], "is for all the pairs; leave out -k")
    solver: Any
    if "which" in given:
        _refuse([name for name in _LOBPCG if name in given], "is for LOBPCG; leave out --which")
        _refuse(["which"] * (not as_given), f"needs --profile {DEFAULT_PROFILE}")
        from fxsvd.api.eigsh import eigsh as solver
    else:
        from fxsvd.api.lobpcg import lobpcg as solver

    solve_and_report(
        source,
        lambda matrix, watcher: solver(matrix, k, progress=watcher, **given),
        output,
        as_given=as_given,
    )


def _refuse(options: list[str], cause: str) -> None:
    if options:
        raise click.UsageError(f"--{options[0]} {cause}")
