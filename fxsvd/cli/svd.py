"""`fxsvd svd`."""

from contextlib import nullcontext

import click

from fxsvd.cli.matrix_input import COUNT, MatrixInput, matrix_input
from fxsvd.cli.output import Output, result_output, solve_and_report
from fxsvd.cli.scheduler import connected, scheduler_option
from fxsvd.cli.warm_up import warming_up
from fxsvd.profiles.registry import DEFAULT_PROFILE, FX2, PROFILES, ProfileName


@click.command()
@click.option(
    "-k", type=COUNT, metavar="K", help="The number of singular triples; by default, all."
)
@click.option("--iters", type=COUNT, metavar="N", help="A bound on the iterations.")
@click.option(
    "--profile",
    type=click.Choice(list(PROFILES)),
    default=DEFAULT_PROFILE,
    show_default=True,
    help=" ".join(f"{profile.name} {profile.summary}." for profile in PROFILES.values()),
)
@scheduler_option
@result_output
@matrix_input
def svd(
    source: MatrixInput,
    k: int | None,
    iters: int | None,
    profile: ProfileName,
    scheduler: str | None,
    output: Output,
) -> None:
    """Find the K largest singular triples of a matrix.

    FILE is Matrix Market, .npy, .npz, CSV or whitespace text, an edge list, ratings or a stored
    matrix, gzipped or not, or - for standard input; or a .safetensors file with --tensor.
    """
    from fxsvd.api.svd import svd as solve

    chosen = PROFILES[profile]
    if chosen.fixed_iterations and iters is None:
        raise click.UsageError(
            f"--profile {profile} runs a fixed number of iterations; pass --iters"
        )
    if not chosen.runs_on_cluster and scheduler is not None:
        raise click.UsageError(
            f"--profile {profile} does not run on a cluster; leave out --scheduler"
        )
    may_iterate = chosen is FX2 and k
    with connected(scheduler) as placed, warming_up() if may_iterate else nullcontext():
        solve_and_report(
            source,
            lambda matrix, watcher: solve(
                placed(matrix), k, iters, profile=profile, progress=watcher
            ),
            output,
            steps=iters if chosen.fixed_iterations else None,
            as_given=chosen.as_given,
        )
