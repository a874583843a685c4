"""A picture of the spectrum and residuals. Its floats are for display alone."""

import importlib.util
from pathlib import Path
from typing import Any

import click

from fxsvd.api.eig_result import Eig
from fxsvd.api.svd_result import Svd
from fxsvd.cli.report import spectrum
from fxsvd.errors import FxImportError
from fxsvd.files.atomic import atomic_write
from fxsvd.numbers.field import ONE
from fxsvd.operators.base import Operator
from fxsvd.solvers.residual import residual_norms

KINDS = ("png", "svg", "pdf")


def check_plot(path: Path) -> None:
    """Refuse now a plot that could not be drawn after the solve."""
    if _kind(path) not in KINDS:
        raise click.UsageError(f"--plot {path}: the name must end in .{', .'.join(KINDS)}")
    if importlib.util.find_spec("matplotlib") is None:
        raise FxImportError("--plot needs matplotlib; run: pip install 'fxsvd[plot]'")


def draw(path: Path, matrix: Operator, result: Svd | Eig) -> None:
    from matplotlib.figure import Figure

    values = spectrum(result).to_float()
    numbers = range(1, len(values) + 1)
    scale = result.origin.scale if result.origin else 0
    figure = Figure(figsize=(7, 5.5), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    above.plot(numbers, values, marker=".")
    if len(values) and 0 < 1000 * values.min() < values.max():
        above.set_yscale("log")
    name = "singular value" if isinstance(result, Svd) else "eigenvalue"
    above.set(
        ylabel=f"{name} × 2^{scale}" if scale else name, title=f"digest {result.digest()[:16]}"
    )
    below.plot(numbers, _residuals(matrix, result) * ONE, ".", color="tab:orange")
    below.set_yscale("symlog", linthresh=1)
    below.set(xlabel="index", ylabel="residual, in units of 2^-32", ylim=(0, None))
    below.xaxis.get_major_locator().set_params(integer=True)
    with atomic_write(path) as stream:
        figure.savefig(stream, format=_kind(path), dpi=150)


def _kind(path: Path) -> str:
    return path.suffix[1:].lower()


def _residuals(matrix: Operator, result: Svd | Eig) -> Any:
    if isinstance(result, Svd):
        assert result.residual is not None
        return result.residual.to_float()
    # An `Eig` records at most its largest residual.
    scaled = result.vectors.scaled
    return residual_norms(matrix, scaled, result.values.scaled, scaled) / ONE
