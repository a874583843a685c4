"""`fxsvd vectors check` and `fxsvd vectors regen`."""

from pathlib import Path

import click

from fxsvd.cli.status import Exit, Failure
from fxsvd.exact.settings import backend_name, settings

_folder = click.option(
    "--folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Use these vectors, not the ones that came with fxsvd.",
)
_only = click.option(
    "--only", default="", metavar="TEXT", help="Take the cases with TEXT in their PROFILE/FILE/ID."
)


@click.group()
def vectors() -> None:
    """Replay or rebuild the golden vectors."""


@vectors.command()
@_folder
@_only
@click.option("--device", metavar="NAME", help="Run products there: cuda:0, cuda-simulator, ...")
def check(folder: Path | None, only: str, device: str | None) -> None:
    """Replay the vectors on this machine, and name the first value that differs."""
    from fxsvd.exact.device import current_device
    from fxsvd.golden.replay import digest_of, replay_suite
    from fxsvd.golden.suites import read_suites

    replays = []
    # Naming the back end keeps the first small cases from skipping the kernels under test.
    with settings(backend=backend_name(), device=device):
        if chosen := current_device():
            click.echo(f"device {chosen.name} passed its known-answer test")
        for suite in read_suites(folder, only):
            replays += (own := replay_suite(suite, only))
            matching = sum(each.difference is None for each in own)
            click.echo(f"{suite.name:<24} {matching:>4} of {len(own)} match")
    click.echo(f"digest {digest_of(replays)}")
    if failed := [each for each in replays if each.difference]:
        raise Failure(
            Exit.MISMATCH,
            f"{len(failed)} of {len(replays)} cases differ. The first is {failed[0].name}, at "
            f"{failed[0].difference}",
        )


@vectors.command()
@_folder
@_only
@click.option("--accept", is_flag=True, help="Replace expected values that have changed.")
def regen(folder: Path | None, only: str, accept: bool) -> None:
    """Recompute the expected values on the reference back end.

    New cases are filled in. Nothing is written if an accurate profile's result fails the float
    oracle, or if a recorded value would change and --accept is not given.
    """
    from fxsvd.golden.regenerate import regenerated
    from fxsvd.golden.suites import read_suites

    results = []
    for suite in read_suites(folder, only):
        results.append(new := regenerated(suite, only))
        counts = f"{len(new.added)} new, {len(new.changed)} changed"
        click.echo(f"{suite.name:<24} {'never regenerated' if suite.frozen else counts}")
        for label, lines in (("changed", new.changed), ("fails the oracle", new.faults)):
            for line in lines:
                click.echo(f"  {label}: {line}")
    if faults := [fault for new in results for fault in new.faults]:
        raise Failure(Exit.MISMATCH, f"nothing was written; the float oracle refuses {faults[0]}")
    if (changes := sum(len(new.changed) for new in results)) and not accept:
        raise Failure(
            Exit.MISMATCH,
            f"nothing was written, since {changes} recorded cases would change; pass --accept if "
            "their profile has not been released",
        )
    for new in results:
        if not new.suite.frozen:
            new.write()
