"""`fxsvd witness`."""

import json
from fractions import Fraction
from pathlib import Path
from typing import Any

import click

from fxsvd.cli.matrix_input import MatrixInput
from fxsvd.cli.status import Exit, Failure
from fxsvd.cli.verify import claim_input, read_claim

_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)


@click.command()
@claim_input
@click.option("-o", "--output", type=_FILE, metavar="WITNESS", help="Write the witness here.")
@click.option("--check", type=_FILE, metavar="WITNESS", help="Check this witness instead.")
@click.option("--relation", type=_FILE, metavar="JSON", help="With -o, write the relation here.")
@click.option("--max-margin", metavar="X", help="With --check, the largest margin to accept.")
@click.option("--signs/--no-signs", default=True, help="With --check, whether SC-1 must hold.")
def witness(
    source: MatrixInput,
    stored: str,
    leading: bool,
    output: Path | None,
    check: Path | None,
    relation: Path | None,
    max_margin: str | None,
    signs: bool,
    **terms: Any,
) -> None:
    """Export the checks of a stored RESULT as Goldilocks elements, for a proof system."""
    # `terms` are `which` and `tol`, on which the prover and the checker must agree.
    if (output is None) == (check is None):
        raise click.UsageError(
            "pass either -o WITNESS to write one or --check WITNESS to check one"
        )
    if check:
        if relation:
            raise click.UsageError("--relation goes with -o, not with --check")
        _check(source, stored, check, terms, leading, signs, max_margin)
    elif output:
        if max_margin is not None:
            raise click.UsageError("--max-margin goes with --check, not with -o")
        taken = [Path(source.path).resolve(), Path(stored).resolve()]
        for path in filter(None, (output, relation)):
            if path.resolve() in taken:
                raise click.UsageError(f"{path} would overwrite another file of this command")
            taken.append(path.resolve())
        _export(source, stored, output, relation, terms, leading)


def _export(
    source: MatrixInput,
    stored: str,
    path: Path,
    relation_path: Path | None,
    terms: dict[str, Any],
    leading: bool,
) -> None:
    from fxsvd.api.witness import witness as export
    from fxsvd.api.witness import witness_relation
    from fxsvd.files.atomic import atomic_write
    from fxsvd.verification.witness.prover import NoWitnessError

    matrix, result = read_claim(source, stored)
    try:
        made = export(matrix, result, leading=leading, **terms)
    except NoWitnessError as error:
        raise Failure(Exit.MISMATCH, str(error)) from None
    with atomic_write(path) as stream:
        stream.write(made.to_bytes())
    if relation_path:
        with atomic_write(relation_path) as stream:
            stream.write(json.dumps(witness_relation(matrix, result, made.proof, **terms)).encode())
    click.echo(f"proof of leading  {made.proof}")
    click.echo(f"margin            {_shown(made.margin)}")
    click.echo(f"range checks      {made.range_checks:,}")
    click.echo(f"multiplications   {made.multiplications:,}")


def _check(
    source: MatrixInput,
    stored: str,
    path: Path,
    terms: dict[str, Any],
    leading: bool,
    signs: bool,
    max_margin: str | None,
) -> None:
    from fxsvd.api.witness import Witness, check_witness

    given = Witness.from_bytes(path.read_bytes())
    matrix, result = read_claim(source, stored)
    report = check_witness(
        matrix, result, given, leading=leading, signs=signs, max_margin=max_margin, **terms
    )
    if not report:
        advice = "; --no-leading checks the rest" if leading and given.proof == "none" else ""
        raise Failure(Exit.MISMATCH, f"{path} is refused: {report.reason}{advice}")
    click.echo(f"accepted; proof of leading: {report.proof}")
    click.echo(f"sigma_error  {_shown(report.sigma_error)}")
    click.echo(f"margin       {_shown(report.margin)}")


def _shown(bound: Fraction | None) -> str:
    return "none" if bound is None else f"{float(bound):.3g}"
