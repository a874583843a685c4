"""`fxsvd verify`."""

import json
from collections.abc import Callable
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import click

from fxsvd.cli.matrix_input import Command, MatrixInput, matrix_input
from fxsvd.cli.status import Exit, Failure, say

if TYPE_CHECKING:
    from fxsvd.api.eig_result import Eig
    from fxsvd.api.svd_result import Svd
    from fxsvd.verification.report import Report

_PARAMETERS: list[Callable[[Command], Command]] = [
    click.argument("stored", metavar="RESULT"),
    click.option(
        "--which",
        type=click.Choice(["LM", "LA", "SA"]),
        help="The eigenvalues that RESULT must hold: those of largest magnitude, the largest, or "
        "the smallest. The default is what it records, or else SA.",
    ),
    click.option("--tol", metavar="X", help="A relative tolerance, in place of the contract."),
    click.option(
        "--leading/--no-leading", default=True, help="Whether to test that no value is missed."
    ),
]


def claim_input(command: Command) -> Command:
    """Give a command FILE, then RESULT as `stored`, and `which`, `tol` and `leading`."""
    for parameter in reversed(_PARAMETERS):
        command = parameter(command)
    return matrix_input(command)


def read_claim(source: MatrixInput, stored: str) -> "tuple[object, Svd | Eig]":
    """The matrix, at the scale that the result records unless --scale is given, and the result."""
    from fxsvd.api.claims import is_about_given
    from fxsvd.api.eig_result import Eig
    from fxsvd.api.svd_result import Svd
    from fxsvd.files.stored import load

    result = load(stored)
    if isinstance(result, dict):
        raise click.UsageError(f"{stored} holds a dict of named values; save the result on its own")
    if not isinstance(result, Svd | Eig):
        raise click.UsageError(
            f"{stored} holds a matrix; give the matrix first and then the result"
        )
    scale = result.origin.scale if result.origin else 0
    if scale and source.scale is None:
        say("note", f"checking against the matrix times 2^{scale}, as the result records")
    return source.read(is_about_given(result), scale)[0], result


@click.command()
@claim_input
@click.option("--signs/--no-signs", default=True, help="Whether the vectors' signs must obey SC-1.")
@click.option("--recompute", is_flag=True, help="Also solve again, and require the same digest.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with exact fractions as text.")
def verify(source: MatrixInput, stored: str, as_json: bool, **options: Any) -> None:
    """Check a stored RESULT against the matrix in FILE."""
    from fxsvd.api.verify import verify as check

    matrix, result = read_claim(source, stored)
    report = check(matrix, result, **options)
    click.echo(_as_json(report) if as_json else repr(report))
    if report.reason is not None:
        raise Failure(Exit.MISMATCH, report.reason)


def _as_json(report: "Report") -> str:
    fields = {"ok": report.ok, **vars(report), "tolerance": vars(report.tolerance)}
    return json.dumps(fields, indent=2, default=Fraction.__str__)
