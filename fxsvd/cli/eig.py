"""`fxsvd eig`."""

from typing import TYPE_CHECKING, Any

import click

from fxsvd.cli.matrix_input import COUNT, MatrixInput, matrix_input
from fxsvd.cli.output import Output, result_output, solve_and_report

if TYPE_CHECKING:
    from fxsvd.api.eig_result import Eig
    from fxsvd.api.eigh import EigenMethod, SignRule
    from fxsvd.operators.base import Operator

_ALL_PAIRS, _SMALLEST = ("method", "sign"), ("iters", "tol", "precond")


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
@result_output
@matrix_input
def eig(source: MatrixInput, k: int | None, output: Output, **settings: Any) -> None:
    """Find the eigenpairs of a symmetric matrix.

    FILE is as for svd. With -k the matrix must be positive semidefinite.
    """
    given = {name: value for name, value in settings.items() if value is not None}
    if k is None:
        _refuse(
            [name for name in _SMALLEST if name in given] + ["trace"] * output.trace, "needs -k"
        )
        solve_and_report(source, lambda matrix, _: _all_pairs(matrix, **given), output)
    else:
        _refuse([name for name in _ALL_PAIRS if name in given], "does not go with -k")
        from fxsvd.api.lobpcg import lobpcg

        solve_and_report(
            source, lambda matrix, watcher: lobpcg(matrix, k, progress=watcher, **given), output
        )


def _all_pairs(matrix: "Operator", method: "EigenMethod" = "qr", sign: "SignRule" = "sc1") -> "Eig":
    from fxsvd.api.eigh import eigh
    from fxsvd.numbers.array import FxArray
    from fxsvd.solvers.direct.symmetric import check_order

    check_order(max(matrix.shape), method)  # before the matrix is made dense
    assert matrix.entries is not None
    return eigh(
        FxArray.adopt(matrix.entries.dense_rows(0, matrix.shape[0])), method=method, sign=sign
    )


def _refuse(options: list[str], cause: str) -> None:
    if options:
        raise click.UsageError(f"--{options[0]} {cause}, which selects LOBPCG")
