"""`fxsvd witness`."""

from pathlib import Path

import click

from fxsvd.cli.matrix_input import MatrixInput
from fxsvd.cli.status import Exit, Failure
from fxsvd.cli.verify import claim_input, read_claim

_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)


@click.command()
@claim_input
@click.option("-o", "--output", type=_FILE, metavar="WITNESS", help="Write the witness here.")
@click.option("--check", type=_FILE, metavar="WITNESS", help="Check this witness instead.")
def witness(
    source: MatrixInput,
    stored: str,
    tol: str | None,
    leading: bool,
    output: Path | None,
    check: Path | None,
) -> None:
    """Export the checks of a stored RESULT as Goldilocks elements, for a proof system."""
    if output and not check:
        if output.resolve() in (Path(source.path).resolve(), Path(stored).resolve()):
            raise click.UsageError(f"-o {output} would overwrite an input; choose another name")
        _export(source, stored, tol, leading, output)
    elif check and not output:
        _check(source, stored, tol, leading, check)
    else:
        raise click.UsageError(
            "pass either -o WITNESS to write one or --check WITNESS to check one"
        )


def _export(source: MatrixInput, stored: str, tol: str | None, leading: bool, path: Path) -> None:
    from fxsvd.api.verify import witness as export
    from fxsvd.files.atomic import atomic_write
    from fxsvd.verification.witness.prover import NoWitnessError

    try:
        made = export(*read_claim(source, stored), tol=tol, leading=leading)
    except NoWitnessError as error:
        raise Failure(Exit.MISMATCH, str(error)) from None
    with atomic_write(path) as stream:
        stream.write(made.to_bytes())
    click.echo(f"proof of leading  {made.proof}")
    click.echo(
        f"margin            {'none' if made.margin is None else f'{float(made.margin):.3g}'}"
    )
    click.echo(f"range checks      {made.range_checks:,}")
    click.echo(f"multiplications   {made.multiplications:,}")


def _check(source: MatrixInput, stored: str, tol: str | None, leading: bool, path: Path) -> None:
    from fxsvd.api.verify import Witness, check_witness

    given = Witness.from_bytes(path.read_bytes())
    if not check_witness(*read_claim(source, stored), given, tol=tol, leading=leading):
        if leading and given.proof == "none":
            raise Failure(
                Exit.MISMATCH,
                f"{path} has no proof that no value is missed; --no-leading checks the rest",
            )
        raise Failure(Exit.MISMATCH, f"{path} does not prove this result at this tolerance")
    click.echo(f"accepted; proof of leading: {given.proof}")
